// One agent's steps without those that the check refused. A refusal is not the tool's answer, so it must neither end a loop
// nor begin one, and it takes no step in a declared machine.

import { DECLARED_RULE } from '../../config/rules.js';
import { type Move, move, reasonFor, START } from '../../signals/declared.js';
import { detectorsOf, modeOf } from '../../signals/detect.js';
import { before, type Detector, NO } from '../../signals/finding.js';
import type { Reason } from '../../signals/reasons.js';
import { awaited, sameCall } from '../../signals/sameness.js';
import type { SignalState } from '../../signals/state.js';
import type { Prompt } from '../../steps/record.js';
import { type Step, Timeline } from '../../steps/timeline/timeline.js';
import type { Cursor } from '../score/cursor.js';
import type { UndoLog } from './tally.js';

/** What speaks against a proposed call: a finding or, under the name `rule`, a rule. */
export type Objection = { name: string; rule?: string; step: Step; refuses: boolean } & (
  | { reason: string }
  | { doubt: Reason }
);

/** What is learned may change with any rebuild, and so refuses nothing. */
const mayRefuse = (detector: Detector, { config }: Cursor): boolean =>
  !detector.needs.includes('past_runs') && modeOf(detector, config) !== 'mark';

export class Lane {
  private readonly ran: Step[] = [];
  private readonly moves: Move[] = [];
  /** For each step: the user's turn that led to refused calls, which the next one takes over. */
  private readonly leads: (Prompt | undefined)[] = [];
  private blank: SignalState | undefined;

  constructor(
    readonly cursor: Cursor,
    private readonly log: UndoLog,
  ) {}

  /** How many steps it has taken in, and how many of them count. */
  get taken(): number {
    return this.leads.length;
  }

  get length(): number {
    return this.ran.length;
  }

  add(step: Step, refused: boolean): void {
    const next = this.next(step);
    this.log.append(this.leads, refused ? next.user : undefined);
    if (refused) return;
    const moved = this.moveTo(next);
    if (moved) this.log.append(this.moves, moved);
    this.log.append(this.ran, next);
  }

  /** What the declared machine says of a step that would come next. */
  violationAt(step: Step): Objection[] {
    const moved = this.moveTo(this.next(step));
    if (!moved?.violation) return [];
    const machine = this.cursor.machine!;
    const reason = `it would break the declared machine: ${reasonFor(machine, moved, step)}`;
    return [{ name: 'rule', rule: DECLARED_RULE, step, reason, refuses: machine.declaration.action === 'alarm' }];
  }

  /** The findings that a call would show, if it went as the latest such call did. `reach` is how far back they may look. */
  findingsAt(step: Step, reach?: number): Objection[] {
    const { cursor, ran } = this;
    this.blank ??= Object.assign(cursor.newState(), { timeline: new Timeline(false) });
    const state = this.blank;
    state.context.reach = reach;
    state.context.proposed = true;
    state.timeline.steps = ran;
    const like = [...before(state, ran.length)].find((earlier) => !awaited(earlier) && sameCall(earlier, step));
    const next = { ...this.next(step), result: like?.result, failed: like?.failed ?? false, executed: true };
    ran.push(next);
    const objections = detectorsOf(state).flatMap((detector): Objection[] => {
      if (!detector.ifProposed) return [];
      // What the agent was told before a refused call still stands.
      const [steps, subject] = detector.absence ? [cursor.steps, step] : [ran, next];
      state.timeline.steps = steps as Step[];
      const count = detector.detect(state, subject, subject.index);
      if (count === NO) return [];
      const about = { name: detector.name, step, refuses: mayRefuse(detector, cursor) };
      if (typeof count === 'string') return [{ ...about, doubt: count }];
      const finding = { detector, step: subject, count, ...detector.explain(state, subject, count) };
      return [{ ...about, reason: detector.ifProposed(finding) }];
    });
    ran.pop();
    return objections;
  }

  private next(step: Step): Step {
    const [index, user] = [this.ran.length, step.user ?? this.leads.at(-1)];
    return index === step.index && user === step.user ? step : { ...step, index, user };
  }

  private moveTo(step: Step): Move | undefined {
    const { machine } = this.cursor;
    return machine && !step.passive ? move(machine, this.moves.at(-1) ?? START, step, this.ran.at(-1)) : undefined;
  }
}
