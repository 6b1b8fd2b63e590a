import type { Config } from '../config/schema.js';
import type { Step } from '../steps/timeline.js';
import { before, type Detection, type Detector, type Finding, NO } from './finding.js';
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

/** What the config says that a finding does, if it says anything. */
export const modeOf = ({ name }: Detector, { findings }: Config): string | undefined =>
  (findings as Partial<Record<string, string>>)[name];

const byConfig = new WeakMap<Config['findings'], Detector[]>();

/** Those that are not switched off. */
export function detectorsFor(config: Config): readonly Detector[] {
  const { findings } = config;
  if (!byConfig.has(findings))
    byConfig.set(
      findings,
      DETECTORS.filter((each) => modeOf(each, config) !== 'off'),
    );
  return byConfig.get(findings)!;
}

/** The reply that ended the turn before this step, if this step begins one. A call that continues a reply does not. */
function endedBefore(state: SignalState, { user, source, index, passive }: Step): Step | undefined {
  if (passive || index === 0 || !isReply(state.steps[index - 1]!)) return undefined;
  const [last] = before(state, index, 3);
  if (!last || last.source === source) return undefined;
  return last.source.trace !== source.trace || (user && !user.continues && user.hash !== last.user?.hash)
    ? last
    : undefined;
}

/** Notes in the state what a step shows. */
export function detectAt(state: SignalState, step: Step): void {
  const ended = endedBefore(state, step);
  for (const { atTurnEnd, detect, slot } of state.context.detectors ?? []) {
    const subject = atTurnEnd ? ended : step;
    const answer = subject ? detect(state, subject, subject.index) : NO;
    if (answer === NO) continue;
    if (typeof answer === 'string') state.values[slot.reason] ||= REASONS.indexOf(answer) + 1;
    else {
      state.values[slot.step] = subject!.index + 1;
      state.values[slot.count] = answer;
    }
  }
}

/** What a finding says because the latest step is the last of its turn. */
function atEnd(state: SignalState, { atTurnEnd, detect, detectAtEnd }: Detector): Detection {
  const last = state.steps[state.count - 1];
  return (last && (atTurnEnd ? detect : detectAtEnd)?.(state, last, last.index)) ?? NO;
}

/** The latest showing of each finding so far. With `turnEnded`, the latest step is known to be the last of its turn. */
export function findingsOf(state: SignalState, turnEnded = false): Finding[] {
  const findings: Finding[] = [];
  const { values, steps } = state;
  for (const detector of state.context.detectors ?? []) {
    const answer = turnEnded ? atEnd(state, detector) : NO;
    const step = values[detector.slot.step]!;
    if (typeof answer === 'number' && answer > 0)
      findings.push({ detector, step: steps[state.count - 1]!, count: answer });
    else if (step > 0) findings.push({ detector, step: steps[step - 1]!, count: values[detector.slot.count]! });
  }
  return findings;
}

/** Why a finding could not judge some part of a run that ends here. Nothing, if it has judged all of it. */
export function whyUnjudged(state: SignalState, detector: Detector): Reason | undefined {
  if (detector.needs.includes('model_calls') && state.steps[state.count - 1]?.modelCalls === 0) return 'no_model_calls';
  const answer = REASONS[state.values[detector.slot.reason]! - 1] ?? atEnd(state, detector);
  return typeof answer === 'string' ? answer : undefined;
}
