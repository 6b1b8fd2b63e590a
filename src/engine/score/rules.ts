// Holds a run to the user's rules. They span its agents, since one may do what a rule requires of another's step.
import { DECLARED_RULE, LIMITS, type Rule } from '../../config/rules.js';
import { sum } from '../../ml/data.js';
import type { Breach } from '../../risk/alarm-policy.js';
import type { Annotations } from '../../signals/attributes.js';
import { latestViolation } from '../../signals/declared.js';
import { succeeded } from '../../signals/finding.js';
import { followsGap, hasUnseenPast, lacksResult, missesCalls, type Seen } from '../../signals/lacks.js';
import { times } from '../../signals/numbers.js';
import type { Reason } from '../../signals/reasons.js';
import { isNamedBy } from '../../steps/effects.js';
import type { SpanRecord } from '../../steps/record.js';
import { spoken } from '../../steps/symbols.js';
import type { Step } from '../../steps/timeline.js';
import type { Cursor } from './cursor.js';
import { Usage } from './usage.js';

/**
 * What is known of the spans that have not come. With `turn`, the turn is over, so its spans are due. With `conversation`,
 * the run is the right one, and a model call's history may show that it is complete. A `proposal` has not run yet.
 */
type Certainty = 'none' | 'conversation' | 'turn' | 'proposal';

/** A rule that cannot tell whether it was broken. */
interface Doubt {
  rule: string;
  reason: Reason;
}

/** What the rules say of some steps. One that is in neither list was kept. */
interface Rulings {
  breaches: Breach[];
  doubts: Doubt[];
}

/** A step among those of all agents, with what the run shows of the spans before it. */
interface Placed extends Omit<Seen, 'calls'> {
  step: Step;
  rules: readonly Rule[];
}

function inOrder(cursors: readonly Cursor[]): Placed[] {
  const placed = cursors.flatMap((cursor) =>
    cursor.seekEnd().map((step, index, steps): Placed => {
      const modelCalls = step.modelCalls - (steps[index - 1]?.modelCalls ?? 0);
      const unasked = step.modelCalls === 0 && step.action.callId !== undefined && steps.at(-1)!.modelCalls > 0;
      return { step, rules: cursor.config.rules, modelCalls, gap: followsGap(step, steps[index - 1]) || unasked };
    }),
  );
  if (cursors.length > 1) placed.sort((a, b) => a.step.source.start - b.step.source.start);
  for (const [i, each] of placed.entries()) {
    each.modelCalls += placed[i - 1]?.modelCalls ?? 0;
    each.gap ||= placed[i - 1]?.gap || hasUnseenPast(each.step.source, each.modelCalls);
  }
  return placed;
}

/** Why a required step that the run does not have may have happened all the same. Nothing, if it is known not to have. */
function doubtOfAbsence(required: string, placed: Placed, calls: number, certainty: Certainty): Reason | undefined {
  const { step, modelCalls, gap } = placed;
  if (missesCalls(step, required, { calls, modelCalls, gap: gap && certainty !== 'proposal' })) return 'spans_missing';
  if (certainty === 'proposal' || certainty === 'turn') return undefined;
  const { earlierCalls, earlierReplies = 0 } = step.source;
  return certainty === 'conversation' && earlierCalls && earlierReplies >= modelCalls - 1 ? undefined : 'still_open';
}

function ofSteps(rule: Rule, placed: readonly Placed[], certainty: Certainty, { breaches, doubts }: Rulings): void {
  const { name, requires, at_most, not_after, action } = rule;
  let [done, batch] = [0, [] as Step[]];
  /** Whether the required step has worked, or why that is not known. */
  let met: boolean | Reason = false;
  let forbidding: Step | undefined;
  const seen = { own: 0, required: 0 };
  for (const each of placed) {
    const { step } = each;
    if (step.passive) continue;
    if (each.rules.includes(rule) && isNamedBy(rule.step!, step.action)) {
      const tool = step.action.tool ?? spoken(step.action.symbol);
      // Calls that one reply asks for count before their results are in.
      if (batch[0]?.source !== step.source) batch = [];
      const count = done + batch.length + 1;
      let what: string | undefined;
      let doubt = typeof met === 'string' ? met : undefined;
      if (requires && !met) doubt = doubtOfAbsence(requires, each, seen.required, certainty);
      if (requires && !met && !doubt) what = `needs a successful ${spoken(requires)} first`;
      else if (forbidding) what = `must not come after ${forbidding.action.tool ?? spoken(forbidding.action.symbol)}`;
      else if (at_most === 0) what = 'is forbidden';
      else if (at_most && count > at_most) what = `is allowed ${times(at_most)}, and this makes it ${times(count)}`;
      else if (not_after && missesCalls(step, not_after, { ...each, calls: 0 })) doubt = 'spans_missing';
      else if (at_most && missesCalls(step, rule.step!, { ...each, calls: seen.own })) doubt = 'spans_missing';
      const alarms = action === 'alarm';
      if (what) breaches.push({ rule: name, tool, step, alarms, reason: `rule ${name}: ${tool} ${what}` });
      else if (doubt) doubts.push({ rule: name, reason: doubt });
      if (succeeded(step)) done++;
      else if (!step.failed) batch.push(step);
    }
    if (at_most && isNamedBy(rule.step!, step.action)) seen.own++;
    if (requires && met !== true && isNamedBy(requires, step.action)) {
      seen.required++;
      // On spans, a result may only be late. A proposed call must wait for it.
      if (certainty === 'proposal') met = succeeded(step);
      else if (!step.failed) met = lacksResult(step) ?? true;
    }
    if (not_after && step.result?.cause !== 'refused' && isNamedBy(not_after, step.action)) forbidding ??= step;
  }
}

