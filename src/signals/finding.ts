import type { Config } from '../config/schema.js';
import type { CallError } from '../steps/failures/error-class.js';
import type { Halt } from '../steps/record.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { Reason } from './reasons.js';
import type { SignalState } from './state.js';

/** What a finding says of one step. */
export interface Evidence {
  /** The tool that it is about. With the agent and the finding's name, it is the fingerprint of a problem. */
  tool?: string | undefined;
  reason: string;
  /** Where it is about a call that failed: why that did. */
  error?: CallError | undefined;
  /** The step at which the fault began, if that is an earlier one. Time lost counts from there. */
  from?: Step | undefined;
  /** The first revision of the finding that would have shown this, if not 1. */
  since?: number;
  /** This showing is harmless enough only to mark. */
  marks?: boolean;
  /** This showing rests on something being absent. See `absence` below. */
  absence?: true;
}

/** How it is known that a step is the last of its turn. */
export interface TurnEnd {
  /** What has ended: only a span of the agent, which may go on; its `part` of a trace that another agent ended; the whole trace; or the run. With `next`, the next turn has begun. */
  of: 'agent' | 'part' | 'trace' | 'run' | 'next';
  /** Of the spans above the steps that have ended since: how they did, whether one left reasoning out of the agent's output, and when the first agent's span did. */
  halt?: Halt | undefined;
  cleanOutput?: true | undefined;
  at?: number | undefined;
}

/** A finding's answer: yes, as how many times the run has done it; `NO`; or the reason why it cannot tell. */
export type Detection = number | Reason;
export const NO = 0;

/** What a finding is judged from. Coverage names the findings that each gap in the spans costs by these. */
export type Need = 'arguments' | 'results' | 'messages' | 'model_calls' | 'finish_reason' | 'tokens' | 'past_runs';

/** A named fault that an engineer can confirm in the trace. To add one, write a file in `findings` and list it. */
export interface FindingDeclaration<Name extends string = string> {
  name: Name;
  revision: number;
  /** The tag of its `found.NAME` attribute, and what that means. */
  tag: number;
  about: string;
  /** For people: a few words that head its problems, and what to look at or change. */
  title: string;
  advice: string;
  needs: readonly Need[];
  /** Whether it is rare enough in good runs to raise the alarm where no labels say otherwise. */
  alarms: boolean;
  /** It is harm to the user, so it alarms however often it happens. */
  harm?: true;
  /** Its count is of repeats, and starts at this. Where good runs show it, a model asks for more repeats and does not leave it to mark. */
  leastRepeats?(config: Config): number;
  /** Its reason does not end with the share of past runs that showed it. */
  omitsRate?: true;
  /** It rests on something being absent, which a part of a conversation cannot show. */
  absence?: true;
  /** It is asked only about a turn's last step, once that is known to be the last. */
  atTurnEnd?: true;
  /** With this, the check asks it about a proposed call. It says what that call would do, after "because". */
  ifProposed?(finding: Finding & Evidence): string;
  /** Whether this step shows it. A step that gives it nothing to judge does not. */
  detect(state: SignalState, step: Step, index: number, end?: TurnEnd): Detection;
  /** The same, for what shows only because the turn has ended at this step. */
  detectAtEnd?(state: SignalState, step: Step, index: number, end: TurnEnd): Detection;
  /** Asked only about a step at which it was detected. */
  explain(state: SignalState, step: Step, count: number, end?: TurnEnd): Evidence;
}

/** Its slots hold the latest step that showed it, the count there, and the first reason why it could not tell. Steps and reasons count from 1. */
export type Detector = FindingDeclaration & { slot: Record<'step' | 'count' | 'reason', number> };

/** The latest step at which a run has shown a finding. */
export interface Finding {
  detector: Detector;
  step: Step;
  count: number;
  /** Where it shows only because the turn has ended. */
  end?: TurnEnd;
}

/** The steps before one, the latest first, as far back as findings look. That keeps the work for a step constant. */
export function* before({ steps }: SignalState, index: number, most = 200): Generator<Step> {
  for (let i = index - 1; i >= Math.max(0, index - most); i--) if (!steps[i]!.passive) yield steps[i]!;
}

/** The earliest of the latest `count` steps of some kind, up to this one. */
export const firstOf = (
  state: SignalState,
  step: Step,
  count: number,
  fits: (step: Step) => boolean,
): Step | undefined => [...before(state, step.index + 1)].filter(fits).slice(0, count).at(-1);

/** A finding that must look at a whole run looks no further back than this. */
export const LONGEST_SEARCH = 2000;

/** Whether a step is known to have worked. */
export const succeeded = ({ failed, executed, result }: Step): boolean => !failed && (executed || result !== undefined);
