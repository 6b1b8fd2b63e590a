import { mean, sum } from '../learners/data.js';
import { auroc, conformalThreshold, type Estimate } from '../learners/statistics.js';
import { bootstrap } from './bootstrap.js';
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
}

/** A run is rejected when fewer than this share of its steps fit the machine. */
const REJECTED_BELOW = 0.9;
const FIXED_STEPS = [5, 10, 20];
const METHODS: (keyof Scores)[] = ['model', 'length', 'paper_rule', 'paper_classifier', 'tracer'];

const mapValues = <From, To>(record: Record<string, From>, convert: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));

const ratio = <Item extends { group: string }>(
  items: Item[],
  part: (item: Item) => number,
  whole: (item: Item) => number = () => 1,
): Figure => bootstrap(items, (some) => sum(some.map(part)) / sum(some.map(whole)));

function machineFigures(trials: Trial[]): Record<string, Figure> {
  const perStep = (name: keyof MachineTotals): Figure =>
    ratio(
      trials,
      ({ machine }) => machine[name],
      ({ steps }) => steps,
    );
  const perSet = (name: keyof MachineTotals): Figure =>
    ratio(
      trials,
      ({ machine }) => machine[name],
      ({ machine }) => machine.sets,
    );
  const rejected = (kind: keyof Trial['fitness']): Figure =>
    ratio(trials, ({ fitness }) => Number(fitness[kind] < REJECTED_BELOW));
  return {
    fitness: ratio(trials, ({ fitness }) => fitness.real),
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
  const at = ({ moments }: Trial, step: number): Scores | undefined =>
    moments.findLast((moment) => moment.step === step);
  const points: Record<string, (trial: Trial) => Scores | undefined> = {
    end: ({ end }) => end,
    at_25_percent: (trial) => at(trial, Math.ceil(trial.steps / 4)),
    at_50_percent: (trial) => at(trial, Math.ceil(trial.steps / 2)),
    ...Object.fromEntries(FIXED_STEPS.map((step) => [`at_step_${step}`, (trial: Trial) => at(trial, step)])),
  };
  const figure = (pick: (trial: Trial) => number | undefined): Figure => {
    const scored = labelled.map((trial) => ({
      group: trial.group,
      failed: trial.outcome === 'failure',
      score: pick(trial),
    }));
    return bootstrap(
      scored.filter(({ score }) => score !== undefined),
      (some) =>
        auroc(
          some.map(({ score }) => score!),
          some.map(({ failed }) => failed),
        ),
    );
  };
  return mapValues(points, (point) =>
    Object.fromEntries(METHODS.map((method) => [method, figure((trial) => point(trial)?.[method])])),
  );
}

/** Expected calibration error over ten equal bins. */
function calibrationError(labelled: Trial[], readings: (trial: Trial) => Scores[]): Figure {
  const runs = labelled.map((trial) => {
    const risks = readings(trial).flatMap(({ model }) => model ?? []);
    const excess = new Float64Array(10);
    for (const risk of risks) excess[Math.min(9, Math.floor(10 * risk))]! += risk - Number(trial.outcome === 'failure');
    return { group: trial.group, excess, count: risks.length };
  });
  return bootstrap(runs, (some) => {
    const bins = Array.from({ length: 10 }, (_, bin) => Math.abs(sum(some.map(({ excess }) => excess[bin]!))));
    return sum(bins) / sum(some.map(({ count }) => count));
  });
}

/** The index of the moment at which a method stops each run; -1 if it does not. Empty if the method cannot be tried. */
type Stops = number[];

/** A baseline's threshold for each fold comes from the other folds, at the same budget. */
function stopsAtBudget(trials: Trial[], method: keyof Scores, budget: number): Stops {
  const good = trials.filter(({ outcome }) => outcome === 'success');
  const reference = (good.length ? good : trials).filter(({ end }) => end[method] !== undefined);
  const peak = ({ moments }: Trial): number =>
    moments.reduce((most, moment) => Math.max(most, moment[method] ?? most), -Number.MAX_VALUE);
  const thresholds = new Map(
    [...new Set(trials.map(({ fold }) => fold))].map((fold) => [
      fold,
      conformalThreshold(reference.filter((trial) => trial.fold !== fold).map(peak), budget),
    ]),
  );
  if (![...thresholds.values()].some(Number.isFinite)) return [];
  return trials.map(({ moments, fold }) =>
    moments.findIndex((moment) => (moment[method] ?? Number.NaN) > thresholds.get(fold)!),
  );
}

function stopFigures(trials: Trial[], stops: Stops): Record<string, Figure> {
  const runs = stops.map((stop, i) => {
    const { group, outcome, steps, moments } = trials[i]!;
    const tokens = moments.reduce((most, moment) => Math.max(most, moment.tokens), 0);
    const at = moments[stop];
    return {
      group,
      outcome,
      steps,
      tokens,
      flagged: Number(stop >= 0),
      stepsLeft: at ? steps - at.step : 0,
      tokensLeft: at ? tokens - at.tokens : 0,
    };
  });
  const failed = runs.filter(({ outcome }) => outcome === 'failure');
  return {
    failures_caught: ratio(failed, (run) => run.flagged),
    good_runs_flagged: ratio(
      runs.filter(({ outcome }) => outcome === 'success'),
      (run) => run.flagged,
    ),
    runs_flagged: ratio(runs, (run) => run.flagged),
    steps_saved: ratio(
      failed,
      (run) => run.stepsLeft,
      (run) => run.steps,
    ),
    tokens_saved: ratio(
      failed,
      (run) => run.tokensLeft,
      (run) => run.tokens,
    ),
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
  const gains = stops.step_cap.map((stop, i) => ({
    ...trials[i]!,
    gain: Number(stops.model[i]! >= 0) - Number(stop >= 0),
  }));
  return {
    alarm: mapValues(stops, (each) => stopFigures(trials, each)),
    gain_over_cap: ratio(
      gains.filter(({ outcome }) => outcome === 'failure'),
      ({ gain }) => gain,
    ),
  };
}

export function figuresOf({ trials, models }: Validation, budget: number): Figures {
  const labelled = trials.filter(({ outcome }) => outcome);
  return {
    states: Math.max(...models.map(({ automaton }) => automaton.size)),
    context_depth: mean(models.map(({ automaton }) => automaton.depth)),
    machine: machineFigures(trials),
    auroc: aurocFigures(labelled),
    calibration_error: {
      end: calibrationError(labelled, ({ end }) => [end]),
      steps: calibrationError(labelled, ({ moments }) => moments),
    },
    ...alarmFigures(trials, budget),
  };
}
