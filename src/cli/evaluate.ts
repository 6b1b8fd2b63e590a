import { configFor } from '../config/agents.js';
import { InputError } from '../config/input-error.js';
import { identityName } from '../model/models.js';
import { crossValidate, type Split, unitsOf } from '../training/evaluate/cross-validate.js';
import { learningCurve } from '../training/evaluate/curve.js';
import { figuresOf } from '../training/evaluate/figures.js';
import { setFigures } from '../training/evaluate/sets.js';
import { conclusion, renderFigures } from '../training/evaluate/text.js';
import { FOLDS } from '../training/folds.js';
import type { Group } from '../training/groups.js';
import { configOf, type Options } from './options.js';
import { counted, printAnswer, status, warn } from './terminal.js';
import { readGroups } from './training-input.js';

type EvaluateOptions = Options & { json?: boolean; byTime?: boolean };

export async function evaluate(paths: string[], options: EvaluateOptions): Promise<void> {
  const config = configOf(options);
  const { group_by: groupBy } = config.learn;
  const split: Split = options.byTime ? 'time' : groupBy ? 'group' : 'run';
  const large = ({ identity, episodes }: Group): boolean => {
    const units = unitsOf(episodes, split);
    if (units < FOLDS)
      warn(`${identityName(identity)} has only ${counted(units, split === 'group' ? 'group' : 'run')}`);
    return units >= FOLDS;
  };
  const groups = (await readGroups(paths, options.labels, config)).filter(large);
  if (groups.length === 0) throw new InputError(`cross-validation needs at least ${FOLDS} runs or groups of one agent`);

  const agents = groups.map((group) => {
    const name = identityName(group.identity);
    const own = configFor(config, group.identity);
    const budget = own.alarm.false_alarms;
    const validation = crossValidate(group, split, own, (fold) => status(`${name}: fold ${fold + 1} of ${FOLDS}`));
    const figures = figuresOf(validation, budget);
    const summary = { runs: group.episodes.length, false_alarms: budget, conclusion: conclusion(figures, budget) };
    status(`${name}: with fewer labels`);
    const further = { next_set: setFigures(validation, own), learning_curve: learningCurve(validation, own) };
    return { name, ...group.identity, ...summary, ...figures, ...further };
  });
  status('');

  const header = { format: 'agent-fsm-evaluation', version: 1, split, group_by: groupBy, folds: FOLDS };
  const notes = [
    `${FOLDS} folds by ${split === 'group' ? groupBy : split}; 95% intervals in brackets. Savings are shares of the failed runs' steps and tokens.`,
    "The paper's rule keeps to no budget.",
  ];
  if (split === 'run')
    notes.push('If tasks repeat, these figures flatter the model: hold out whole tasks with --group-by.');
  const sections = agents.map(
    (agent) =>
      `${agent.name}, ${counted(agent.runs, 'run')}\n${agent.conclusion}\n\n${renderFigures(agent, agent.false_alarms)}\n`,
  );
  await printAnswer({ ...header, agents }, options, () => [...sections, ...notes]);
}
