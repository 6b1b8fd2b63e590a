import { LARGEST_SET } from '../../automaton/abstention.js';
import { Automaton } from '../../automaton/automaton.js';
import { Walk, walkThrough } from '../../automaton/walk.js';
import type { Outcome } from '../../config/outcome.js';
import type { Config } from '../../config/schema.js';
import { suspects } from '../../engine/score/score.js';
import { sum } from '../../ml/data.js';
import { seeded, shuffled } from '../../ml/random.js';
import type { AgentModel } from '../../model/models.js';
import { rawScore } from '../../risk/classifier.js';
import { featureReader, featureTable } from '../../risk/features.js';
import { paperMonitor } from '../../risk/monitor.js';
import { cycleRate } from '../../signals/path.js';
import { tokensSpent } from '../../signals/sizes.js';
import type { SignalState } from '../../signals/state.js';
import { trajectoryRisk } from '../../signals/tracer.js';
import { cursorOver, type Episode, hasFailed } from '../episodes.js';
import { countEpisodes } from '../machine.js';
import { replayScored } from '../replay.js';
import { fitPaper } from '../risk/classifiers.js';
import { Rows } from '../risk/rows.js';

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
  readings: (Scores & { step: number; tokens: number })[];
  end: Scores;
  findings: string[];
  /** Nothing, if the model had too few labels to tell. */
  suspect: boolean | undefined;
  /** The index of the reading at which the model's alarm, and the paper's monitor, first fired. */
  fired: { model?: number; paper_rule?: number };
}

/** A model, and the runs that it was trained on. */
type Trained = { model: AgentModel; training: readonly Episode[] };

/** The paper's classifier as the paper uses it: trained on finished runs. */
function paperClassifier({ model, training }: Trained, config: Config): (state: SignalState) => number | undefined {
  const { withContent } = model.data;
  const predictor = model.main;
  if (!predictor?.risk) return () => undefined;
  const labelled = training.filter(({ run, content }) => run.outcome && (content || !withContent));
  if (new Set(labelled.map(({ run }) => run.outcome)).size < 2) return () => undefined;
  const names = [...featureTable(predictor.states, 'paper').keys()];
  const read = featureReader(names, predictor.states);
  const rows = new Rows(names.length, labelled.length);
  for (const [i, episode] of labelled.entries()) rows.add(i, read(cursorOver(episode, config, model).total()));
  const failed = labelled.map(hasFailed);
  const classifier = fitPaper(rows.examples([...names.keys()], failed));
  return (state) =>
    state.context.baseline === model.baselineFor(true) ? rawScore(classifier, read(state)) : undefined;
}

function machineTotals({ model, training }: Trained, config: Config): (symbols: string[]) => MachineTotals {
  const { automaton, data } = model;
  const firstOrder = new Automaton(countEpisodes(training, 1, config));
  const counts = new Array<number>(automaton.size).fill(config.learn.smoothing);
  for (const { symbols } of training) for (const symbol of symbols) counts[automaton.indexOf(symbol)]!++;
  const all = sum(counts);
  return (symbols) => {
    const totals = { unigramBits: 0, hits: 0, unigramHits: 0, sets: 0, covered: 0, setSize: 0, abstained: 0 };
    const walk = new Walk(automaton);
    for (const symbol of symbols) {
      totals.unigramBits -= Math.log2(counts[automaton.indexOf(symbol)]! / all);
      totals.unigramHits += Number(automaton.indexOf(symbol) === 0);
      totals.hits += Number(walk.likeliest === symbol);
      if (walk.steps > 0 && data.setBits !== undefined) {
        const set = walk.context.likely(data.setBits).symbols;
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
export function trialRunner(trained: Trained, fold: number, config: Config): (episode: Episode) => Trial {
  const { model } = trained;
  const { automaton } = model;
  const paper = paperClassifier(trained, config);
  const totalsOf = machineTotals(trained, config);
  const random = seeded(fold);
  const anySymbol = (): string => automaton.symbols[Math.floor(random() * automaton.symbols.length)]!;
  const scoresOf = (state: SignalState, risk: number | undefined): Scores => ({
    model: risk,
    length: state.count,
    paper_rule: cycleRate(state),
    paper_classifier: paper(state),
    tracer: trajectoryRisk(state),
  });

  return (episode) => {
    const { run, symbols } = episode;
    const readings: Trial['readings'] = [];
    const fired: Trial['fired'] = {};
    const { cursor, last } = replayScored(episode, model, config, ({ alarm_raised, risk }, state) => {
      if (alarm_raised) fired.model = readings.length;
      if (paperMonitor(state, model.data.meanSteps)) fired.paper_rule ??= readings.length;
      readings.push(Object.assign(scoresOf(state, risk), { step: state.count, tokens: tokensSpent(state) }));
    });
    // Some findings are reported only as the run ends.
    if (last.alarm_raised) fired.model = readings.length - 1;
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
      readings,
      end: scoresOf(cursor.total(), last['run.risk']),
      findings: last['run.findings']?.split(',') ?? [],
      suspect: suspects([cursor]),
      fired,
    };
  };
}
