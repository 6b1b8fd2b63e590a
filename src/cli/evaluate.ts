import { configFor } from '../config/agents.js';
import { InputError } from '../config/input-error.js';
import { crossValidate, type Split, unitsOf } from '../evaluate/cross-validate.js';
import { figuresOf } from '../evaluate/figures.js';
import { conclusion, renderFigures } from '../evaluate/text.js';
import { writeWhole } from '../files/write.js';
import { FOLDS } from '../learn/folds.js';
import type { Group } from '../learn/groups.js';
import { identityName } from '../model/models.js';
import { configOf, type Options } from './options.js';
import { counted, printable, status, warn } from './terminal.js';
import { readGroups } from './training-input.js';

export async function evaluate(
  paths: string[],
  options: Options & { json?: boolean; byTime?: boolean },
): Promise<void> {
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
    return {
      name,
      ...group.identity,
      runs: group.episodes.length,
      false_alarms: budget,
      conclusion: conclusion(figures, budget),
      ...figures,
    };
  });
  status('');

  const header = {
    format: 'agent-fsm-evaluation',
    version: 1,
    split,
    group_by: groupBy,
    folds: FOLDS,
  };
  const notes = [
    `${FOLDS} folds by ${split === 'group' ? groupBy : split}; 95% intervals in brackets. Savings are shares of the failed runs' steps and tokens.`,
    "The paper's rule keeps to no budget.",
    ...(split === 'run'
      ? ['If tasks repeat, these figures flatter the model: hold out whole tasks with --group-by.']
      : []),
  ];
  const sections = agents.map(
    (agent) =>
      `${agent.name}, ${counted(agent.runs, 'run')}\n${agent.conclusion}\n\n${renderFigures(agent, agent.false_alarms)}`,
  );
  const text = options.json
    ? JSON.stringify({ ...header, agents }, null, 2)
    : printable([...sections, notes.join('\n')].join('\n\n'));
  await writeWhole('-', [`${text}\n`]);
}
