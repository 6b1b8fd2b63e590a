import { InputError } from '../config/input-error.js';
import { ruleNames } from '../config/rule-names.js';
import { DECLARED_RULE } from '../config/rules.js';
import { Instrumentations } from '../insights/coverage/instrumentations.js';
import { suggestedRules } from '../insights/rules/suggested.js';
import { type RuleResult, type Trial, tryRules } from '../insights/rules/trial.js';
import { collectRuns } from '../training/collect.js';
import { Input } from './input.js';
import { configOf, modelsOf, type Options } from './options.js';
import { counted, oneLine, printAnswer, warn } from './terminal.js';
import { unjudgedText } from './unjudged.js';

const EXAMPLES_SHOWN = 3;

export function suggest(options: Options): void {
  const models = modelsOf(configOf(options), warn);
  if (!models) throw new InputError('give a model file from learn with --model');
  process.stdout.write(suggestedRules(models));
}

function describe({ rule, runs, flagged, examples }: RuleResult): string {
  const name = rule === DECLARED_RULE ? 'The declared machine' : rule;
  if (runs === 0)
    return `${name} applies to none of these runs. Check the service, environment and agent of its entry.`;
  return [
    `${name} would have flagged ${flagged.toLocaleString('en')} of ${counted(runs, 'run')}.`,
    ...examples.slice(0, EXAMPLES_SHOWN).map(({ run, reason }) => oneLine(`${run}: ${reason}`)),
  ].join('\n   ');
}

const asText = ({ rules, checks, runs, flagged }: Trial, instrumentations: Instrumentations): string =>
  [
    ...rules.map(describe),
    `In all, ${flagged.toLocaleString('en')} of ${counted(runs, 'run')} broke a rule.`,
    ...unjudgedText(checks, instrumentations.of),
  ].join('\n\n');

export async function test(paths: string[], options: Options & { json?: boolean }): Promise<void> {
  const config = configOf(options);
  if (ruleNames(config, ...config.agents).length === 0)
    throw new InputError('there is nothing to test; give --config a file that has "rules" or "declared"');
  const input = new Input(paths);
  const instrumentations = new Instrumentations();
  const trial = await tryRules(collectRuns(input, config, instrumentations), config);
  if (trial.runs === 0) throw new InputError(input.noSteps);
  trial.warnings.forEach(warn);
  if (trial.alarming > 0) process.exitCode = 2;
  await printAnswer(trial, options, () => [asText(trial, instrumentations)]);
}
