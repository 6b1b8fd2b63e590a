import { hashText } from '../../ml/random.js';
import type { Fact, Source } from '../fact.js';

export const handlerOf = (scope: string): number => hashText(scope) & 0x3fff;

const read = ({ span }: Source): number => handlerOf(span.scope);

/** A short hash of the instrumentation scope that recorded a call. Calls that run in parallel share one. */
export const handler: Fact<number> = { tag: 23, content: false, model: read, tool: read };
