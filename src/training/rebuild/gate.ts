import type { Config } from '../../config/schema.js';
import { mean } from '../../ml/data.js';
import { type Estimate, meanEstimate, Z95 } from '../../ml/statistics.js';
import type { AgentModel } from '../../model/models.js';
import { budgetedOnly } from '../../risk/alarm-policy.js';
import type { Episode } from '../episodes.js';
import { aurocOf, bootstrap } from '../evaluate/bootstrap.js';
import { replayScored } from '../replay.js';
import type { Check } from './job.js';

/** What one model made of one run. */
interface RunScore {
  bits: number;
  alarm: number;
  found: boolean;
  risk: number | undefined;
}

/** Differences smaller than these are not worth a new version, or a refusal. */
const MIN_GAIN = 0.005;
const TOLERANCE = { bits: 0.1, auroc: 0.02 };

/** A provisional risk moves no alarm, so it is enough that its AUROC could be this high. */
const PROMISING = 0.65;
/** It is also worth replacing for this many times the labels. */
const MORE_LABELS = 1.25;

export const hasFullRisk = (model: AgentModel | undefined): boolean =>
  Boolean(model?.main?.risk && !model.main.provisional);

const show = ({ value, low, high }: Estimate): string =>
  `${value.toFixed(3)} (${low.toFixed(3)} to ${high.toFixed(3)})`;

function check(name: string, what: string, figure: Estimate | null, passes: (figure: Estimate) => boolean): Check[] {
  return figure && Number.isFinite(figure.value)
    ? [{ name, passed: passes(figure), detail: `${what}: ${show(figure)}`, figure }]
    : [];
}

/** A candidate's scores on some runs, ready to be set against another model's. */
class Comparison {
  readonly scores: RunScore[];

  constructor(
    readonly candidate: AgentModel,
    readonly episodes: readonly Episode[],
    private readonly config: Config,
  ) {
    this.scores = this.scoresOf(candidate);
  }

  scoresOf(model: AgentModel): RunScore[] {
    const config = budgetedOnly(this.config);
    return this.episodes.map((episode) => {
      const { last } = replayScored(episode, model, config);
      return {
        bits: last['run.cross_entropy']!,
        alarm: Number(last['run.alarm']),
        found: 'run.findings' in last,
        risk: last['run.risk'],
      };
    });
  }

  /** The indexes of the runs that are not known to have failed. */
  get good(): number[] {
    return [...this.episodes.keys()].filter((i) => this.episodes[i]!.run.outcome !== 'failure');
  }

  /** The indexes of the runs that the candidate's budget is a share of. Without labels, they are those with no finding. */
  get budgeted(): number[] {
    const all = this.candidate.main?.reference.of === 'all';
    return [...this.episodes.keys()].filter((i) =>
      all ? !this.scores[i]!.found : this.episodes[i]!.run.outcome === 'success',
    );
  }

  /** The AUROC of the first scores, less that of the second if given. */
  separation(first: RunScore[], second?: RunScore[]): Estimate | null {
    const runs = this.episodes.flatMap(({ run }, i) => {
      const [risk, other] = [first[i]!.risk, second ? second[i]!.risk : 0];
      const usable = run.outcome && risk !== undefined && other !== undefined;
      return usable ? [{ group: run.key, failed: run.outcome === 'failure', risk, other }] : [];
    });
    const baseline = (some: Readonly<typeof runs>): number => (second ? aurocOf(some, ({ other }) => other) : 0);
    return bootstrap(runs, (some) => aurocOf(some, ({ risk }) => risk) - baseline(some));
  }

  budget(name: string): Check[] {
    const { alarm, reference } = this.candidate.main ?? {};
    const counted = this.budgeted.map((i) => this.scores[i]!);
    if (!alarm || !reference || counted.length === 0) return [];
    const value = mean(counted.map((each) => each.alarm));
    // Both these runs and those that set the threshold are samples.
    const error = Z95 * Math.sqrt(alarm.budget * (1 - alarm.budget) * (1 / counted.length + 1 / reference.runs));
    const figure = { value, low: Math.max(0, value - error), high: Math.min(1, value + error) };
    const what = `share of ${counted.length} runs that alarm, for a budget of ${alarm.budget}`;
    return check(name, what, figure, ({ low }) => low <= alarm.budget);
  }
}

