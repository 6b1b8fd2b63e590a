import { Automaton } from '../automaton/automaton.js';
import { Walk, walkThrough } from '../automaton/walk.js';
import type { Outcome } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import { judgeStep, LARGEST_SET } from '../engine/verdicts.js';
import { fitPaper } from '../learn/classifiers.js';
import { cursorOver, type Episode } from '../learn/episodes.js';
import { countEpisodes } from '../learn/machine.js';
import { finalVerdict, replay } from '../learn/replay.js';
import { Rows } from '../learn/rows.js';
import { seeded, shuffled } from '../learners/random.js';
import type { AgentModel } from '../model/models.js';
import { rawScore } from '../risk/classifier.js';
import { featureReader, featureTable } from '../risk/features.js';
import { paperMonitor } from '../risk/monitor.js';
import type { Tally } from '../risk/tally.js';

/** What each method makes of a run at one moment. The paper's rule scores by cycle rate. */
export type Scores = Record<'model' | 'length' | 'paper_rule' | 'paper_classifier' | 'tracer', number | undefined>;

/** Sums over the steps of a run. */
export type MachineTotals = Record<
  'bits' | 'firstOrderBits' | 'unigramBits' | 'hits' | 'unigramHits' | 'sets' | 'covered' | 'setSize' | 'abstained',
  number
>;

/** One held-out run, as a model that had not seen it followed it. */
export interface Trial {
  episode: Episode;
  fold: number;
  /** Runs with the same one are not independent. */
  group: string;
  outcome: Outcome | undefined;
  steps: number;
  fitness: Record<'real' | 'random' | 'shuffled', number>;
  machine: MachineTotals;
  moments: (Scores & { step: number; tokens: number })[];
  end: Scores;
  /** The index of the moment at which the model's alarm, and the paper's monitor, first fired. */
  fired: { model?: number; paper_rule?: number };
}

/** The paper's classifier as the paper uses it: trained on finished runs. */
function paperClassifier(
  model: AgentModel,
  training: readonly Episode[],
  config: Config,
): (tally: Tally) => number | undefined {
  const { withContent } = model.data;
  const predictor = model.main;
  if (!predictor?.risk) return () => undefined;
  const labelled = training.filter(({ run, content }) => run.outcome && (content || !withContent));
  if (new Set(labelled.map(({ run }) => run.outcome)).size < 2) return () => undefined;
  const names = [...featureTable(predictor.states, 'paper').keys()];
  const read = featureReader(names, predictor.states);
  const rows = new Rows(names.length, labelled.length);
  for (const [i, episode] of labelled.entries()) rows.add(i, read(cursorOver(episode, config, model).total()));
  const classifier = fitPaper(
    rows.examples(
      [...names.keys()],
      labelled.map(({ run }) => run.outcome === 'failure'),
      () => true,
    ),
  );
  return (tally) =>
    tally.profile?.yardstick === model.yardstickFor(true) ? rawScore(classifier, read(tally)) : undefined;
}

function machineTotals(
  model: AgentModel,
  training: readonly Episode[],
  config: Config,
): (symbols: string[]) => MachineTotals {
  const { automaton, data } = model;
  const firstOrder = new Automaton(countEpisodes(training, 1, config));
  const counts = new Array<number>(automaton.size).fill(config.learn.smoothing);
  for (const { symbols } of training) for (const symbol of symbols) counts[automaton.indexOf(symbol)]!++;
  const all = counts.reduce((sum, count) => sum + count);
  return (symbols) => {
    const totals = { unigramBits: 0, hits: 0, unigramHits: 0, sets: 0, covered: 0, setSize: 0, abstained: 0 };
    const walk = new Walk(automaton);
    for (const symbol of symbols) {
      totals.unigramBits -= Math.log2(counts[automaton.indexOf(symbol)]! / all);
      totals.unigramHits += Number(automaton.indexOf(symbol) === 0);
      totals.hits += Number(walk.likeliest === symbol);
      if (walk.steps > 0 && data.setBits !== undefined) {
        const set = walk.likely(data.setBits);
        totals.sets++;
        totals.covered += Number(set.includes(symbol));
        totals.setSize += set.length;
        totals.abstained += Number(set.length > LARGEST_SET);
      }
      walk.take(symbol);
    }
    return { ...totals, bits: walk.bits, firstOrderBits: walkThrough(firstOrder, symbols).bits };
  };
}

/** Returns how to try a model on an episode that it was not trained on. */
export function examiner(
  model: AgentModel,
  training: readonly Episode[],
  fold: number,
  config: Config,
): (episode: Episode) => Trial {
  const { automaton } = model;
  const paper = paperClassifier(model, training, config);
  const totalsOf = machineTotals(model, training, config);
  const random = seeded(fold);
  const anySymbol = (): string => automaton.symbols[Math.floor(random() * automaton.symbols.length)]!;
  const scoresOf = (tally: Tally, risk: number | undefined): Scores => ({
    model: risk,
    length: tally.steps,
    paper_rule: tally.cycleRate,
    paper_classifier: paper(tally),
    tracer: tally.trajectoryRisk,
  });

  return (episode) => {
    const { run, symbols } = episode;
    const moments: Trial['moments'] = [];
    const fired: Trial['fired'] = {};
    const cursor = replay(episode, model, config, (moment, cursor) => {
      const { tally } = moment;
      const { verdict, trigger } = judgeStep(cursor, moment, {});
      if (trigger) fired.model ??= moments.length;
      if (paperMonitor(tally, model.data.meanSteps, config.alarm)) fired.paper_rule ??= moments.length;
      const tokens = tally.habits.inputTokens + tally.habits.messageSize / 4;
      moments.push(Object.assign(scoresOf(tally, verdict.risk), { step: tally.steps, tokens }));
    });
    const risk = finalVerdict(episode, cursor)['run.risk'];
    const fitness = (path: string[]): number => walkThrough(automaton, path).fitness;
    return {
      episode,
      fold,
      group: run.group ?? run.key,
      outcome: run.outcome,
      steps: symbols.length,
      fitness: {
        real: fitness(symbols),
        random: fitness(symbols.map(anySymbol)),
        shuffled: fitness(shuffled(symbols, random)),
      },
      machine: totalsOf(symbols),
      moments,
      end: scoresOf(cursor.total(), risk),
      fired,
    };
  };
}
