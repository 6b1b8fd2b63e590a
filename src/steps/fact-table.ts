import type { Fact, FactTable } from './fact.js';
import { ACTIONS } from './facts/actions.js';
import { ANSWERS } from './facts/answers.js';
import { CONTEXT } from './facts/context.js';
import { FAILURES } from './facts/failures.js';
import { ORIGIN } from './facts/origin.js';
import { REPLIES } from './facts/replies.js';
import { UNCERTAINTY } from './facts/uncertainty.js';
import { USAGE } from './facts/usage.js';
import type { Facts, Header, SpanRecord } from './record.js';

/** No span shows these by itself. */
const SET_LATER = {
  redundant: { tag: 11, content: false },
  copies: { tag: 24, content: false },
  logged: {
    tag: 26,
    content: false,
    // The id of a piece of content is a hash of that, which earlier releases made with no key.
    clear: (pieces) => (pieces.every(({ side }) => side === 'evaluation') ? pieces : undefined),
  },
  written: { tag: 27, content: false },
  locked: { tag: 48, content: false },
} satisfies FactTable;

/** They are read in this order. Stored runs may hold the tag 38, so it is not free. */
const FACTS: Required<FactTable> = {
  ...ACTIONS,
  ...ANSWERS,
  ...FAILURES,
  ...REPLIES,
  ...UNCERTAINTY,
  ...CONTEXT,
  ...USAGE,
  ...ORIGIN,
  ...SET_LATER,
};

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
