import { Automaton } from '../automaton/automaton.js';
import { commonest } from '../automaton/counts.js';
import type { Config } from '../config/schema.js';
import { frequencies } from '../ml/collections.js';
import { sum } from '../ml/data.js';
import { conformalThreshold, scoresNeeded } from '../ml/statistics.js';
import { type AlarmData, type Judgement, type PredictorData, placesOf } from '../risk/predictor.js';
import { peaksOf, Rarity, type RarityTables, type Symptoms, symptomsOf } from '../risk/rarity.js';
import { PUBLISHED_WEIGHTS } from '../signals/baseline.js';
import { DETECTORS, REPEATING } from '../signals/detect.js';
import { ALL_SIGNALS } from '../signals/fold.js';
import type { Norms } from '../signals/norms.js';
import { learnNorms } from '../signals/profile.js';
import {
  budgetOverTasks,
  findingsIn,
  habitsOf,
  judgeFinished,
  markedByDefault,
  markedByLabels,
  ONLY_MARK,
  type Peak,
  ratesOf,
  setAlarm,
} from './budget.js';
import { learnClaims } from './claims.js';
import { cursorOver, type Episode, hasFailed } from './episodes.js';
import { forEachFold, tasksOf, trainingFolds } from './folds.js';
import { riskKindFor } from './label-needs.js';
import { countEpisodes } from './machine.js';
import { type HeldOut, type HeldOutRisks, learnRisk } from './risk/learn.js';
import { tuneTracer } from './risk/tune-tracer.js';

/** The commonest symbols have features of their own. */
const MAX_STATES = 40;

const MOST_RATES = 200;

function tabulate(symptoms: Symptoms, peaks: readonly number[][]): RarityTables {
  const table = (i: number): [number, number][] => [...frequencies(peaks.map((peak) => peak[i]!))];
  return Object.fromEntries(symptoms.map(([name], i) => [name, table(i).sort(([a], [b]) => b - a)]));
}