function improvement(recent: Comparison, incumbent: AgentModel | undefined, drifting: boolean): Check[] {
  const { candidate, scores, episodes } = recent;
  const [ours, theirs] = [candidate.main, incumbent?.main];
  const signal = ours?.provisional ? ours.auroc! : ours?.risk ? recent.separation(scores) : null;
  const useful = Boolean(signal && (ours?.provisional ? signal.high >= PROMISING : signal.low > 0.5));
  const checks = check('signal', `AUROC on ${ours?.provisional ? 'held-out' : 'recent'} runs`, signal, () => useful);
  const fail = (name: string, detail: string): number => checks.push({ name, passed: false, detail });
  if (ours?.risk && !signal) fail('signal', 'no recent runs of both outcomes to test its risk on');
  if (!incumbent) return checks;

  const old = recent.scoresOf(incumbent);
  const bits = meanEstimate(scores.map((each, i) => old[i]!.bits - each.bits));
  const loss = (risk: number, outcome: string): number =>
    -Math.log2(Math.max(1e-6, outcome === 'failure' ? risk : 1 - risk));
  const lossSaved = episodes.flatMap(({ run: { outcome } }, i) => {
    const [before, after] = [old[i]!.risk, scores[i]!.risk];
    return outcome && before !== undefined && after !== undefined ? loss(before, outcome) - loss(after, outcome) : [];
  });
  const risk = meanEstimate(lossSaved);
  checks.push(...check('surprise', 'bits a step saved on recent runs', bits, ({ high }) => high >= -TOLERANCE.bits));
  checks.push(...check('risk', 'bits of log-loss saved on recent runs', risk, ({ high }) => high >= 0));
  const labelsOf = ({ data }: AgentModel): number => data.successes + data.failures;
  if (!drifting && hasFullRisk(incumbent)) {
    if (!hasFullRisk(candidate)) fail('risk', 'it has too few labels to give a risk, which the current model does');
    const what = "the current model's AUROC on recent labels; under 0.5 they look inverted";
    checks.push(...check('labels', what, recent.separation(old), ({ high }) => high >= 0.5));
  }
  const gains = [
    bits.low > MIN_GAIN && 'it is less surprised by recent runs',
    risk.low > MIN_GAIN && 'its risk is more accurate',
    useful && !theirs?.risk && 'it adds risk',
    useful && theirs?.provisional && hasFullRisk(candidate) && 'its risk is no longer provisional',
    useful && theirs?.provisional && labelsOf(candidate) >= MORE_LABELS * labelsOf(incumbent) && 'it has more labels',
    ours?.alarm && ours.alarm.budget !== theirs?.alarm?.budget && 'it has the budget that is asked for',
    JSON.stringify(ours?.signals) !== JSON.stringify(theirs?.signals) &&
      'it is calibrated on the signals of this release',
    (ours?.norms?.precedences.length ?? 0) > (theirs?.norms?.precedences.length ?? 0) &&
      'it knows more of what must come before a write',
    drifting && 'it knows what has changed',
  ].filter(Boolean);
  const detail = gains.join('; ') || 'it is no better on recent runs, within sampling error';
  return [...checks, { name: 'improvement', passed: gains.length > 0, detail }];
}

function regressions(protectedRuns: Comparison, older: AgentModel): Check[] {
  const { scores, good, budgeted, candidate } = protectedRuns;
  const old = protectedRuns.scoresOf(older);
  const name = `protected runs, against ${older.label}`;
  const rise = (key: 'bits' | 'alarm', runs: number[]): Estimate =>
    meanEstimate(runs.map((i) => scores[i]![key] - old[i]![key]));
  // A model without a learned alarm spends none of its budget, so the candidate may add that much.
  const budget = candidate.main?.alarm?.budget ?? 0;
  return [
    ...check(name, 'more bits a step on good runs', rise('bits', good), ({ low }) => low <= TOLERANCE.bits),
    ...check(name, 'more alarms on good runs', rise('alarm', budgeted), ({ low }) => low <= budget),
    ...check(name, 'AUROC gained', protectedRuns.separation(scores, old), ({ high }) => high >= -TOLERANCE.auroc),
  ];
}

export interface GateInput {
  /** Neither kind of run was trained on. */
  recent: readonly Episode[];
  protected: readonly Episode[];
  /** The current model first, then older ones: small steps must not add up to a fall. */
  predecessors: readonly AgentModel[];
  drifting: boolean;
}

/** The admission test. Every check allows for sampling error, and a candidate must pass them all. */
export function gate(candidate: AgentModel, input: GateInput, config: Config): Check[] {
  const recent = new Comparison(candidate, input.recent, config);
  const protectedRuns = new Comparison(candidate, input.protected, config);
  return [
    ...recent.budget('budget'),
    ...protectedRuns.budget('budget on protected runs'),
    ...(input.protected.length
      ? input.predecessors.flatMap((predecessor) => regressions(protectedRuns, predecessor))
      : []),
    ...improvement(recent, input.predecessors[0], input.drifting),
  ];
}
