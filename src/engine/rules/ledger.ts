// Takes a run's steps through its rules, for spans and for the check alike.
import type { Rule } from '../../config/rules.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { Cursor } from '../score/cursor.js';
import { Lane, type Objection } from './lane.js';
import { type Placed, place } from './placed.js';
import { type Ruling, StepRule } from './step-rule.js';
import { type Truth, UndoLog } from './tally.js';

/** The steps that one span opened, such as the calls of one reply. */
export interface Batch {
  lane: Lane;
  steps: Step[];
}

export const startOf = ({ steps }: Batch): number => steps[0]!.source.start;

/** A step as it stood before it was answered. */
const unanswered = (step: Step): Step => ({ ...step, result: undefined, failed: false, executed: false });

const claimsRefusal = ({ result }: Step): boolean => result?.cause === 'refused';

/** What a rule's ruling on a proposed call says against it. */
export function objectionsIn(ruling: Ruling, { name: rule, action }: Rule, step: Step): Objection[] {
  if (!ruling) return [];
  const ground = 'doubt' in ruling ? ruling : { reason: `it would break ${ruling.broken}` };
  return [{ name: 'rule', rule, step, refuses: action === 'alarm', ...ground }];
}

export class Ledger {
  readonly log = new UndoLog();
  readonly lanes: Lane[] = [];
  readonly rules: StepRule[] = [];
  private readonly placed: Placed[] = [];

  /** With `late`, spans may be on their way, as they cannot be in the check. */
  constructor(private readonly late: boolean) {}

  /** Takes on an agent. Says whether it brings a rule of its own, which has yet to see the earlier steps. */
  join(cursor: Cursor): boolean {
    const { lanes, rules, log } = this;
    const fresh = cursor.config.rules.filter((rule) => rule.step && !rules.some((each) => each.rule === rule));
    lanes.push(new Lane(cursor, log));
    rules.push(...fresh.map((rule) => new StepRule(rule, cursor.config, log)));
    return fresh.length > 0;
  }

  /** The steps of all agents that it has yet to take, in order. */
  due(): Batch[] {
    const batches: Batch[] = [];
    for (const lane of this.lanes) {
      for (const step of lane.cursor.seekEnd().slice(lane.taken)) {
        const last = batches.at(-1);
        if (last && last.steps[0]!.source === step.source) last.steps.push(step);
        else batches.push({ lane, steps: [step] });
      }
    }
    return this.lanes.length > 1 ? batches.sort((a, b) => startOf(a) - startOf(b)) : batches;
  }

  /** `visit` sees each step before the rules have noted it. */
  take(batch: Batch, visit: (placed: Placed) => void): void {
    const ran = batch.steps.some(claimsRefusal) ? this.replay(batch) : undefined;
    for (const [i, step] of batch.steps.entries()) this.add(batch.lane, step, ran?.[i] ?? true, visit);
  }

  /** What the rules about steps would say of one that was proposed here. */
  objectionsTo(placed: Placed): Objection[] {
    return this.rules.flatMap((each) =>
      each.isAbout(placed) ? objectionsIn(each.judge(placed, 'proposal'), each.rule, placed.step) : [],
    );
  }

  private add(lane: Lane, step: Step, ran: Truth, visit: (placed: Placed) => void): void {
    const asked = this.late && lane.cursor.steps.at(-1)!.modelCalls > 0;
    const placed = place(step, lane.cursor, this.placed.at(-1), asked);
    visit(placed);
    this.log.append(this.placed, placed);
    lane.add(step, ran === false);
    for (const rule of this.rules) rule.note(step, ran);
  }

  /**
   * Whether each step ran. Any page can hold the words of a refusal, so a call counts as refused only if the check would
   * refuse it too. The check answers for a whole reply, so another call of it with that very result was refused as well.
   */
  private replay({ lane, steps }: Batch): Truth[] {
    const { size } = this.log;
    const ran = steps.map((): Truth => true);
    for (const [i, step] of steps.entries()) {
      if (!claimsRefusal(step)) this.add(lane, step, true, () => {});
      else
        this.add(lane, unanswered(step), true, (placed) => {
          const found = [...lane.violationAt(placed.step), ...lane.findingsAt(placed.step)].filter(
            (each) => 'reason' in each,
          );
          const refusals = [...found, ...this.objectionsTo(placed)].filter(({ refuses }) => refuses);
          ran[i] = refusals.every((each) => 'doubt' in each) && (refusals[0]?.doubt ?? true);
        });
    }
    this.log.truncate(size);
    const answers = new Set(steps.flatMap(({ result }, i) => (ran[i] === false ? result!.hash : [])));
    return steps.map((step, i) => !(claimsRefusal(step) && answers.has(step.result!.hash)) && ran[i]!);
  }
}
