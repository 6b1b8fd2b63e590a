import type { Config } from '../config/schema.js';
import type { Step } from '../steps/timeline/timeline.js';
import { before, type Detection, type Detector, type Finding, NO, type TurnEnd } from './finding.js';
import { SIGNALS } from './index.js';
import { REASONS, type Reason } from './reasons.js';
import { isReply } from './sameness.js';
import type { Signal } from './signal.js';
import type { SignalState } from './state.js';

/** With every field in place, V8 sees one shape. */
export const DETECTORS: readonly Detector[] = (SIGNALS as readonly unknown[] as readonly Signal[]).flatMap(
  ({ detector }) =>
    detector
      ? {
          ...({
            harm: undefined,
            leastRepeats: undefined,
            omitsRate: undefined,
            absence: undefined,
            atTurnEnd: undefined,
            detectAtEnd: undefined,
            ifProposed: undefined,
          } as object),
          ...detector,
        }
      : [],
);

export const HARMS = DETECTORS.flatMap(({ name, harm }) => (harm ? name : []));
export const REPEATING = DETECTORS.flatMap(({ name, leastRepeats }) => (leastRepeats ? name : []));

/** What the config says that a finding does, if it says anything. */
export const modeOf = ({ name }: Detector, { findings }: Pick<Config, 'findings'>): string | undefined =>
  (findings as Partial<Record<string, string>>)[name];

const byConfig = new WeakMap<Config['findings'], Detector[]>();

/** Those that a state looks for. */
export function detectorsOf({ context: { findings } }: SignalState): readonly Detector[] {
  if (!findings) return [];
  let detectors = byConfig.get(findings);
  if (!detectors) {
    detectors = DETECTORS.filter((each) => modeOf(each, { findings }) !== 'off');
    byConfig.set(findings, detectors);
  }
  return detectors;
}

/** The step that ended the turn before this one, if this one begins a turn. A call that continues a reply does not. */
function endedBefore(state: SignalState, { user, source, index, passive }: Step): Step | undefined {
  if (passive || index === 0 || !(user || isReply(state.steps[index - 1]!))) return undefined;
  const [last] = before(state, index, 3);
  if (!last || last.source === source) return undefined;
  const [prompted, apart] = [
    user && !user.continues && user.hash !== last.user?.hash,
    last.source.trace !== source.trace,
  ];
  // Within a trace, what follows a call in the user's role is a harness's remark or a command's output.
  return (isReply(last) ? apart || prompted : apart && prompted) ? last : undefined;
}

const NEXT_TURN: TurnEnd = { of: 'next' };

/** Notes in the state what a step shows. */
export function detectAt(state: SignalState, step: Step): void {
  const ended = endedBefore(state, step);
  for (const { atTurnEnd, detect, slot } of detectorsOf(state)) {
    const subject = atTurnEnd ? ended : step;
    const answer = subject ? detect(state, subject, subject.index, NEXT_TURN) : NO;
    if (answer === NO) continue;
    if (typeof answer === 'string') state.values[slot.reason] ||= REASONS.indexOf(answer) + 1;
    else {
      state.values[slot.step] = subject!.index + 1;
      state.values[slot.count] = answer;
    }
  }
}

/** What a finding says because the latest step is the last of its turn. */
function atEnd(state: SignalState, { atTurnEnd, detect, detectAtEnd }: Detector, end: TurnEnd): Detection {
  const last = state.steps[state.count - 1];
  return (last && (atTurnEnd ? detect : detectAtEnd)?.(state, last, last.index, end)) ?? NO;
}

/** The latest showing of each finding so far. With an `end`, the latest step is known to be the last of its turn. */
export function findingsOf(state: SignalState, end?: TurnEnd): Finding[] {
  const findings: Finding[] = [];
  const { values, steps } = state;
  for (const detector of detectorsOf(state)) {
    const answer = end ? atEnd(state, detector, end) : NO;
    const step = values[detector.slot.step]!;
    if (typeof answer === 'number' && answer > 0)
      findings.push({ detector, step: steps[state.count - 1]!, count: answer, end: end! });
    else if (step > 0) findings.push({ detector, step: steps[step - 1]!, count: values[detector.slot.count]! });
  }
  return findings;
}

/** Why a finding could not judge some part of a run that ends here. Nothing, if it has judged all of it. */
export function whyUnjudged(state: SignalState, detector: Detector, end: TurnEnd): Reason | undefined {
  if (detector.needs.includes('model_calls') && state.steps[state.count - 1]?.modelCalls === 0) return 'no_model_calls';
  const answer = REASONS[state.values[detector.slot.reason]! - 1] ?? atEnd(state, detector, end);
  return typeof answer === 'string' ? answer : undefined;
}
