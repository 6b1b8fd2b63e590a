import { isSearch, isShellCommand, isWait, isWrite } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { because, errorOf } from '../failures.js';
import { before, type Detection, firstOf, NO, succeeded } from '../finding.js';
import { lacksResult } from '../lacks.js';
import { answersUser, awaited, isExempt, repeatShare } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';

const ENOUGH = 3;

/** A call that a person declined or stopped says nothing of its tool. */
const isFailure = ({ failed, result }: Step): boolean => failed && result?.cause !== 'declined';

/** A lookup that finds nothing for each of these different questions is working. */
const onlyMisses = (failures: Step[]): boolean =>
  failures.every(({ result }) => result?.cause === 'not_found' || result?.cause === 'nothing_found') &&
  new Set(failures.map(({ action }) => action.content?.hash)).size === failures.length;

/** Many tools fail under the status OK, so calls whose results are not known may be the failures that are lacking. */
function doubtAt(state: SignalState, step: Step): Detection {
  let [doubt, count] = [lacksResult(step), 1];
  if (!doubt && !step.failed) return NO;
  for (const earlier of before(state, step.index)) {
    if (earlier.action.tool !== step.action.tool) continue;
    if (!earlier.failed && !lacksResult(earlier)) break;
    doubt ??= lacksResult(earlier);
    if (++count >= ENOUGH && doubt) return doubt;
  }
  return NO;
}

/**
 * Counts a tool's failures since it last worked. They must be more than one batch, so that the agent has had the chance
 * to retry. Shell commands are left out: a failing test or script is how a coding agent learns.
 */
export const toolFailing = defineFinding({
  name: 'tool_failing',
  revision: 1,
  tag: 43,
  about: 'One tool fails three times with no success.',
  title: 'A tool keeps failing',
  advice:
    "Read the tool's error in the trace. If the agent is guessing, tell it to ask its user; otherwise check the service behind the tool.",
  needs: ['results'],
  alarms: true,
  detect(state, step, index) {
    const { tool } = step.action;
    const ofProgram = isShellCommand(step.action) || isWait(step.action);
    if (!tool || awaited(step) || ofProgram || isExempt(step, state.context.config)) return NO;
    if (!isFailure(step)) return doubtAt(state, step);
    const failures = [step];
    let [worked, asked] = [false, false];
    for (const earlier of before(state, index)) {
      asked ||= failures.length < ENOUGH && answersUser(earlier);
      if (earlier.action.tool !== tool) continue;
      worked = succeeded(earlier);
      if (worked) break;
      if (isFailure(earlier)) failures.push(earlier);
    }
    if (failures.length < ENOUGH) return doubtAt(state, step);
    if (!failures.some((earlier) => repeatShare(earlier, step) > 0)) return NO;
    // Misses are a fault only where the agent guesses by itself, with a lookup that has never answered. A search may find nothing.
    const searching = isSearch(step.action) || step.result?.cause === 'nothing_found';
    const looking =
      (worked || asked || searching) && !isWrite(step.action, state.context.config) && onlyMisses(failures);
    return looking ? NO : failures.length;
  },
  explain(state, step, count) {
    const [{ tool }, error] = [step.action, errorOf(step)];
    const from = firstOf(state, step, count, (each) => each.action.tool === tool && isFailure(each));
    return { tool, error, from, reason: `${tool} failed ${count} times, with no success between${because(error)}` };
  },
});