/** Builds as much as the runs allow: symptoms always, an alarm with enough runs, and risk with enough of both labels. */
export function learnPredictor(episodes: readonly Episode[], config: Config, provisional = false): PredictorData {
  const budget = config.alarm.false_alarms;
  const labelled = episodes.filter(({ run }) => run.outcome);
  const good = labelled.filter(({ run }) => run.outcome === 'success');
  const kind = riskKindFor(episodes, config, provisional);
  const hasRisk = kind === 'full';
  const of = hasRisk || good.length >= Math.max(1, scoresNeeded(budget)) ? 'good' : 'all';
  const folds = trainingFolds(episodes);
  const isNormal = ({ run }: Episode): boolean => of === 'all' || run.outcome === 'success';
  const normal = episodes.filter(isNormal);
  const normsOf = (some: Episode[]): Norms => learnNorms(some.map(({ profile }) => profile));
  const claims = learnClaims(episodes, folds, config);
  const normalFolds = folds.filter((_, i) => isNormal(episodes[i]!));
  const foldNorms = forEachFold(normal, normalFolds, normsOf).map(
    (norms, fold): Norms => ({ ...norms, claims: claims?.byFold[fold] }),
  );
  const shown = new Map(episodes.map((episode, i) => [episode, findingsIn(episode, foldNorms[folds[i]!]!, config)]));
  const foundInNormal = normal.map((episode) => shown.get(episode)!);
  const habits = of === 'all' ? habitsOf(foundInNormal) : [];
  // Without labels, runs with no finding stand in for good runs. What only marks is common in good runs too.
  const clean = normal.filter(
    (episode) =>
      of === 'good' ||
      [...shown.get(episode)!].every(([key, { name }]) => habits.includes(key) || ONLY_MARK.includes(name)),
  );
  const reference = clean.length > 0 ? clean : normal;
  const references = new Set(reference);
  const isReference = (episode: Episode): boolean => references.has(episode);
  const paths = episodes.map(({ symbols }) => symbols);
  const states = commonest(paths, MAX_STATES);
  const tracer = hasRisk ? tuneTracer(labelled, config) : PUBLISHED_WEIGHTS;

  const referenceFolds = folds.filter((_, i) => isReference(episodes[i]!));
  const baselines = forEachFold(reference, referenceFolds, (others) => ({
    states: placesOf(states),
    reference: new Automaton(countEpisodes(others, 1, config)),
    tracer,
  }));
  const heldOut = episodes
    .map((episode, i): HeldOut => ({ episode, fold: folds[i]!, baseline: baselines[folds[i]!]! }))
    .filter(({ episode }) => !hasRisk || episode.run.outcome);

  const symptoms = symptomsOf(ALL_SIGNALS, states);
  const runs = heldOut.map(({ episode, baseline }) => {
    const total = cursorOver(episode, config, { baselineFor: () => baseline }).total();
    return {
      shown: shown.get(episode)!,
      outcome: episode.run.outcome,
      reference: isReference(episode),
      steps: total.count,
      peaks: peaksOf(symptoms, total),
    };
  });
  const referencePeaks = runs.filter((run) => run.reference).map(({ peaks }) => peaks);
  const tables = tabulate(symptoms, referencePeaks);
  const tasks = tasksOf(episodes).filter((_, i) => isReference(episodes[i]!));
  // Findings are seen in some good runs too, so without labels the score leaves half of the budget to them.
  const share = of === 'all' ? budget / 2 : budgetOverTasks(budget, tasks);
  const peaksWith = (scores: number[]): Peak[] => runs.map((run, i) => ({ ...run, score: scores[i]! }));
  /** The alarm on a score, and which findings share its budget. */
  const alarmOn = (by: AlarmData['by'], scores: number[]): Pick<PredictorData, 'alarm' | 'findings'> => {
    const peaks = peaksWith(scores);
    const alarmWith = (marked: string[]): AlarmData | undefined =>
      setAlarm(by, peaks, share, marked, config) ?? setAlarm(by, peaks, budget, marked, config);
    const labelled = of === 'good' && runs.filter((run) => run.reference).length >= scoresNeeded(budget);
    const marked = labelled ? markedByLabels(peaks, alarmWith, config) : [...markedByDefault(config), ...habits];
    const alarm = alarmWith(marked);
    const rates = Object.fromEntries(ratesOf(foundInNormal).slice(0, MOST_RATES));
    return { alarm: alarm && { ...alarm, budget }, findings: { marked, runs: normal.length, rates } };
  };
  const rarity = new Rarity(tables, reference.length, symptoms);
  const withoutSurprise = referencePeaks.map((peaks) => rarity.scorePeaks(peaks, true, false));
  const unsurprised = conformalThreshold(withoutSurprise, budget);
  const base = {
    driftThreshold: Number.isFinite(unsurprised) ? unsurprised : undefined,
    states,
    tracer,
    norms: { ...normsOf(normal), claims: claims?.served },
    signals: Object.fromEntries(ALL_SIGNALS.map(({ name, revision }) => [name, revision])),
    reference: { of, runs: reference.length, automaton: countEpisodes(reference, 1, config), rarity: tables },
  } as const;

  const rarities = (): number[] => runs.map((run) => rarity.scorePeaks(run.peaks, run.reference, true));
  if (!kind) return { ...base, ...alarmOn('rarity', rarities()) };
  const known = heldOut.filter(({ episode }) => episode.run.outcome);
  const failed = known.map(({ episode }) => hasFailed(episode));
  const { risk, words, ...plain } = learnRisk(known, states, config, !hasRisk);
  const atEnd = ({ finals }: HeldOutRisks): Judgement => judgeFinished(finals, failed, config);
  if (!hasRisk) return { ...base, risk, provisional: true, ...alarmOn('rarity', rarities()), ...atEnd(plain) };

  const lengths = runs.map(({ steps }) => steps);
  const others = DETECTORS.map(({ name }) => name).filter((name) => !REPEATING.includes(name));
  // One threshold rests on a handful of good runs, so the two are compared at several.
  const quality = (scores: number[]): number =>
    sum(
      [0.5, 1, 1.5, 2].map(
        (times) => setAlarm('risk', peaksWith(scores), Math.min(1, times * budget), others, config)?.caught ?? 0,
      ),
    );
  const judgementOf = (risks: HeldOutRisks): Judgement => ({
    ...(quality(risks.peaks) > quality(lengths) ? alarmOn('risk', risks.peaks) : alarmOn('steps', lengths)),
    ...atEnd(risks),
  });
  return { ...base, risk, ...judgementOf(plain), words: words && { ...words.model, ...judgementOf(words) } };
}
