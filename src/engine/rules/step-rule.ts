// One rule about steps, with what it has noted of a run so far. Each step costs it constant time.
import type { Precedent, Rule } from '../../config/rules.js';
import type { Config } from '../../config/schema.js';
import type { Reason } from '../../signals/reasons.js';
import { awaited, isOpen } from '../../signals/sameness.js';
import { isNamedBy } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { callTest, keyReader, orElse, successTest, turnTest, type Verdict } from './evidence.js';
import { type Certainty, doubtOfLateSpans, doubtOfMissingSpans, type Placed } from './placed.js';
import { both, type Key, Tally, type Truth, type UndoLog } from './tally.js';
import { comesAfter, comesTooOften, nameOf, needsStep, needsTurn, reasonOf } from './wording.js';

/** A step breaks a rule in this way, or the rule cannot tell. Nothing, if it keeps the rule. */
export type Ruling = { broken: string } | { doubt: Reason } | undefined;

const doubted = (doubt: Reason | undefined): Ruling => doubt && { doubt };

const gravest = (rulings: Ruling[]): Ruling =>
  rulings.find((ruling) => ruling && 'broken' in ruling) ?? rulings.find(Boolean);

/** One of `requires`, `not_after` and `at_most`. */
interface Demand {
  judge(placed: Placed, certainty: Certainty): Ruling;
  /** Takes in any step of the run. `ran` is false for one that the check refused. */
  note(step: Step, ran: Truth): void;
}

/** The earlier steps that a precedent names, and how they are matched with the rule's own. */
function earlierSteps({ step: pattern, same = {}, when }: Precedent, config: Config, log: UndoLog) {
  const seen: Step[] = [];
  return {
    ownKey: keyReader(config, Object.keys(same)),
    key: keyReader(config, Object.values(same)),
    fits: callTest(config, when),
    /** Whether the precedent names a step, which then counts as seen. */
    sees(step: Step): boolean {
      const named = pattern !== undefined && isNamedBy(pattern, step.action);
      if (named) log.append(seen, step);
      return named;
    },
    missing: (placed: Placed): Reason | undefined => doubtOfMissingSpans(placed, pattern!, seen.length),
  };
}

/** The turn that led to a step came on the same span. Any earlier one may have been followed by another that is late. */
const doubtOfTurn = (placed: Placed, certainty: Certainty): Reason | undefined =>
  placed.step.source.prompt ? undefined : doubtOfLateSpans(placed, certainty);

function requirement(rule: Rule, precedent: Precedent, config: Config, log: UndoLog): Demand {
  const earlier = earlierSteps(precedent, config, log);
  const [done, open, worked] = [new Tally(log), new Tally(log), successTest(precedent)];
  const said = precedent.user === undefined ? undefined : turnTest(config, precedent.user);
  const ofStep = (placed: Placed, certainty: Certainty): Ruling => {
    const key = earlier.ownKey(placed.step);
    if ('missing' in key) return { broken: needsStep(rule) };
    const { sure, doubt } = done.count(key);
    if (sure > 0) return undefined;
    // On spans, a result may only be late. A proposed call must wait for it, and can be mended by taking the step.
    const unknown =
      certainty === 'proposal'
        ? earlier.missing({ ...placed, gap: false })
        : (open.count(key).doubt ?? earlier.missing(placed) ?? doubtOfLateSpans(placed, certainty));
    return doubted(doubt ?? unknown) ?? { broken: needsStep(rule) };
  };
  const ofTurn = (placed: Placed, certainty: Certainty): Ruling => {
    const truth = orElse(said!(placed), false);
    if (truth === true) return undefined;
    return doubted(truth || doubtOfTurn(placed, certainty)) ?? { broken: needsTurn(rule) };
  };
  return {
    judge: (placed, certainty) =>
      gravest([precedent.step ? ofStep(placed, certainty) : undefined, said && ofTurn(placed, certainty)]),
    note(step) {
      if (!earlier.sees(step)) return;
      const [key, fits] = [earlier.key(step), orElse(earlier.fits(step), false)];
      if ('missing' in key) return;
      if (awaited(step)) open.add(step, key, both('spans_missing', fits));
      else done.add(step, key, both(worked(step), fits));
    },
  };
}

