import { outcomeFor } from '../archive/packed-run.js';
import { summaryToStore } from '../archive/stored-summary.js';
import { InputError } from '../config/input-error.js';
import { Problems } from '../database/problems.js';
import { Tables } from '../database/tables.js';
import { Writer } from '../database/write.js';
import { readLabelFile } from '../files/labels.js';
import { Instrumentations } from '../insights/instrumentations.js';
import type { Problem, ProblemList } from '../insights/problem-schema.js';
import { replayRun } from '../insights/replay.js';
import { PROBLEM_NAMES } from '../insights/run-problems.js';
import { identityName } from '../model/models.js';
import { collectRuns } from '../training/collect.js';
import { problemName } from '../ui/format.js';
import { errorText, lossText, relatedText } from '../ui/problem-text.js';
import { Input } from './input.js';
import { configOf, modelsOf, type Options } from './options.js';
import { counted, printable, warn } from './terminal.js';
import { unjudgedText } from './unjudged.js';

const SHOWN = 20;
const EXAMPLES_SHOWN = 3;

const percent = (share: number): string =>
  share > 0 && share < 0.001 ? 'under 0.1%' : `${Number((100 * share).toFixed(1))}%`;
const minute = (time: string | null): string => time?.slice(0, 16).replace('T', ' ') ?? 'at an unknown time';

function describe(problem: Problem, place: number, all: readonly Problem[]): string {
  const advises = all.find(({ finding }) => finding === problem.finding) === problem;
  const { runs, share, trend, alarmed, labelled, failed, tokensAfter, firstRelease } = problem;
  const moved = trend && trend !== 'steady';
  const change = moved ? `, ${trend} from ${percent(problem.earlierShare!)} to ${percent(problem.recentShare!)}` : '';
  const effects = [
    `${alarmed} raised the alarm.`,
    labelled > 0 && `${failed} of ${counted(labelled, 'labelled run')} failed.`,
    tokensAfter && `${counted(tokensAfter, 'token')} were spent after it began.`,
    lossText(problem),
  ];
  const release = firstRelease ? ` in release ${firstRelease}` : '';
  return [
    `${place + 1}. ${problemName(problem)} in ${identityName(problem)}`,
    problem.reason,
    errorText(problem),
    `${counted(runs, 'run')} (${percent(share)})${change}. ${effects.filter(Boolean).join(' ')}`,
    relatedText(problem),
    `First seen ${minute(problem.firstSeen)}${release}, last seen ${minute(problem.lastSeen)} (UTC).`,
    `Examples: ${problem.examples.slice(0, EXAMPLES_SHOWN).join(', ')}`,
    ...(problem.advice && advises ? [`What to do: ${problem.advice}`] : []),
  ]
    .flatMap((line) => line?.replaceAll('\n', ' ') ?? [])
    .join('\n   ');
}

function asText(list: ProblemList, instrumentations: Instrumentations, finding: string | undefined): string {
  const { problems, checks, omitted = 0, runs, runsWithProblems } = list;
  const total = problems.length + omitted;
  const unjudged = unjudgedText(checks, instrumentations);
  return [
    total === 0
      ? `No problems were found in ${counted(runs, 'run')}.${unjudged.length > 0 ? ' Not everything could be judged.' : ''}`
      : `${counted(total, 'problem')} in ${runsWithProblems.toLocaleString('en')} of ${counted(runs, 'run')}, worst first.`,
    ...problems.slice(0, SHOWN).map(describe),
    ...(total > SHOWN ? [`${total - SHOWN} more are not shown. Add --json to list them.`] : []),
    ...(unjudged.length > 0 ? unjudged : checks.length > 0 ? [`${finding ?? 'Every finding'} judged every run.`] : []),
  ].join('\n\n');
}

export async function problems(
  paths: string[],
  options: Options & { json?: boolean; finding?: string },
): Promise<void> {
  const { finding } = options;
  if (finding !== undefined && !PROBLEM_NAMES.includes(finding))
    throw new InputError(`--finding: there is no finding ${finding}; use one of ${PROBLEM_NAMES.join(', ')}`);
  const config = configOf(options);
  const models = modelsOf(config, warn);
  const path = options.labels;
  const labels = path === undefined ? undefined : readLabelFile(path);
  const input = new Input(paths);
  const tables = new Tables();
  const writer = new Writer(tables);
  tables.sql.exec('BEGIN');
  const unknown = new Set<string>();
  const instrumentations = new Instrumentations();
  let matched = false;
  for await (const packed of collectRuns(input, config, instrumentations)) {
    const run = summaryToStore(replayRun(packed, models, config, packed.at));
    if (!run) continue;
    const label = labels && outcomeFor(packed, labels);
    // A file that has been read to its end shows every trace that joins a conversation as a part of it.
    writer.put({ ...run, fragment: undefined }, label ?? packed.outcome);
    matched ||= label !== undefined;
    if (models && ![undefined, ...run.agents].some((agent) => models.find({ ...run, agent }))) unknown.add(run.service);
  }
  const list = new Problems(tables, { finding }).list();
  if (list.runs === 0) throw new InputError(input.noSteps);
  if (labels?.size && !matched)
    throw new InputError(`${path}: none of its labels matches a run; an id is a trace id or a conversation id`);
  for (const service of [...unknown].slice(0, SHOWN)) warn(`${config.model} has no model for the service ${service}`);
  process.stdout.write(
    `${options.json ? JSON.stringify(list, null, 2) : printable(asText(list, instrumentations, finding))}\n`,
  );
}
