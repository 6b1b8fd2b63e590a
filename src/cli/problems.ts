import { InputError } from '../config/input-error.js';
import { PROBLEM_NAMES } from '../insights/problems/run-problems.js';
import type { Problem, ProblemList } from '../insights/problems/schema.js';
import { identityName } from '../model/models.js';
import { errorText, lossText, problemName, relatedText } from '../ui/format.js';
import { spoolPipes, writeCases } from './cases.js';
import { configOf, modelsOf } from './options.js';
import { fileSource } from './sources/files.js';
import { requireOneSource, type SourceOptions } from './sources/source.js';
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
    problem.lastSeen
      ? `First seen ${minute(problem.firstSeen)}${release}, last seen ${minute(problem.lastSeen)} (UTC).`
      : firstRelease && `First seen${release}.`,
    `Examples: ${problem.examples.slice(0, EXAMPLES_SHOWN).join(', ')}`,
    ...(problem.advice && advises ? [`What to do: ${problem.advice}`] : []),
  ]
    .flatMap((line) => line?.replaceAll('\n', ' ') ?? [])
    .join('\n   ');
}

function asText(list: ProblemList, unjudged: string[], finding: string | undefined): string {
  const { problems, checks, omitted = 0, runs, runsWithProblems } = list;
  const total = problems.length + omitted;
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
  options: SourceOptions & { json?: boolean; finding?: string; cases?: string },
): Promise<void> {
  const { finding, url, cases, labels } = options;
  if (finding !== undefined && !PROBLEM_NAMES.includes(finding))
    throw new InputError(`--finding: there is no finding ${finding}; use one of ${PROBLEM_NAMES.join(', ')}`);
  requireOneSource(paths, options);
  const config = configOf(options);
  const models = modelsOf(config, warn);
  const files = url === undefined && cases !== undefined ? await spoolPipes(paths, cases) : paths;
  const source =
    url === undefined
      ? await fileSource({ paths: files, config, models, labels })
      : await (await import('./sources/service.js')).serviceSource(options);
  const list = await source.problems({ finding });
  if (list.runs === 0 && list.problems.length === 0)
    throw new InputError('the service has no runs, so nothing was looked at');
  const text = options.json
    ? JSON.stringify(list, null, 2)
    : printable(asText(list, unjudgedText(list.checks, await source.instrumentations()), finding));
  if (cases !== '-') process.stdout.write(`${text}\n`);
  if (cases !== undefined) await writeCases(cases, list.problems, source, config, models);
}
