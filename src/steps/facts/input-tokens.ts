import type { Fact } from '../fact.js';
import { tokensOf } from '../usage/tokens.js';

export const inputTokens: Fact<number> = { tag: 5, content: false, model: (_, call) => tokensOf(call).input };
