import type { Config } from '../config/schema.js';
import { judgeStep } from '../engine/verdicts.js';
import { bootstrap } from '../evaluate/bootstrap.js';
import type { Episode } from '../learn/episodes.js';
import { finalVerdict, replay } from '../learn/replay.js';
import { mean } from '../learners/data.js';
import { auroc, type Estimate, meanEstimate, Z95 } from '../learners/statistics.js';
import type { AgentModel } from '../model/models.js';
import type { Check } from './job.js';

/** What one model made of one run. */
interface Mark {
  bits: number;
  alarm: number;
  risk: number | undefined;
}

/** Differences smaller than these are not worth a new version, or a refusal. */
const MIN_GAIN = 0.005;
const TOLERANCE = { bits: 0.1, auroc: 0.02 };

function mark(model: AgentModel, episodes: readonly Episode[], config: Config): Mark[] {
  return episodes.map((episode) => {
    let alarm = 0;
    const cursor = replay(episode, model, config, (moment, cursor) => {
      if (!alarm && judgeStep(cursor, moment, {}).trigger) alarm = 1;
    });
    const verdict = finalVerdict(episode, cursor);
    return { bits: verdict['run.cross_entropy']!, alarm, risk: verdict['run.risk'] };
  });
}

const show = ({ value, low, high }: Estimate): string =>
  `${value.toFixed(3)} (${low.toFixed(3)} to ${high.toFixed(3)})`;

function check(name: string, what: string, figure: Estimate | null, passes: (figure: Estimate) => boolean): Check[] {
  return figure && Number.isFinite(figure.value)
    ? [{ name, passed: passes(figure), detail: `${what}: ${show(figure)}`, figure }]
    : [];
}

/** A candidate's marks on some runs, ready to be set against another model's. */
class Comparison {
  readonly marks: Mark[];

  constructor(
    readonly candidate: AgentModel,
    readonly episodes: readonly Episode[],
    private readonly config: Config,
  ) {
    this.marks = mark(candidate, episodes, config);
  }

  marksOf(model: AgentModel): Mark[] {
    return mark(model, this.episodes, this.config);
  }

  /** The indexes of the runs that are not known to have failed. */
  get good(): number[] {
    return [...this.episodes.keys()].filter((i) => this.episodes[i]!.run.outcome !== 'failure');
  }

  /** The indexes of the runs that the candidate's budget is a share of. */
  get budgeted(): number[] {
    const all = this.candidate.main?.reference.of === 'all';
    return [...this.episodes.keys()].filter((i) => all || this.episodes[i]!.run.outcome === 'success');
  }

  /** The AUROC of the first marks, less that of the second if given. */
  separation(first: Mark[], second?: Mark[]): Estimate | null {
    const runs = this.episodes
      .map(({ run }, i) => ({
        group: run.key,
        outcome: run.outcome,
        risks: [first[i]!.risk, second ? second[i]!.risk : 0],
      }))
      .filter(({ outcome, risks }) => outcome && !risks.includes(undefined));
    return bootstrap(runs, (some) => {
      const area = (which: number): number =>
        auroc(
          some.map(({ risks }) => risks[which]!),
          some.map(({ outcome }) => outcome === 'failure'),
        );
      return area(0) - (second ? area(1) : 0);
    });
  }

  budget(name: string): Check[] {
    const { alarm, reference } = this.candidate.main ?? {};
    const counted = this.budgeted.map((i) => this.marks[i]!);
    if (!alarm || !reference || counted.length === 0) return [];
    const value = mean(counted.map((each) => each.alarm));
    // Both these runs and those that set the threshold are samples.
    const error = Z95 * Math.sqrt(alarm.budget * (1 - alarm.budget) * (1 / counted.length + 1 / reference.runs));
    const figure = { value, low: Math.max(0, value - error), high: Math.min(1, value + error) };
    return check(
      name,
      `share of ${counted.length} runs that alarm, for a budget of ${alarm.budget}`,
      figure,
      ({ low }) => low <= alarm.budget,
    );
  }
}

