import { Automaton } from '../automaton/automaton.js';
import { commonest } from '../automaton/counts.js';
import type { Config } from '../config/schema.js';
import { sum } from '../learners/data.js';
import { conformalThreshold, scoresNeeded } from '../learners/statistics.js';
import { type AlarmData, type PredictorData, placesOf } from '../risk/predictor.js';
import { peaksOf, Rarity, type RarityTables, symptomsOf } from '../risk/symptoms.js';
import { PUBLISHED_WEIGHTS } from '../risk/tracer.js';
import { type Peak, setAlarm } from './budget.js';
import type { Episode } from './episodes.js';
import { forEachFold, trainingFolds } from './folds.js';
import { countEpisodes } from './machine.js';
import { replay } from './replay.js';
import { type HeldOut, learnRisk } from './risk.js';
import { tuneTracer } from './tune-tracer.js';

/** The commonest symbols have features of their own. */
const MAX_STATES = 40;

function tabulate(names: string[], peaks: readonly number[][]): RarityTables {
  return Object.fromEntries(
    names.map((name, i) => {
      const runs = new Map<number, number>();
      for (const peak of peaks) runs.set(peak[i]!, (runs.get(peak[i]!) ?? 0) + 1);
      return [name, [...runs].sort(([a], [b]) => b - a)];
    }),
  );
}

/** Builds as much as the runs allow: symptoms always, an alarm with enough runs, and risk with enough of both labels. */
export function learnPredictor(episodes: readonly Episode[], config: Config): PredictorData {
  const budget = config.alarm.false_alarms;
  const labelled = episodes.filter(({ run }) => run.outcome);
  const good = labelled.filter(({ run }) => run.outcome === 'success');
  const hasRisk = Math.min(good.length, labelled.length - good.length) >= config.learn.min_labels;
  const of = hasRisk || good.length >= Math.max(1, scoresNeeded(budget)) ? 'good' : 'all';
  const isReference = ({ run }: Episode): boolean => of === 'all' || run.outcome === 'success';
  const reference = episodes.filter(isReference);
  const states = commonest(
    episodes.map(({ symbols }) => symbols),
    MAX_STATES,
  );
  const tracer = hasRisk ? tuneTracer(labelled, config) : PUBLISHED_WEIGHTS;

  const folds = trainingFolds(episodes);
  const yardsticks = forEachFold(
    reference,
    folds.filter((_, i) => isReference(episodes[i]!)),
    (others) => ({
      states: placesOf(states),
      reference: new Automaton(countEpisodes(others, 1, config)),
      tracer,
    }),
  );
  const heldOut = episodes
    .map((episode, i): HeldOut => ({ episode, fold: folds[i]!, yardstick: yardsticks[folds[i]!]! }))
    .filter(({ episode }) => !hasRisk || episode.run.outcome);

  const symptoms = symptomsOf(states);
  const runs = heldOut.map(({ episode, yardstick }) => {
    let loopRepeats = 0;
    const total = replay(episode, { yardstickFor: () => yardstick }, config, ({ loop }) => {
      loopRepeats = Math.max(loopRepeats, loop?.repeats ?? 0);
    }).total();
    return {
      loopRepeats,
      outcome: episode.run.outcome,
      reference: isReference(episode),
      steps: total.steps,
      peaks: peaksOf(symptoms, total),
    };
  });
  const tables = tabulate(
    symptoms.map(([name]) => name),
    runs.filter((run) => run.reference).map(({ peaks }) => peaks),
  );
  const alarmBy = (by: AlarmData['by'], scores: number[], share = budget): AlarmData | undefined =>
    setAlarm(
      by,
      runs.map((run, i): Peak => ({ ...run, score: scores[i]! })),
      share,
      config.loops.repeats,
    );
  const rarity = new Rarity(tables, reference.length, states);
  const unsurprised = conformalThreshold(
    runs.filter((run) => run.reference).map(({ peaks }) => rarity.scorePeaks(peaks, true, false)),
    budget,
  );
  const base = {
    driftThreshold: Number.isFinite(unsurprised) ? unsurprised : undefined,
    states,
    tracer,
    reference: { of, runs: reference.length, automaton: countEpisodes(reference, 1, config), rarity: tables },
  } as const;

  if (!hasRisk) {
    return {
      ...base,
      alarm: alarmBy(
        'rarity',
        runs.map((run) => rarity.scorePeaks(run.peaks, run.reference, true)),
      ),
    };
  }
  const { risk, peaks } = learnRisk(heldOut, states, config);
  const lengths = runs.map(({ steps }) => steps);
  // One threshold rests on a handful of good runs, so the two are compared at several.
  const merit = (scores: number[]): number =>
    sum([0.5, 1, 1.5, 2].map((times) => alarmBy('risk', scores, Math.min(1, times * budget))?.caught ?? 0));
  return { ...base, risk, alarm: merit(peaks) > merit(lengths) ? alarmBy('risk', peaks) : alarmBy('steps', lengths) };
}
