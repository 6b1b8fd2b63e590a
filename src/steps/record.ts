import type { Outcomes } from './conditions.js';
import type { Fact } from './fact.js';
import type { FACTS } from './facts/index.js';
import type { CallError } from './failures/error-class.js';
import type { Cause } from './failures/outcome.js';
import type { AnswerHarm, CallHarm } from './harm/read.js';
import type { Fingerprint } from './hashing/fingerprint.js';
import { CLOCK_SLACK } from './timeline/overlap.js';

/** One action that a span requests or carries out. */
export interface Action {
  symbol: string;
  /** See RANK. */
  rank: number;
  kind: 'tool' | 'command' | 'reply' | 'retrieval' | 'handoff';
  tool?: string | undefined;
  callId?: string | undefined;
  /** The arguments, the command or the reply. */
  content?: Fingerprint | undefined;
  /** A hash of what the call is aimed at. */
  target?: number | undefined;
  /** Hashes of the ids in its arguments. See identifiers.ts. */
  ids?: string | undefined;
  /** What a command or MCP's annotations show that it does. A `search` or a `print` passes on the text of others. */
  effect?: 'search' | 'print' | 'read' | 'write' | undefined;
  /** It is a command that sleeps first, or a blank one that only lets a program run on. */
  waits?: true | undefined;
  /** It is a command that runs tests after something else, which gave it its symbol. */
  tests?: true | undefined;
  /** A hash of its arguments' names, which `content` leaves out of a lone argument. Nothing, where they have none. */
  keys?: number | undefined;
  /** A hash of its `request_id` and `timestamp`, which `content` leaves out too. */
  stamp?: number | undefined;
  /** What it searches for, without the flags and places that a batch of searches has in common. */
  query?: Pick<Fingerprint, 'hash' | 'sketch'> | undefined;
  /** Where one of the user's rules named it: its symbol with content capture off. */
  maskedSymbol?: string | undefined;
  /** What the rules' conditions made of its arguments. */
  outcomes?: Outcomes | undefined;
  /** The arguments that name something: each one's name, and then a hash of its value. */
  references?: (string | number)[] | undefined;
  harm?: CallHarm | undefined;
}

/** What came back: a tool's result, a command's output or a user's turn. */
export interface Answer extends Fingerprint {
  /** It reads like a failure. Whether it is one also depends on the call: see `failedBy`. */
  failed?: boolean | undefined;
  callId?: string | undefined;
  harm?: AnswerHarm | undefined;
  cause?: Cause | undefined;
  /** Its hash without clocks, request ids and the like, if it has any. */
  stable?: number | undefined;
  /** Hashes of the ids in it. Nothing, where they are not all known. */
  ids?: string | undefined;
  /** The verbs that it denies, and the `tool` of each of the `failures` settings that it matches. */
  denies?: string[] | undefined;
  failsFor?: string[] | undefined;
  /** It has lost its end. */
  cut?: true | undefined;
  /** Its words of an error may be the title of a page or a line of a log. */
  document?: true | undefined;
  /** It failed because this verb's work had been done before. For a thing that exists already, the verb is `create`. */
  already?: string | undefined;
  /** Why it failed, if it says. */
  error?: CallError | undefined;
  /** It sums up a run of tests, some of which failed. */
  testsFail?: true | undefined;
  /** What the rules' conditions made of it. */
  outcomes?: Outcomes | undefined;
}

/** A user's turn. */
export interface Prompt extends Answer {
  /** A sketch of its words without those that any request has. Nothing, for a short answer such as "yes". */
  gist?: string | undefined;
  /** A hash of the numbers in it. */
  figures?: number | undefined;
  /** It says that a timer sent it, or it asks the model to go on. */
  scheduled?: true | undefined;
  continues?: true | undefined;
  /** It asks for something to be done once more. */
  again?: true | undefined;
  /** It asks how things stand, and for no change. */
  inquires?: true | undefined;
}

/** Where a span stands in its trace, and whose it is. */
export interface Header {
  trace: string;
  span: string;
  parent: string;
  /** `model` and `tool` spans make steps. An `agent` span reports on its run; a `wrapper` is any other ancestor. */
  kind: 'model' | 'tool' | 'agent' | 'wrapper';
  top: boolean;
  start: number;
  end: number;
  service: string;
  environment: string | undefined;
  agent: string | undefined;
  conversation: string | undefined;
}

export type Facts = {
  [Name in keyof typeof FACTS]: ((typeof FACTS)[Name] extends Fact<infer Kept> ? Kept : never) | undefined;
};

/** All that is remembered of a span. It holds no prompt, argument or result, and never changes: a revision is a copy. */
export interface SpanRecord extends Readonly<Header>, Readonly<Facts> {
  readonly actions: readonly Action[];
  /** The facts of a later release, which are stored again as they came. */
  readonly unknown: readonly (readonly [tag: number, value: unknown])[] | undefined;
}

export const isCall = ({ kind }: SpanRecord): boolean => kind === 'model' || kind === 'tool';

export const makesSteps = (record: SpanRecord): boolean => isCall(record) && !record.redundant;

/** An SDK's clock can put a parent's end just before that of its last child, though it ended later. */
const endOf = (record: SpanRecord): number => record.end + (isCall(record) ? 0 : CLOCK_SLACK);

/** The order in which an SDK would send them. */
export const byEnd = (a: SpanRecord, b: SpanRecord): number => endOf(a) - endOf(b);

export const hasContent = ({ actions, reply }: SpanRecord): boolean => Boolean(reply ?? actions[0]?.content);

/** Whether some of their evidence is sealed under a key that is missing. */
export const anyLocked = (records: readonly SpanRecord[]): boolean => records.some(({ locked }) => locked);

export const recordId = ({ trace, span }: Pick<SpanRecord, 'trace' | 'span'>): string => trace + span;

/** The memory that a record and its steps take, in the units of 2 kB that the caps count as one span. */
export const weightOf = ({ actions, results, scores, earlierCalls }: SpanRecord): number =>
  1 +
  Math.floor((actions.length + (results?.length ?? 0) + (scores?.length ?? 0)) / 6 + (earlierCalls?.length ?? 0) / 32);
