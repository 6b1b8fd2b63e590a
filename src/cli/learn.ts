import { InputError } from '../config/input-error.js';
import { writeWhole } from '../files/write.js';
import { collectRuns } from '../learn/collect.js';
import { episodesOf, groupEpisodes } from '../learn/episodes.js';
import { Sample } from '../learn/sample.js';
import { train } from '../learn/train.js';
import { type AgentModel, identityName } from '../model/models.js';
import { Input } from './input.js';
import { configOf, type Options } from './options.js';
import { counted, status, tell, warn } from './terminal.js';

const STATES_SHOWN = 25;
const EXITS_SHOWN = 4;

function describe({ data, automaton }: AgentModel): string {
  const { size, edges, symbols } = automaton;
  const states = ['init', ...symbols].slice(0, STATES_SHOWN);
  const width = Math.min(40, Math.max(...states.map(({ length }) => length)));
  const lines = states.map((state) => {
    const exits = edges
      .filter(({ from }) => from === state)
      .map(({ to, share }) => `${to} ${Math.round(100 * share)}%`);
    const more = exits.length > EXITS_SHOWN ? `, ${exits.length - EXITS_SHOWN} more` : '';
    return `  ${state.padEnd(width)} → ${exits.slice(0, EXITS_SHOWN).join(', ') || '(end)'}${more}`;
  });
  if (size > states.length) lines.push(`  and ${counted(size - states.length, 'rarer state')}`);
  const totals = [counted(data.runs, 'run'), counted(size, 'state'), counted(edges.length, 'transition')];
  return [`${identityName(data)}: ${totals.join(', ')}`, ...lines].join('\n');
}

export async function learn(paths: string[], options: Options & { output: string }): Promise<void> {
  const config = configOf(options);
  const input = new Input(paths);
  const sample = new Sample(config.learn.max_spans);
  for await (const run of collectRuns(input, config)) sample.offer(run);
  status('learning');
  const { runs, offered } = sample;
  const groups = groupEpisodes(episodesOf(runs, config));
  if (groups.length === 0) throw new InputError(`no agent steps in ${counted(input.spans, 'span')}`);
  const models = train(groups, config);
  await writeWhole(options.output, [`${JSON.stringify(models.file)}\n`]);

  const sampled = runs.length < offered ? `; learned from a sample of ${runs.length} (learn.max_spans)` : '';
  tell(`read ${counted(offered, 'run')} in ${counted(input.spans, 'span')}${sampled}`);
  for (const model of models.all) tell(describe(model));
  if (groups.length > models.all.length)
    warn(`${counted(groups.length - models.all.length, 'agent')} got no model (learn.max_agents)`);
  if (models.all.some(({ automaton }) => automaton.symbols.length === config.learn.max_symbols)) {
    warn('the rarest symbols were left out (learn.max_symbols); symbols.rules can merge tools whose names hold ids');
  }
  tell(`wrote ${options.output}, version ${models.version}`);
}
