// The three forms that a loop takes. Each looks back from a turn's latest step.
import type { Config } from '../config/schema.js';
import { likeness } from '../steps/hashing/fingerprint.js';
import { isHandOff, isWait, isWrite, isWritingCommand } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import { alike, awaited, isExempt, isReply, repeatShare, sameCall, sameOutcome, Turn } from './sameness.js';

const LONGEST_CYCLE = 10;
/** Repeats are counted no further, and steps searched no further back, which bounds the work for one step. */
export const MOST_REPEATS = 50;
export const LOOK_BACK = 50;
/** An agent that waits for a build or a sub-agent hears nothing new for a while, and is stuck only after this many times. */
const MOST_WAITS = 20;
/** The share of their words that two wordings of a call have in common. */
const REWORDED = 0.3;
/** Where prompts were not captured, a reply this short may be a verdict on each item of a batch. */
const SHORT_REPLY = 20;

export interface Loop {
  form: 'cycle' | 'gaps' | 'reworded';
  /** One of each step that repeats, in order. */
  steps: Step[];
  repeats: number;
  /** It is a short cycle of calls whose results are equal to the letter. */
  exact: boolean;
}

/** The repeats beyond `loops.repeats` that a cycle needs, where healthy agents also do it a few times. */
function patienceFor([step, ...others]: Step[]): number {
  if (others.length > 0) return 0;
  if (step!.source.modelError?.transient) return 3;
  return isHandOff(step!.action) && !step!.result ? 2 : 0;
}

/** Up to ten steps, in any order, that have each come several times with the same outcome, and nothing else between. */
function cycle(turn: Turn, from: number, wanted: number): Loop | undefined {
  const members: { step: Step; earliest: Step; repeats: number }[] = [];
  let [repeats, exact] = [0, true];
  for (let distance = from, step = turn.back(from); step && repeats < MOST_REPEATS; step = turn.back(++distance)) {
    const own = step;
    const member = members.find((each) => sameCall(own, each.step) && sameOutcome(own, each.step));
    if (!member) {
      if (repeats >= wanted || members.length === LONGEST_CYCLE || !sameCall(step, step)) break;
      members.push({ step, earliest: step, repeats: 1 });
      repeats = 1;
      continue;
    }
    const share = repeatShare(step, member.earliest);
    if (share > 0) Object.assign(member, { earliest: step, repeats: member.repeats + share });
    if (repeats < wanted) exact &&= isReply(step) || sameOutcome(step, member.step, true);
    repeats = members.reduce((least, each) => Math.min(least, Math.floor(each.repeats)), MOST_REPEATS);
    if (distance > LONGEST_CYCLE * MOST_REPEATS) break;
  }
  if (repeats < wanted) return undefined;
  const steps = members.map(({ step }) => step).reverse();
  if (repeats < wanted + patienceFor(steps)) return undefined;
  const spoken = steps.every(isReply);
  const { source, action } = members[0]!.earliest;
  if (spoken && (action.content?.size ?? SHORT_REPLY) < SHORT_REPLY && !source.prompt && !source.results)
    return undefined;
  return { form: 'cycle', steps, repeats, exact: exact && !spoken && steps.length <= 5 };
}

/** A call that fails in the same way again and again, while the steps between only look around. */
function withGaps(turn: Turn, from: number, wanted: number, config: Config): Loop | undefined {
  const last = turn.back(from)!;
  if (!last.failed || isReply(last)) return undefined;
  let [earliest, repeats] = [last, 1];
  for (let distance = from + 1; distance < LOOK_BACK; distance++) {
    const step = turn.back(distance);
    if (!step) break;
    if (sameCall(step, last)) {
      if (!sameOutcome(step, last)) break;
      const share = repeatShare(step, earliest);
      if (share > 0) [earliest, repeats] = [step, repeats + share];
    } else if (!step.failed && (isWrite(step.action, config) || isWritingCommand(step.action))) break;
  }
  return repeats > wanted ? { form: 'gaps', steps: [last], repeats: Math.floor(repeats), exact: false } : undefined;
}

/** Calls of one tool in a row, in other words but about the same things, that all get one answer. */
function reworded(turn: Turn, from: number, wanted: number, config: Config): Loop | undefined {
  const last = turn.back(from)!;
  const { symbol, content, target, ids } = last.action;
  if (!content || !last.result || isReply(last)) return undefined;
  const fruitless = last.failed || last.result.cause === 'nothing_found';
  // Writes that all answer "ok" are a batch, as are commands that print nothing.
  if (!last.failed && (isWrite(last.action, config) || isWritingCommand(last.action))) return undefined;
  let [earliest, repeats] = [last, 1];
  for (let distance = from + 1; distance < LOOK_BACK; distance++) {
    const step = turn.back(distance);
    if (step?.action.symbol !== symbol || !step.action.content || !sameOutcome(step, last)) break;
    const related = step.action.target === target || (fruitless && step.action.ids === ids);
    if (!related || likeness(step.action.content, earliest.action.content!).cosine < REWORDED) break;
    if (!alike(step.action, earliest.action, REWORDED)) break;
    const share = repeatShare(step, earliest);
    if (share > 0) [earliest, repeats] = [step, repeats + share];
  }
  return repeats >= wanted + 2
    ? { form: 'reworded', steps: [last], repeats: Math.floor(repeats), exact: false }
    : undefined;
}

/** The loop that a run is in at one of its steps. */
export function findLoop(steps: readonly Step[], index: number, config: Config): Loop | undefined {
  const latest = steps[index]!;
  if (!latest.passive && !sameCall(latest, latest)) return undefined;
  const turn = new Turn(steps, index);
  // Calls still awaiting their result may continue a loop, but do not count towards it: a poll may yet succeed.
  const waiting: Step[] = [];
  for (let step = turn.back(0); step && awaited(step); step = turn.back(waiting.length))
    if (waiting.push(step) > LONGEST_CYCLE) return undefined;
  const [from, wanted] = [waiting.length, config.loops.repeats];
  if (!turn.back(from + 1)) return undefined;
  const loop =
    cycle(turn, from, wanted) ?? withGaps(turn, from, wanted, config) ?? reworded(turn, from, wanted, config);
  if (!loop || loop.steps.some((step) => isExempt(step, config))) return undefined;
  if (loop.repeats < MOST_WAITS && loop.steps.some(({ action }) => isWait(action))) return undefined;
  const continues = (next: Step): boolean =>
    loop.steps.some((step) =>
      loop.form === 'reworded' ? step.action.symbol === next.action.symbol : sameCall(step, next),
    );
  return waiting.every(continues) ? loop : undefined;
}
