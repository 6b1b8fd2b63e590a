import type { Outcome } from '../../config/outcome.js';
import { mean, sum } from '../../ml/data.js';
import { conformalThreshold, type Estimate, wilson } from '../../ml/statistics.js';
import { aurocOf, bootstrap } from './bootstrap.js';
import type { Validation } from './cross-validate.js';
import type { MachineTotals, Scores, Trial } from './trials.js';

export type Figure = Estimate | null;
type Table = Record<string, Record<string, Figure>>;

/** The figures for one agent. `evaluate --json` writes them as they are. */
export interface Figures {
  states: number;
  context_depth: number;
  machine: Record<string, Figure>;
  /** By moment, then by method. */
  auroc: Table;
  calibration_error: Record<'end' | 'steps', Figure>;
  /** By method, then by figure. */
  alarm: Table;
  /** The model's share of failures caught, less the cap's. */
  gain_over_cap: Figure;
  /** For each finding that occurs: the share of `all_runs`, `good_runs` and `failed_runs` that have it. */
  findings: Table;
  /** The shares of failed and of good runs that are `run.suspect`. */
  suspect: Record<'failures_caught' | 'good_runs_flagged', Figure>;
}

/** A run is rejected when fewer than this share of its steps fit the machine. */
const REJECTED_BELOW = 0.9;
const FIXED_STEPS = [5, 10, 20];
const METHODS: (keyof Scores)[] = ['model', 'length', 'paper_rule', 'paper_classifier', 'tracer'];

const mapValues = <From, To>(record: Record<string, From>, convert: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));

/** The sum of one field over that of another, or else over the number of items. */
export function ratio<Key extends string>(
  items: NoInfer<{ group: string } & Record<Key, number>>[],
  part: Key,
  whole?: Key,
): Figure {
  const total = (some: readonly Record<Key, number>[], key: Key): number => sum(some.map((item) => item[key]));
  return bootstrap(items, (some) => total(some, part) / (whole ? total(some, whole) : some.length));
}

const ofOutcome = <Run extends Pick<Trial, 'outcome'>>(runs: Run[], outcome: Outcome): Run[] =>
  runs.filter((run) => run.outcome === outcome);

/** The share of items that pass a test. If none or all do, resampling shows no doubt, so the interval is Wilson's. */
function shareOf<Item extends { group: string }>(items: Item[], test: (item: Item) => boolean): Figure {
  const flags = items.map((item) => ({ group: item.group, flag: Number(test(item)) }));
  const figure = ratio(flags, 'flag');
  if (!figure || (figure.value > 0 && figure.value < 1)) return figure;
  const groups = new Set(items.map(({ group }) => group)).size;
  const [low, high] = wilson(figure.value * groups, groups);
  return { ...figure, low, high };
}

function machineFigures(trials: Trial[]): Record<string, Figure> {
  const runs = trials.map(({ group, steps, machine, fitness }) => ({ group, steps, ...machine, ...fitness }));
  const perStep = (name: keyof MachineTotals): Figure => ratio(runs, name, 'steps');
  const perSet = (name: keyof MachineTotals): Figure => ratio(runs, name, 'sets');
  const rejected = (kind: keyof Trial['fitness']): Figure =>
    bootstrap(runs, (some) => mean(some.map((run) => Number(run[kind] < REJECTED_BELOW))));
  return {
    fitness: ratio(runs, 'real'),
    rejected_real: rejected('real'),
    rejected_random: rejected('random'),
    rejected_shuffled: rejected('shuffled'),
    bits: perStep('bits'),
    bits_first_order: perStep('firstOrderBits'),
    bits_unigram: perStep('unigramBits'),
    top1: perStep('hits'),
    top1_unigram: perStep('unigramHits'),
    set_coverage: perSet('covered'),
    set_size: perSet('setSize'),
    set_abstentions: perSet('abstained'),
  };
}

function aurocFigures(labelled: Trial[]): Table {
  const at = ({ readings }: Trial, step: number): Scores | undefined =>
    readings.findLast((reading) => reading.step === step);
  const points: Record<string, (trial: Trial) => Scores | undefined> = {
    end: ({ end }) => end,
    at_25_percent: (trial) => at(trial, Math.ceil(trial.steps / 4)),
    at_50_percent: (trial) => at(trial, Math.ceil(trial.steps / 2)),
    ...Object.fromEntries(FIXED_STEPS.map((step) => [`at_step_${step}`, (trial: Trial) => at(trial, step)])),
  };
  const figure = (pick: (trial: Trial) => number | undefined): Figure => {
    const scored = labelled.flatMap((trial) => {
      const score = pick(trial);
      return score === undefined ? [] : [{ group: trial.group, failed: trial.outcome === 'failure', score }];
    });
    return bootstrap(scored, (some) => aurocOf(some, ({ score }) => score));
  };
  return mapValues(points, (point) =>
    Object.fromEntries(METHODS.map((method) => [method, figure((trial) => point(trial)?.[method])])),
  );
}

/** In each of ten equal bins of risk: the failures that the risks foretell, less those that came. */
export function excessByBin(risks: readonly number[], failed: (index: number) => boolean): Float64Array {
  const excess = new Float64Array(10);
  for (const [i, risk] of risks.entries()) excess[Math.min(9, Math.floor(10 * risk))]! += risk - Number(failed(i));
  return excess;
}