function improvement(recent: Comparison, incumbent: AgentModel | undefined, drifting: boolean): Check[] {
  const { candidate, marks, episodes } = recent;
  const [ours, theirs] = [candidate.main, incumbent?.main];
  const signal = ours?.risk ? recent.separation(marks) : null;
  const useful = Boolean(signal && signal.low > 0.5);
  const checks = check('signal', 'AUROC on recent runs', signal, () => useful);
  if (ours?.risk && !signal)
    checks.push({ name: 'signal', passed: false, detail: 'no recent runs of both outcomes to test its risk on' });
  if (!incumbent) return checks;

  const old = recent.marksOf(incumbent);
  const bits = meanEstimate(marks.map((each, i) => old[i]!.bits - each.bits));
  const loss = ({ risk }: Mark, failed: boolean): number => -Math.log2(Math.max(1e-6, failed ? risk! : 1 - risk!));
  const risk = meanEstimate(
    episodes.flatMap(({ run: { outcome } }, i) =>
      outcome && marks[i]!.risk !== undefined && old[i]!.risk !== undefined
        ? [loss(old[i]!, outcome === 'failure') - loss(marks[i]!, outcome === 'failure')]
        : [],
    ),
  );
  checks.push(...check('surprise', 'bits a step saved on recent runs', bits, ({ high }) => high >= -TOLERANCE.bits));
  checks.push(...check('risk', 'bits of log-loss saved on recent runs', risk, ({ high }) => high >= 0));
  if (!drifting && theirs?.risk) {
    if (!ours?.risk)
      checks.push({
        name: 'risk',
        passed: false,
        detail: 'it has too few labels to give a risk, which the current model does',
      });
    checks.push(
      ...check(
        'labels',
        "the current model's AUROC on recent labels; under 0.5 they look inverted",
        recent.separation(old),
        ({ high }) => high >= 0.5,
      ),
    );
  }
  const gains = [
    bits.low > MIN_GAIN && 'it is less surprised by recent runs',
    risk.low > MIN_GAIN && 'its risk is more accurate',
    useful && !theirs?.risk && 'it adds risk',
    ours?.alarm && ours.alarm.budget !== theirs?.alarm?.budget && 'it has the budget that is asked for',
    drifting && 'it knows what has changed',
  ].filter(Boolean);
  return [
    ...checks,
    {
      name: 'improvement',
      passed: gains.length > 0,
      detail: gains.join('; ') || 'it is no better on recent runs, within sampling error',
    },
  ];
}

function regressions(guarded: Comparison, older: AgentModel): Check[] {
  const { marks, good, budgeted, candidate } = guarded;
  const old = guarded.marksOf(older);
  const name = `protected runs, against ${older.label}`;
  const rise = (key: 'bits' | 'alarm', runs: number[]): Estimate =>
    meanEstimate(runs.map((i) => marks[i]![key] - old[i]![key]));
  return [
    ...check(name, 'more bits a step on good runs', rise('bits', good), ({ low }) => low <= TOLERANCE.bits),
    // A model without a learned alarm spends none of its budget, so the candidate may add that much.
    ...check(
      name,
      'more alarms on good runs',
      rise('alarm', budgeted),
      ({ low }) => low <= (candidate.main?.alarm?.budget ?? 0),
    ),
    ...check(name, 'AUROC gained', guarded.separation(marks, old), ({ high }) => high >= -TOLERANCE.auroc),
  ];
}

export interface Trial {
  /** Neither kind of run was trained on. */
  recent: readonly Episode[];
  protected: readonly Episode[];
  /** The current model first, then older ones: small steps must not add up to a fall. */
  rivals: readonly AgentModel[];
  drifting: boolean;
}

/** The admission test. Every check allows for sampling error, and a candidate must pass them all. */
export function gate(candidate: AgentModel, trial: Trial, config: Config): Check[] {
  const recent = new Comparison(candidate, trial.recent, config);
  const guarded = new Comparison(candidate, trial.protected, config);
  return [
    ...recent.budget('budget'),
    ...guarded.budget('budget on protected runs'),
    ...(trial.protected.length ? trial.rivals.flatMap((rival) => regressions(guarded, rival)) : []),
    ...improvement(recent, trial.rivals[0], trial.drifting),
  ];
}
