// Says what was not judged, and what would mend it. The console loads this too, so it imports nothing of the engine.
import { groupBy } from '../../ml/collections.js';
import type { Reason } from '../../signals/reasons.js';
import { adviceFor, type GapName } from './advice.js';
import type { Check } from './checks.js';

/** Each reason in words. One that is a `gap` in the spans is mended as that is. docs/reference/findings.md is made from this. */
// biome-ignore format: a table
export const UNJUDGED: Record<Reason, { why: string } & ({ gap: GapName } | { fix: string })> = {
  no_content: { why: 'their spans lack prompts, replies, arguments or results', gap: 'content' },
  content_cut: { why: 'their results or messages were cut', gap: 'content_cut' },
  attributes_dropped: { why: 'their model calls lost attributes to the limit of 128', gap: 'attributes_dropped' },
  attachment: { why: 'an id may have come from a picture, a recording or a file', fix: 'Have the agent look such an id up before it writes with it.' },
  error_redacted: { why: 'their framework hides why a tool failed', fix: 'In the OpenAI Agents SDK, give each tool a failure_error_function that returns the error.' },
  spans_missing: { why: 'some of their spans or results did not come', fix: 'Send all spans of a run to one process, unsampled, with a conversation id and a span for each tool call. Keep runs.idle_seconds longer than the pauses of a user.' },
  no_model_calls: { why: 'they have spans for tools, but none for model calls', fix: "Instrument the model's client too." },
  no_history: { why: 'the input of the call that asked for a write could not be searched for its ids', fix: 'Capture content on spans rather than in log records, and list the tool in tools.writes if its name does not show that it writes.' },
  no_finish_reason: { why: 'their model calls have no finish reason', gap: 'finish_reason' },
  no_tokens: { why: 'their model calls have no token counts', gap: 'tokens' },
  no_price: { why: 'the price of their model is not known', fix: 'Add it to the "prices" setting.' },
  no_model: { why: 'there is no model of past runs to compare them with', fix: 'Make one with "agent-fsm learn" and give it to --model. The service learns one by itself once it has enough runs.' },
  too_few_runs: { why: 'the model has seen too few such runs', fix: 'Learn it from at least 30 runs that have each write, and token counts.' },
  unknown_wording: { why: 'a reply is not in English, or after a failed write it neither claims it nor owns up in words that are known', fix: 'For false_success, learn a model, or add the agent\'s own wording to "phrases.done" and "phrases.failed". The others read only English.' },
  unknown_error: { why: 'a turn ended on an error that does not say whether its cause lies outside the agent', fix: 'Have the tool put an HTTP status in its error, or set error.type on its span.' },
  may_be_waiting: { why: "they end on a call with no result, which may be waiting for approval or be the agent's answer", fix: 'Record a span for each tool call, and mark the span of an agent that fails as an error.' },
  too_long: { why: 'they are too long, or hold too many ids, to be searched whole', fix: 'Split them into shorter conversations, or page their longest results. docs/reference/findings.md gives the limits.' },
  read_before_rule: { why: 'they were read before the rule had its present conditions, and their content is not kept', fix: 'To judge past runs, give their raw spans to "agent-fsm rules test".' },
  too_costly: { why: 'a condition took more work on their content than it may', fix: 'Simplify the condition, above all where one macro such as exists stands within another.' },
  still_open: { why: 'they are still going on, and a span that is yet to come may settle it', fix: 'They are judged when they close.' },
  switched_off: { why: 'the "findings" setting has switched it off', fix: 'Set it to mark to have runs judged without an alarm.' },
  not_recorded: { why: 'an earlier release stored them without this judgement', fix: 'They leave the count as they age out of the archive.' },
};

/** A later release may have stored a reason that this one does not know. */
export const reasonInWords = (reason: string): (typeof UNJUDGED)[Reason] =>
  Object.hasOwn(UNJUDGED, reason) ? UNJUDGED[reason as Reason] : { why: reason, fix: 'Upgrade agent-fsm.' };

/** One reason for which some findings of a service could not judge its runs. */
export interface Unjudged {
  service: string;
  /** A sentence for each number of runs. */
  what: string[];
  fix: string;
}

const whole = (count: number): string => count.toLocaleString('en');
const total = ({ judged, unjudged }: Check): number => Object.values(unjudged).reduce((a, b) => a + b, judged);
const nameOf = ({ finding, rule }: Check): string => (rule === undefined ? finding : `rule ${rule}`);

/** The widest first. `instrumentationsOf` makes the advice that of a service's own libraries. */
export function describeUnjudged(
  checks: readonly Check[],
  instrumentationsOf: (service: string) => readonly string[] | undefined,
): Unjudged[] {
  const together = new Intl.ListFormat('en-GB');
  const cells = checks
    .flatMap((check) => Object.entries(check.unjudged).map(([reason, runs]) => ({ check, reason, runs })))
    .sort((a, b) => b.runs - a.runs);
  return [...groupBy(cells, ({ check, reason }) => `${reason} ${check.service}`).values()].map((own) => {
    const { check, reason } = own[0]!;
    const { service, cutAt } = check;
    const known = reasonInWords(reason);
    const why = known.why + (reason === 'content_cut' && cutAt ? ` at ${whole(cutAt)} bytes` : '');
    const counts = groupBy(
      own,
      ({ check, runs }) => `${whole(runs)} of ${whole(total(check))} run${total(check) === 1 ? '' : 's'}`,
    );
    const what = [...counts].map(
      ([runs, some]) => `${together.format(some.map(({ check }) => nameOf(check)))} could not judge ${runs}: ${why}.`,
    );
    return { service, what, fix: 'gap' in known ? adviceFor(known.gap, instrumentationsOf(service) ?? []) : known.fix };
  });
}
