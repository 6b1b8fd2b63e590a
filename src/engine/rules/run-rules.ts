// Holds a run to the user's rules as its spans come. A span in order costs constant time; a late one takes the rules back to it.
import { DECLARED_RULE } from '../../config/rules.js';
import type { Breach } from '../../risk/alarm-policy.js';
import { latestViolation } from '../../signals/declared.js';
import type { Reason } from '../../signals/reasons.js';
import { MAX_CALLS } from '../../steps/reading.js';
import type { SpanRecord } from '../../steps/record.js';
import { isNamedBy } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { CursorKey } from '../runs/cursor-key.js';
import type { Cursor } from '../score/cursor.js';
import type { Lane } from './lane.js';
import { type Batch, Ledger, startOf } from './ledger.js';
import { judgeLimits } from './limits.js';
import type { Placed } from './placed.js';
import type { StepRule } from './step-rule.js';
import { nameOf } from './wording.js';

const CERTAINTIES = ['none', 'conversation', 'turn'] as const;
type Certainty = (typeof CERTAINTIES)[number];

/** What the rules say of some steps. One that is in neither list was kept. */
interface Rulings {
  breaches: Breach[];
  doubts: { rule: string; reason: Reason }[];
}

/** All that one rule has said under one certainty. The doubts that are `open` end when the turn does. */
type RuleHistory = Rulings & { open: Rulings['doubts'] };

function ofMachine(cursor: Cursor, certainty: Certainty, { breaches, doubts }: Rulings): void {
  const found = cursor.machine && latestViolation(cursor.total());
  if (!found) return;
  const { step, reason, kind } = found;
  const { action } = cursor.machine!.declaration;
  const [rule, alarms, quiet] = [DECLARED_RULE, action === 'alarm', !action || undefined];
  // A step that is only late would look like a forbidden transition.
  if (kind === 'transition' && certainty !== 'turn') doubts.push({ rule, reason: 'still_open' });
  else breaches.push({ rule, tool: step.action.tool, step, alarms, quiet, reason: `the declared machine: ${reason}` });
}

/** The step at this index, and the others that its span asked for. The first is never missing. */
export function stepsOfSpan(steps: readonly Step[], index: number, record: SpanRecord): Step[] {
  const own = [steps[index]!];
  for (let i = index - 1; steps[i]?.source === record; i--) own.push(steps[i]!);
  return own;
}

export const hasRules = ({ config }: Cursor): boolean => config.rules.length > 0 || config.declared !== undefined;

export class RunRules {
  /** How many batches it has had to take back. */
  work = 0;
  private readonly ledger = new Ledger(true);
  /** The batches taken, each with the size that the log had before it. */
  private readonly taken: (Batch & { size: number })[] = [];
  private readonly said = new Map<StepRule, Record<Certainty, RuleHistory>>();
  /** The agents that have had a model call. The first shows that one is missing before any earlier tool span. */
  private readonly asking = new Set<Lane>();

  constructor(readonly cursors: ReadonlyMap<CursorKey, Cursor>) {}

  /**
   * For each rule: its latest breach, and its first doubts. A limit that is passed is laid to `latest`. With `own`, the breaches of
   * those steps come too, and a rule is looked at only if it names one of them, so that most steps cost nothing.
   */
  judge(certainty: Certainty, latest: Step, own?: readonly Step[]): Rulings {
    const cursors = [...this.cursors.values()];
    const rulings: Rulings = { breaches: [], doubts: [] };
    const names = (pattern: string | undefined): boolean =>
      pattern !== undefined && (own?.some(({ action }) => isNamedBy(pattern, action)) ?? true);
    const rules = cursors.flatMap(({ config }) =>
      config.rules.filter((each) => names(each.step) || names(each.not_after?.step)),
    );
    if (rules.length > 0) this.catchUp();
    for (const each of this.ledger.rules) {
      const said = rules.includes(each.rule) ? this.said.get(each)?.[certainty] : undefined;
      if (!said) continue;
      const { breaches } = said;
      // The steps of one span are in one batch, so their breaches are among the last few, unless it is late.
      const last = own && breaches.slice(-MAX_CALLS).findLast(({ step }) => own.includes(step));
      rulings.breaches.push(...new Set([...(last ? [last] : []), ...breaches.slice(-1)]));
      rulings.doubts.push(...said.doubts.slice(0, 1), ...said.open.slice(0, 1));
    }
    for (const [{ name: rule, action }, ruling] of judgeLimits(cursors, (cursor) => cursor.seekEnd().length)) {
      if ('doubt' in ruling) rulings.doubts.push({ rule, reason: ruling.doubt });
      else rulings.breaches.push({ rule, step: latest, alarms: action === 'alarm', reason: ruling.broken, once: true });
    }
    for (const cursor of cursors) ofMachine(cursor, certainty, rulings);
    return rulings;
  }

  private catchUp(): void {
    const { ledger, taken } = this;
    for (const cursor of [...this.cursors.values()].slice(ledger.lanes.length))
      if (ledger.join(cursor)) this.takeBack(() => true);
    for (const [order, lane] of ledger.lanes.entries()) {
      const steps = lane.cursor.seekEnd();
      let first = lane.cursor.firstChanged('rules');
      if (steps.at(-1)?.modelCalls && !this.asking.has(lane)) {
        this.asking.add(lane);
        first = 0;
      }
      this.takeBack(() => lane.taken > first);
      const start = steps[lane.taken]?.source.start ?? Number.POSITIVE_INFINITY;
      this.takeBack(
        (last) => startOf(last) > start || (startOf(last) === start && ledger.lanes.indexOf(last.lane) > order),
      );
    }
    for (const batch of ledger.due()) {
      taken.push({ ...batch, size: ledger.log.size });
      ledger.take(batch, (placed) => this.rule(placed));
    }
  }

  private takeBack(more: (last: Batch) => boolean): void {
    const { taken, ledger } = this;
    while (taken.length > 0 && more(taken.at(-1)!)) {
      ledger.log.truncate(taken.pop()!.size);
      this.work++;
    }
  }

  private rule(placed: Placed): void {
    const { log, rules } = this.ledger;
    for (const each of rules) {
      if (!each.isAbout(placed)) continue;
      const { name: rule, action } = each.rule;
      for (const certainty of CERTAINTIES) {
        const ruling = each.judge(placed, certainty);
        // More certainty never breaks a rule that was kept.
        if (!ruling) break;
        const { breaches, doubts, open } = this.saidBy(each)[certainty];
        const { step } = placed;
        if ('doubt' in ruling)
          log.append(ruling.doubt === 'still_open' ? open : doubts, { rule, reason: ruling.doubt });
        else
          log.append(breaches, { rule, tool: nameOf(step), step, alarms: action === 'alarm', reason: ruling.broken });
      }
    }
  }

  private saidBy(rule: StepRule): Record<Certainty, RuleHistory> {
    const blank = (): RuleHistory => ({ breaches: [], doubts: [], open: [] });
    if (!this.said.has(rule)) this.said.set(rule, { none: blank(), conversation: blank(), turn: blank() });
    return this.said.get(rule)!;
  }
}
