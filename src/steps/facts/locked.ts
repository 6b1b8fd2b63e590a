import type { Fact } from '../fact.js';

/**
 * Where the record's sealed facts are, while their key is missing: a block in base64, and the record's place in it. They
 * move with the record from log to log, so that they open once the key is back. It is set by runlog/lines.ts.
 */
export const locked: Fact<[block: string, place: number][]> = { tag: 48, content: false };