/** What is spent is at least what the spans show, so a limit that is not passed is kept only if they show it all. */
function doubtOfLimits({ max_tokens, max_cost }: Rule, cursors: readonly Cursor[]): Reason | undefined {
  if (!max_tokens && !max_cost) return undefined;
  const usages = cursors.map(({ usage }) => usage);
  if (usages.every(({ modelCalls }) => modelCalls === 0)) return 'no_model_calls';
  const unpriced = max_cost && usages.some(({ unpriced }) => unpriced > 0);
  if ((max_tokens || unpriced) && usages.some(({ uncounted }) => uncounted > 0)) return 'no_tokens';
  return unpriced ? 'no_price' : undefined;
}

function ofLimits(rule: Rule, cursors: readonly Cursor[], step: Step, { breaches, doubts }: Rulings): void {
  const own = cursors.filter(({ config }) => config.rules.includes(rule));
  const totals: Annotations = {};
  Usage.report(own, totals);
  const spent = {
    max_steps: [sum(own.map((cursor) => cursor.seekEnd().length)), 'steps'],
    max_tokens: [(totals['run.input_tokens'] ?? 0) + (totals['run.output_tokens'] ?? 0), 'tokens'],
    max_cost: [sum(own.map(({ usage }) => usage.knownCost)), 'US dollars'],
  } as const;
  const limit = LIMITS.find((key) => spent[key][0] > (rule[key] ?? Number.POSITIVE_INFINITY));
  if (limit) {
    const reason = `rule ${rule.name}: the run has come to ${spent[limit].join(' ')}, and ${rule[limit]} are allowed`;
    breaches.push({ rule: rule.name, step, alarms: rule.action === 'alarm', reason, once: true });
  } else {
    const reason = doubtOfLimits(rule, own);
    if (reason) doubts.push({ rule: rule.name, reason });
  }
}

function ofMachine(cursor: Cursor, certainty: Certainty, { breaches, doubts }: Rulings): void {
  const machine = cursor.config.declarations.get(cursor.config.declared ?? '');
  const found = machine && latestViolation(cursor.total());
  if (!found) return;
  const { step, reason, kind } = found;
  const [rule, alarms, quiet] = [DECLARED_RULE, machine.action === 'alarm', !machine.action || undefined];
  // A step that is only late would look like a forbidden transition.
  if (kind === 'transition' && certainty !== 'turn' && certainty !== 'proposal')
    doubts.push({ rule, reason: 'still_open' });
  else breaches.push({ rule, tool: step.action.tool, step, alarms, quiet, reason: `the declared machine: ${reason}` });
}

/** The step at this index, and the others that its span asked for. The first is never missing. */
export function stepsOfSpan(steps: readonly Step[], index: number, record: SpanRecord): Step[] {
  const own = [steps[index]!];
  for (let i = index - 1; steps[i]?.source === record; i--) own.push(steps[i]!);
  return own;
}

export const hasRules = ({ config }: Cursor): boolean => config.rules.length > 0 || config.declared !== undefined;

/**
 * Each step that breaks a rule or leaves it in doubt, in order for each rule. A limit that is passed is laid to `latest`. With `since`, a rule is
 * looked at only if it names one of those steps, so that most steps cost nothing.
 */
export function judgeRules(
  cursors: readonly Cursor[],
  certainty: Certainty,
  latest: Step,
  since?: readonly Step[],
): Rulings {
  const rulings: Rulings = { breaches: [], doubts: [] };
  let placed: Placed[] | undefined;
  const names = (pattern: string | undefined): boolean =>
    pattern !== undefined && (since?.some(({ action }) => isNamedBy(pattern, action)) ?? true);
  for (const rule of new Set(cursors.flatMap(({ config }) => config.rules))) {
    if (!rule.step) ofLimits(rule, cursors, latest, rulings);
    else if (names(rule.step) || names(rule.not_after)) {
      placed ??= inOrder(cursors);
      ofSteps(rule, placed, certainty, rulings);
    }
  }
  for (const cursor of cursors) ofMachine(cursor, certainty, rulings);
  return rulings;
}
