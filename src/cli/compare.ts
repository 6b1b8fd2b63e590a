import { InputError } from '../config/input-error.js';
import { readLabelFile } from '../files/labels.js';
import { writeWhole } from '../files/write.js';
import { LEARNED } from '../insights/compare/behaviour.js';
import { ALPHA, compare as compareRuns, type Verdict } from '../insights/compare/comparison.js';
import { eachSide, type Sides, withComparableFindings } from '../insights/compare/sides.js';
import type { TestOptions } from '../insights/compare/tested.js';
import { CheckCounts } from '../insights/coverage/checks.js';
import { finish } from '../otlp/work.js';
import { type Compared, outlineOf } from '../ui/comparison/outline.js';
import { toMarkdown, toText } from '../ui/comparison/text.js';
import { behavioursOf, byService, readSides, type Side, topNames } from './compare-sides.js';
import { unmatchedLabels } from './input.js';
import { configOf, modelsOf, type Options } from './options.js';
import { counted, status, tell, warn } from './terminal.js';

type CompareOptions = Options & Partial<Sides<string>> & { json?: boolean; markdown?: boolean; output?: string };

/** Of several services' verdicts, the first here is the whole's. */
const VERDICTS: Verdict[] = ['worse', 'too_few_runs', 'better', 'changed', 'same'];

function checkTasks(sides: Side[], attribute: string): void {
  const tasks = sides.map(({ runs }) => new Set(runs.flatMap(({ behaviour }) => behaviour.group ?? [])));
  for (const [i, { name }] of sides.entries())
    if (tasks[i]!.size === 0) throw new InputError(`no run of ${name} has the attribute "${attribute}" to group by`);
  for (const [i, { name, runs }] of sides.entries()) {
    const lone = [...tasks[i]!].filter((task) => !tasks[1 - i]!.has(task)).length;
    const ungrouped = runs.filter(({ behaviour }) => behaviour.group === undefined && !behaviour.open).length;
    if (lone === tasks[i]!.size) throw new InputError(`the two sides share no value of "${attribute}" to pair runs by`);
    if (lone > 0) warn(`${counted(lone, 'task')} of ${name} cannot be paired with a run of ${sides[1 - i]!.name}`);
    if (ungrouped > 0) warn(`${counted(ungrouped, 'run')} of ${name} without "${attribute}" count as one task`);
  }
}

function compareService(service: string, sides: Sides<Side>, options: TestOptions): Compared {
  status(`comparing the runs of ${service}`);
  const behaviours = behavioursOf(sides);
  const counts = new CheckCounts();
  for (const { checks, open } of withComparableFindings(behaviours).candidate) if (!open) counts.count(service, checks);
  return {
    service,
    names: eachSide(sides, ({ name }) => name),
    behaviours,
    llms: eachSide(behaviours, (runs) => topNames(runs.flatMap(({ llms }) => llms)).sort()),
    comparison: finish(compareRuns(behaviours.baseline, behaviours.candidate, options)),
    checks: counts.list().filter(({ finding }) => !LEARNED.has(finding)),
  };
}

function toJson(services: Compared[]): string {
  const [{ names, comparison }] = services as [Compared];
  const changes = services.flatMap(({ service, comparison }) =>
    comparison.changes.map((each) => ({ service, ...each })),
  );
  const details = services.map(({ service, comparison, llms, checks }) => ({
    service,
    ...comparison,
    changes: undefined,
    llms,
    checks,
  }));
  const header = { format: 'agent-fsm-comparison', version: 1 };
  return JSON.stringify({ ...header, verdict: comparison.verdict, ...names, changes, services: details }, null, 2);
}

/** The services come with the one that decides first. */
function exitCodeOf(services: Compared[], byTask: boolean): number {
  const { verdict } = services[0]!.comparison;
  const watched = byTask ? services.map(({ comparison }) => comparison) : [];
  const regressed = watched.flatMap(({ tasks }) => tasks!.changed.filter((task) => task.regressed));
  if (regressed.length > 0)
    tell(`failing on task-change: ${counted(regressed.length, 'task')} gained a finding or lost a write`);
  if (verdict === 'worse' || regressed.length > 0) return 2;
  const waiting = watched.some(({ tasks, running }) => running.candidate > 0 && tasks!.missing.length > 0);
  if (waiting)
    tell('cannot tell whether every task is unchanged, since one has no finished run and may still be going');
  return verdict === 'too_few_runs' || waiting ? 3 : 0;
}

export async function compare(paths: string[], options: CompareOptions): Promise<void> {
  const config = configOf(options);
  const { labels: path, output, json, markdown } = options;
  if (output === '-' && (json || markdown))
    throw new InputError('-o - and --json or --markdown cannot share standard output');
  const [{ group_by: groupBy }, { fail_on: failOn }] = [config.learn, config.releases];
  if (failOn.includes('task-change') && !groupBy)
    throw new InputError('to fail on task-change, name the attribute that holds the task, as in --group-by task.id');
  const labels = path === undefined ? undefined : readLabelFile(path);
  const sides = await readSides(paths, options, labels, config, options.model ? modelsOf(config, warn) : undefined);
  const both = [sides.baseline, sides.candidate];
  const unlabelled = labels ? both.filter(({ runs }) => !runs.some(({ labelled }) => labelled)) : [];
  if (labels?.size && unlabelled.length === 2) throw unmatchedLabels(path);
  for (const { name } of unlabelled) warn(`${path} labels no run of ${name}`);
  if (groupBy) checkTasks(both, groupBy);

  const pairs = byService(sides);
  const rank = ({ comparison }: Compared): number => VERDICTS.indexOf(comparison.verdict);
  const test = { alpha: ALPHA / pairs.length, paired: Boolean(groupBy), failOnCost: failOn.includes('cost') };
  const services = pairs.map((pair) => compareService(...pair, test)).sort((a, b) => rank(a) - rank(b));
  status('');
  if (output !== undefined) await writeWhole(output, [(await import('../ui/comparison/page.js')).toPage(services)]);
  const render = markdown ? toMarkdown : toText;
  const text = json ? toJson(services) : services.map(outlineOf).map(render).join('\n\n');
  if (output !== undefined && output !== '-') tell(`wrote ${output}`);
  process.exitCode = exitCodeOf(services, failOn.includes('task-change'));
  if (output !== '-') await writeWhole('-', [`${text}\n`]);
}
