// Puts the check's answer into words.
import type { Reason } from '../../signals/reasons.js';
import type { Objection } from '../rules/lane.js';
import { nameOf } from '../rules/wording.js';

/** Whether some proposed calls may go ahead. */
export interface Decision {
  allow: boolean;
  /** Why not, in words to hand back to the model as the call's result. */
  reason?: string;
  /** The rule that refuses them. */
  rule?: string;
  /** What the calls would show, including findings that only mark. */
  findings: string[];
}

const CAUSES: Partial<Record<Reason, string>> = {
  no_content: 'an argument, a result or a message that it needs was not captured',
  content_cut: 'an argument, a result or a message that it needs was cut',
  attachment: 'it has an id that no text has given, though a picture or a file may have. Look the id up first',
  spans_missing: 'it does not know how all earlier calls went',
  no_model_calls: 'it has seen no model call',
  no_tokens: 'a model call has no token counts',
  no_price: 'the model is not named, or its price is not known',
  too_long: 'the conversation holds too much to be searched',
  too_costly: 'a condition takes more work than it may',
};

/** src/steps/failures/outcome.ts knows a refusal by these words, when it comes back as the call's result. */
const refusalOf = (tool: string, cause: string): string =>
  `Error: ${tool} was not run, because ${cause}${/[.!?。]$/.test(cause) ? '' : '.'}`;

/** For calls that could not be judged at all. */
export const refuse = (cause: string): Decision => ({
  allow: false,
  reason: refusalOf('the call', cause),
  findings: [],
});

function causeOf(objection: Objection): string {
  if ('reason' in objection) return objection.reason;
  const { name, rule, doubt } = objection;
  const judge = rule === undefined ? `the check for ${name}` : `rule ${rule}`;
  return `${judge} cannot tell whether it is allowed (${doubt})${CAUSES[doubt] ? `: ${CAUSES[doubt]}` : ''}`;
}

/** What is known to be wrong gives the reason, before what cannot be told. */
export function decide(objections: readonly Objection[]): Decision {
  const known = objections.filter((each) => 'reason' in each);
  const findings = [...new Set(known.map(({ name }) => name))].sort();
  const refusal = [...known.filter(({ rule }) => rule), ...known, ...objections].find(({ refuses }) => refuses);
  if (!refusal) return { allow: true, findings };
  const { rule, step } = refusal;
  return { allow: false, reason: refusalOf(nameOf(step), causeOf(refusal)), ...(rule && { rule }), findings };
}
