// What a step shows of a rule's conditions, from the outcomes that were kept when its spans were read.
import type { Precedent } from '../../config/rules.js';
import type { Config } from '../../config/schema.js';
import { hasUnseenPast, lacksResult, unread } from '../../signals/lacks.js';
import type { Reason } from '../../signals/reasons.js';
import { argumentKey, conditionKey, conditionOf } from '../../steps/conditions.js';
import { verbOf } from '../../steps/language/verbs.js';
import type { Outcome } from '../../steps/record.js';
import { isLookup } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { Placed } from './placed.js';
import type { Key, Truth } from './tally.js';

/** An `error` counts against the call, which is true in some places and false in others. */
export type Verdict = Truth | 'error';

export const orElse = (answer: Verdict, onError: boolean): Truth => (answer === 'error' ? onError : answer);

const ofArguments = ({ action, source }: Step, key: string): Outcome | Reason =>
  action.outcomes?.[key] ?? (action.content ? 'read_before_rule' : unread(source));

/** Reads a condition's outcome off a call. With no condition, every call fits. */
export function callTest(config: Config, source: string | undefined): (step: Step) => Verdict {
  if (source === undefined) return () => true;
  const [key, condition] = [conditionKey(config, source), conditionOf(source)];
  if (condition.reads.length === 0) return () => condition.evaluate({});
  if (!condition.reads.includes('result')) return (step) => ofArguments(step, key) as Verdict;
  return (step) =>
    step.result
      ? ((step.result.outcomes?.[key] ?? 'read_before_rule') as Verdict)
      : (lacksResult(step) ?? unread(step.source));
}

/** Reads a condition's outcome off the user's latest turn. */
export function turnTest(config: Config, source: string): (placed: Placed) => Verdict {
  const key = conditionKey(config, source);
  return ({ turn, step, modelCalls }) => {
    if (typeof turn !== 'object') return turn ?? false;
    // A later turn may have gone to another process.
    if (turn.step.source.trace !== step.source.trace && hasUnseenPast(step.source, modelCalls)) return 'spans_missing';
    return (turn.prompt.outcomes?.[key] ?? 'read_before_rule') as Verdict;
  };
}

const NO_ARGUMENTS: Key = { values: '' };

/** Reads the hashes of some arguments off a call. */
export function keyReader(config: Config, names: readonly string[]): (step: Step) => Key {
  if (names.length === 0) return () => NO_ARGUMENTS;
  const keys = names.map((name) => argumentKey(config, name));
  return (step) => {
    const hashes = keys.map((key) => ofArguments(step, key));
    if (hashes.includes('error')) return { missing: true };
    const doubt = hashes.find((hash) => typeof hash === 'string');
    return doubt ? { doubt: doubt as Reason } : { values: hashes.join() };
  };
}

/** Whether a required step did its work, apart from its condition. One that reads the result need not guess what that means. */
export function successTest({ when }: Precedent): (step: Step) => Truth {
  const reads = when === undefined ? undefined : conditionOf(when).reads;
  return (step) => {
    const { failed, result, action } = step;
    if (result?.cause === 'refused') return false;
    const badStatus = result?.cause === 'bad_status';
    const guessed = !result?.failsFor && (badStatus || Boolean(result?.denies && !result.failed));
    if (reads?.includes('result')) return !failed || guessed;
    // From a tool such as `check_identity`, a no is no failure, but it is not what the rule waits for either.
    const saysNo = result?.denies?.includes('verify') || badStatus;
    if (failed || (saysNo && !isLookup(action) && !verbOf(action.tool ?? '')?.writes)) return false;
    return reads?.length === 0 || (lacksResult(step) ?? true);
  };
}