function prohibition(rule: Rule, precedent: Precedent, config: Config, log: UndoLog): Demand {
  const [earlier, taken] = [earlierSteps(precedent, config, log), new Tally(log)];
  const said = precedent.user === undefined ? undefined : turnTest(config, precedent.user);
  return {
    judge(placed, certainty) {
      const { step, doubt } = taken.count(earlier.ownKey(placed.step));
      const came = !precedent.step || step !== undefined || (doubt ?? earlier.missing(placed) ?? false);
      const spoke = !said || both(orElse(said(placed), true), doubtOfTurn(placed, certainty) ?? true);
      const truth = both(came, spoke);
      return truth === true ? { broken: comesAfter(rule, step) } : doubted(truth || undefined);
    },
    note(step, ran) {
      if (earlier.sees(step)) taken.add(step, earlier.key(step), both(ran, orElse(earlier.fits(step), true)));
    },
  };
}

function quota(rule: Rule, applies: (step: Step) => Verdict, config: Config, log: UndoLog): Demand {
  const own = earlierSteps({ step: rule.step }, config, log);
  const [done, keyOf] = [new Tally(log), keyReader(config, rule.per ?? [])];
  /** Calls that one reply asks for count before their results are in. Those of an earlier reply only may have run. */
  const batches = new WeakMap<Step['source'], Tally>();
  return {
    judge(placed) {
      if (rule.at_most === 0) return { broken: comesTooOften(rule, 1) };
      const key: Key = keyOf(placed.step);
      const { sure, unsure, doubt } = done.count(key);
      const count = sure + (batches.get(placed.step.source)?.count(key).sure ?? 0) + 1;
      if (count > rule.at_most!) return { broken: comesTooOften(rule, count) };
      return doubted(sure + unsure >= rule.at_most! ? doubt : own.missing(placed));
    },
    note(step, ran) {
      if (!own.sees(step) || step.failed) return;
      const [key, counts] = [keyOf(step), both(ran, orElse(applies(step), true))];
      done.add(step, key, both(counts, !isOpen(step) || 'spans_missing'));
      if (!isOpen(step)) return;
      if (!batches.has(step.source)) batches.set(step.source, new Tally(log));
      batches.get(step.source)!.add(step, key, counts);
    },
  };
}

export class StepRule {
  private readonly applies: (step: Step) => Verdict;
  private readonly demands: Demand[] = [];

  constructor(
    readonly rule: Rule,
    config: Config,
    log: UndoLog,
  ) {
    const { when, requires, not_after, at_most } = rule;
    this.applies = callTest(config, when);
    if (requires) this.demands.push(requirement(rule, requires, config, log));
    if (not_after) this.demands.push(prohibition(rule, not_after, config, log));
    if (at_most !== undefined) this.demands.push(quota(rule, this.applies, config, log));
  }

  isAbout({ step, rules }: Placed): boolean {
    return !step.passive && isNamedBy(this.rule.step!, step.action) && rules.includes(this.rule);
  }

  /** What it says of a step that it is about, going by the steps that it has noted. */
  judge(placed: Placed, certainty: Certainty): Ruling {
    const applies = this.applies(placed.step);
    const ruling = applies === false ? undefined : gravest(this.demands.map((each) => each.judge(placed, certainty)));
    if (!ruling) return undefined;
    if (applies !== true && applies !== 'error') return doubted(applies as Reason);
    if ('doubt' in ruling) return ruling;
    return { broken: reasonOf(this.rule, `${nameOf(placed.step)} ${ruling.broken}`, applies === 'error') };
  }

  note(step: Step, ran: Truth): void {
    if (!step.passive) for (const demand of this.demands) demand.note(step, ran);
  }
}