/** Expected calibration error over ten equal bins. */
function calibrationError(labelled: Trial[], pick: (trial: Trial) => Scores[]): Figure {
  const runs = labelled.map((trial) => {
    const risks = pick(trial).flatMap(({ model }) => model ?? []);
    const excess = excessByBin(risks, () => trial.outcome === 'failure');
    return { group: trial.group, excess, count: risks.length };
  });
  return bootstrap(runs, (some) => {
    const bins = Array.from({ length: 10 }, (_, bin) => Math.abs(sum(some.map(({ excess }) => excess[bin]!))));
    return sum(bins) / sum(some.map(({ count }) => count));
  });
}

/** The index of the reading at which a method stops each run; -1 if it does not. Empty if the method cannot be tried. */
type Stops = number[];

/** A baseline's threshold for each fold comes from the other folds, at the same budget. */
function stopsAtBudget(trials: Trial[], method: keyof Scores, budget: number): Stops {
  const good = ofOutcome(trials, 'success');
  const reference = (good.length ? good : trials).filter(({ end }) => end[method] !== undefined);
  const peak = ({ readings }: Trial): number =>
    readings.reduce((most, reading) => Math.max(most, reading[method] ?? most), -Number.MAX_VALUE);
  const thresholdFor = (fold: number): number =>
    conformalThreshold(reference.filter((trial) => trial.fold !== fold).map(peak), budget);
  const thresholds = new Map([...new Set(trials.map(({ fold }) => fold))].map((fold) => [fold, thresholdFor(fold)]));
  if (![...thresholds.values()].some(Number.isFinite)) return [];
  return trials.map(({ readings, fold }) =>
    readings.findIndex((reading) => (reading[method] ?? Number.NaN) > thresholds.get(fold)!),
  );
}

function stopFigures(trials: Trial[], stops: Stops): Record<string, Figure> {
  const runs = stops.map((stop, i) => {
    const { group, outcome, steps, readings } = trials[i]!;
    const tokens = readings.reduce((most, reading) => Math.max(most, reading.tokens), 0);
    const at = readings[stop];
    const [stepsLeft, tokensLeft] = at ? [steps - at.step, tokens - at.tokens] : [0, 0];
    return { group, outcome, steps, tokens, flagged: stop >= 0, stepsLeft, tokensLeft };
  });
  const failed = ofOutcome(runs, 'failure');
  const flagged = (some: typeof runs): Figure => shareOf(some, (run) => run.flagged);
  return {
    failures_caught: flagged(failed),
    good_runs_flagged: flagged(ofOutcome(runs, 'success')),
    runs_flagged: flagged(runs),
    steps_saved: ratio(failed, 'stepsLeft', 'steps'),
    tokens_saved: ratio(failed, 'tokensLeft', 'tokens'),
  };
}

export type AlarmFigures = Pick<Figures, 'alarm' | 'gain_over_cap'>;

export function alarmFigures(trials: Trial[], budget: number): AlarmFigures {
  const stops = {
    model: trials.map(({ fired }) => fired.model ?? -1),
    step_cap: stopsAtBudget(trials, 'length', budget),
    paper_rule: trials.map(({ fired }) => fired.paper_rule ?? -1),
    paper_classifier: stopsAtBudget(trials, 'paper_classifier', budget),
    tracer: stopsAtBudget(trials, 'tracer', budget),
  };
  const gains = stops.step_cap
    .map((stop, i) => ({ ...trials[i]!, gain: Number(stops.model[i]! >= 0) - Number(stop >= 0) }))
    .filter(({ outcome }) => outcome === 'failure');
  return { alarm: mapValues(stops, (each) => stopFigures(trials, each)), gain_over_cap: ratio(gains, 'gain') };
}

function findingFigures(trials: Trial[]): Table {
  const names = [...new Set(trials.flatMap(({ findings }) => findings))].sort();
  const among = {
    all_runs: trials,
    good_runs: ofOutcome(trials, 'success'),
    failed_runs: ofOutcome(trials, 'failure'),
  };
  const ratesOf = (name: string) =>
    mapValues(among, (some) => shareOf(some, ({ findings }) => findings.includes(name)));
  return Object.fromEntries(names.map((name) => [name, ratesOf(name)]));
}

export function figuresOf({ trials, models }: Validation, budget: number): Figures {
  const labelled = trials.filter(({ outcome }) => outcome);
  const judged = trials.some(({ suspect }) => suspect !== undefined) ? labelled : [];
  const suspectAmong = (outcome: Outcome): Figure =>
    shareOf(ofOutcome(judged, outcome), ({ suspect }) => Boolean(suspect));
  return {
    states: Math.max(...models.map(({ automaton }) => automaton.size)),
    context_depth: mean(models.map(({ automaton }) => automaton.depth)),
    machine: machineFigures(trials),
    auroc: aurocFigures(labelled),
    calibration_error: {
      end: calibrationError(labelled, ({ end }) => [end]),
      steps: calibrationError(labelled, ({ readings }) => readings),
    },
    ...alarmFigures(trials, budget),
    findings: findingFigures(trials),
    suspect: { failures_caught: suspectAmong('failure'), good_runs_flagged: suspectAmong('success') },
  };
}
