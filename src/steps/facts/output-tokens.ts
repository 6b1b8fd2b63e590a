import type { Fact } from '../fact.js';
import { tokensOf } from '../usage/tokens.js';

export const outputTokens: Fact<number> = { tag: 6, content: false, model: (_, call) => tokensOf(call).output };
