import { configFor, type Identity } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import { changesBetween } from '../../model/diff.js';
import { AgentModel, identityName, type Models } from '../../model/models.js';
import { countOutcomes, type Episode, type OutcomeCounts } from '../../training/episodes.js';
import { crossValidate, unitsOf } from '../../training/evaluate/cross-validate.js';
import { type AlarmFigures, alarmFigures } from '../../training/evaluate/figures.js';
import { FOLDS, tasksOf } from '../../training/folds.js';
import type { Group } from '../../training/groups.js';
import { countEpisodes } from '../../training/machine.js';
import { unmetNeeds } from '../../training/readiness.js';
import { trainAgent } from '../../training/train.js';
import { calibration, catches, type Evidence, fitnessCurve, influences } from './evidence.js';
import { type Machine, machineOf, STATES_DRAWN } from './machine.js';
import { Riskiest } from './runs.js';

/** Tasks repeat if this share of runs open just as another does. */
const REPEATING = 0.2;
/** With fewer runs that a model has not seen, cross-validation says more. */
const MIN_UNSEEN = 100;

export interface Subject {
  models: Models | undefined;
  /** The version to compare them with. */
  earlier: Models | undefined;
  /** When the models were made, if that is known. Runs that came later cannot have been learned from. */
  madeAt?: number | undefined;
}

/** All that the report says of one agent. */
export interface Study extends Evidence {
  identity: Identity;
  name: string;
  /** What its runs are followed with, where no fold's model is. */
  model: AgentModel;
  given: boolean;
  budget: number;
  /** How the figures were come by: by five folds, by the given model, or not at all. */
  basis: 'folds' | 'given' | 'newer' | 'none';
  /** Runs of one task seem to have been on both sides of a fold. */
  repeats: boolean;
  all: OutcomeCounts;
  /** The runs that the figures are of. */
  tried: OutcomeCounts;
  figures: AlarmFigures | undefined;
  /** What its model cannot do yet, and what that needs. */
  needs: string[];
  machine: Machine;
  riskiest: Riskiest;
  changes: { from: string; lines: string[] } | undefined;
}

/** The runs to try a given model on. With none, we cross-validate: a model flatters itself on runs that it has learned. */
function unseenBy({ data }: AgentModel, episodes: Episode[], madeAt: number | undefined): Episode[] {
  const steps = episodes.reduce((sum, { symbols }) => sum + symbols.length, 0);
  if (data.runs === episodes.length && Math.abs(data.meanSteps * data.runs - steps) < 0.5) return [];
  if (madeAt === undefined) return episodes;
  const newer = episodes.filter(({ run }) => run.at > madeAt);
  const labelled = (some: Episode[]): number => some.filter(({ run }) => run.outcome).length;
  return (labelled(episodes) > 0 ? labelled(newer) : newer.length) >= MIN_UNSEEN ? newer : [];
}

export function studyAgent(
  group: Group,
  { models, earlier, madeAt }: Subject,
  settings: Config,
  onFold?: (fold: number) => void,
): Study {
  const { identity, episodes } = group;
  const config = configFor(settings, identity);
  const given = models?.find(identity);
  const unseen = given ? unseenBy(given, episodes, madeAt) : [];
  const split = config.learn.group_by ? 'group' : 'run';
  const unseenBasis = madeAt === undefined ? 'given' : 'newer';
  const basis = unseen.length > 0 ? unseenBasis : unitsOf(episodes, split) >= FOLDS ? 'folds' : 'none';
  const budget = given?.main?.alarm?.budget ?? config.alarm.false_alarms;
  const own = { ...config, alarm: { ...config.alarm, false_alarms: budget } };
  const tried = basis === 'folds' ? group : { identity, episodes: unseen };
  const { trials, models: byFold } = crossValidate(tried, split, own, onFold, basis === 'folds' ? undefined : given);
  // A fold's model has four fifths of the labels, so only a model of all runs can say what is still missing.
  const complete =
    byFold[0]?.main?.alarm && byFold[0].main.suspect && !byFold[0].main.provisional ? byFold[0] : undefined;
  const masked = episodes.some(({ content }) => !content);
  const model = given ?? complete ?? new AgentModel(trainAgent(group, own, masked), 'report');

  const riskiest = new Riskiest(config);
  // Each run is shown as the model behind the figures followed it.
  const heldOut = new Map(trials.map(({ episode, fold }) => [episode, byFold[fold]!]));
  for (const episode of episodes) riskiest.offer(episode, heldOut.get(episode) ?? model);
  const before = earlier?.find(identity);
  return {
    identity,
    name: identityName(identity),
    model,
    given: Boolean(given),
    budget,
    basis,
    repeats:
      basis === 'folds' && split === 'run' && new Set(tasksOf(episodes)).size < (1 - REPEATING) * episodes.length,
    all: countOutcomes(episodes),
    tried: countOutcomes(trials.map(({ episode }) => episode)),
    figures: trials.length > 0 ? alarmFigures(trials, budget) : undefined,
    needs: unmetNeeds(model, own),
    machine: machineOf(given?.data.automaton ?? countEpisodes(episodes, 1, config), episodes, STATES_DRAWN),
    riskiest,
    catches: catches(trials),
    calibration: calibration(trials),
    influences: influences(model, episodes, config),
    fits: fitnessCurve(episodes, config),
    changes: earlier &&
      given && { from: earlier.version, lines: before ? changesBetween(before, given) : ['the model is new'] },
  };
}
