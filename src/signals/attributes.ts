import { type AttributeKey, MIRROR, PREFIX } from '../otlp/span.js';
import type { CallError } from '../steps/failures/error-class.js';
import { SIGNALS } from './index.js';
import type { AttributeDeclaration, ValuesOf } from './signal.js';

/** The attributes that come from the model, the alarm policy and a run's evaluation scores. Signals declare the rest. */
// biome-ignore format: a table
const JUDGED = {
  model: { tag: 10, type: 'string', when: 'with a model', about: 'The model used, as `name@version`.' },
  risk: { tag: 13, type: 'double', when: 'the model had labels', about: 'The chance that this run fails, from 0 to 1.' },
  stall: { tag: 14, type: 'bool', when: 'the run has evaluation scores', about: 'Ten scores in a row gained under 0.02, with the peak under 0.5.' },
  regression: { tag: 15, type: 'bool', when: 'the run has evaluation scores', about: 'The latest score is more than 0.15 under the peak.' },
  risk_level: { tag: 16, type: 'string', when: 'with a model, a finding or an alarm', about: '`high` with an alarm, `elevated` on a finding, a stall or a regression, or above the threshold for four times the budget, else `low`.' },
  alarm: { tag: 17, type: 'bool', when: 'always', about: 'The run needs attention. It stays true once raised.' },
  reason: { tag: 18, type: 'string', when: 'with an alarm or a finding', about: 'Why, in a sentence.' },
  alarm_raised: { tag: 19, type: 'bool', when: 'once a run', about: 'This span raised the alarm. Count these to count runs. A later turn whose conversation id has not come yet can raise it again.' },
  'found.rule': { tag: 53, type: 'bool', when: 'only ever true', about: 'The run breaks a rule or the declared machine.' },
  rule: { tag: 38, type: 'string', when: 'with `found.rule`', about: "The rule's name, or `declared`. Of several, the first that alarms." },
  'run.risk': { tag: 26, type: 'double', when: 'the model had labels', about: 'The chance that the run has failed or will.' },
  'run.suspect': { tag: 54, type: 'bool', when: 'a one-trace run has finished, and the model had enough labels', about: 'The run probably failed, and is worth a review. It has a budget of its own, and raises no alarm.' },
  'run.alarm': { tag: 28, type: 'bool', when: 'always', about: 'An alarm has been raised.' },
  'run.reason': { tag: 29, type: 'string', when: 'with an alarm', about: 'Why it was raised.' },
  'run.findings': { tag: 34, type: 'string', when: 'with a finding', about: 'The names of the findings so far, sorted and joined by `,`.' },
  'run.input_tokens': { tag: 35, type: 'int', when: 'the spans have tokens', about: 'Input tokens so far, with each model call counted once.' },
  'run.output_tokens': { tag: 36, type: 'int', when: 'the spans have tokens', about: 'Output tokens so far, counted in the same way.' },
  'run.cost': { tag: 37, type: 'double', when: 'every model call has a price', about: 'The cost of those model calls so far, in US dollars.' },
} as const;

type Merged<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? { [Name in keyof All]: Extract<All[Name], AttributeDeclaration> }
  : never;
type Declared = Merged<typeof JUDGED | NonNullable<(typeof SIGNALS)[number]['attributes']>>;

/** A finding as a span carried it. `at` is when its step began, in microseconds. */
export interface Occurrence {
  name: string;
  tool?: string | undefined;
  /** For the finding `rule`: which. */
  rule?: string | undefined;
  /** It leaves the level and the reason as they are, as a declared machine without an `action` does. */
  quiet?: true | undefined;
  /** It calls for no alarm, by its setting or by the model. */
  marks?: true | undefined;
  /** It would have called for the alarm, had its problem not been muted. */
  muted?: true | undefined;
  reason: string;
  /** Where it is about a call that failed: why that did. */
  error?: CallError | undefined;
  /** For `unusual`, whose `tool` is its sign: the tool that has that `error`. */
  failing?: string | undefined;
  at: number;
  /** When its fault began, if before its step, and when its latest step did, if it has shown again. */
  from?: number | undefined;
  until?: number | undefined;
  /** Where it may follow from another finding: that one must have shown after this time. */
  after?: number | undefined;
  /** When the span that showed it arrived, in milliseconds. */
  seen?: number | undefined;
  /** The same for its latest step, if it has shown again. */
  seenAgain?: number | undefined;
}

/** The attributes that we write on one span, without their prefix. What is unknown is left out. */
export type AttributeValues = ValuesOf<Declared>;

/**
 * The same, with what is stored under these tags and written on no span: its findings (`told`), what made its score
 * `unusual`, and whether news of the alarm was `held` back here, or let go. A record's `written` stores these names too.
 */
export type Annotations = AttributeValues & { told?: Occurrence[]; unusual?: Occurrence; held?: boolean };
export const UNWRITTEN_TAGS = { told: 39, held: 55, unusual: 90 };

/** Every attribute that we write. docs/reference/attributes.md is generated from this. */
export const ATTRIBUTES = Object.assign({}, JUDGED, ...SIGNALS.map(({ attributes }) => attributes)) as Declared;

const MIRRORED = [
  'activity',
  'loop',
  'risk',
  'risk_level',
  'alarm',
  'reason',
  'declared.violation',
  'rule',
  'run.risk',
  'run.suspect',
  'run.findings',
] as const;
const mirrorKey = (name: string): string => MIRROR.span + name.replace('.', '_');
const TRACE_ALARM = `${MIRROR.trace}alarm`;

/** The key and the type on the wire, for each name. */
export const WIRE_KEYS = new Map<string, AttributeKey>([
  ...Object.entries(ATTRIBUTES).map(([name, { type }]) => [name, { key: PREFIX + name, type }] as const),
  ...[...MIRRORED.map(mirrorKey), TRACE_ALARM].map((key) => [key, { key, type: 'string' }] as const),
]);

/** Langfuse filters only on its own metadata, whose values are text and whose keys must have no dots. */
export const mirrorForLangfuse = (annotations: Annotations): Annotations => ({
  ...annotations,
  ...Object.fromEntries(MIRRORED.map((name) => [mirrorKey(name), annotations[name]?.toString()])),
  // The last span to arrive sets a trace's metadata, so only `true` is ever written there.
  [TRACE_ALARM]: annotations.alarm ? 'true' : undefined,
});
