import type { Fact } from './fact.js';
import { FACTS } from './facts/index.js';
import type { Facts, Header, SpanRecord } from './record.js';

export const FACT_LIST = Object.entries<Fact<unknown>>(FACTS).map(([name, fact]) => ({
  name: name as keyof Facts,
  ...fact,
  clear: fact.content || (fact.mask && !fact.clear) ? () => undefined : fact.clear,
}));

/** A record that is still being filled in. */
export type Draft = Header & Record<keyof Facts | 'unknown', unknown>;

/** Every record has every field from the start, so that V8 sees one shape. */
const BLANK = {
  ...{ trace: '', span: '', parent: '', kind: 'wrapper', top: false, start: Number.NaN, end: Number.NaN, service: '' },
  ...{ environment: undefined, agent: undefined, conversation: undefined, unknown: undefined },
  ...Object.fromEntries(FACT_LIST.map(({ name }) => [name, name === 'actions' ? [] : undefined])),
} as Draft;

export const blankRecord = (): Draft => ({ ...BLANK });

/** The record that the same span would have given with content capture off. */
export function withoutContent(record: SpanRecord): SpanRecord {
  const masked: Draft = { ...record, unknown: undefined };
  for (const { name, content, mask } of FACT_LIST) {
    if (content) masked[name] = undefined;
    else if (mask) masked[name] = mask(record, masked as SpanRecord);
  }
  return masked as SpanRecord;
}
