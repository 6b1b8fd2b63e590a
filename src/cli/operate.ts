import { InputError } from '../config/input-error.js';
import { readText } from '../config/text-file.js';
import type { RunStatus } from '../engine/status.js';
import { parseLabels } from '../files/labels.js';
import type { Decision } from '../rebuild/job.js';
import type { ModelList } from '../service/operations.js';
import { type ClientOptions, connect } from './client.js';
import { counted, printable, tell } from './terminal.js';

const LABELS_A_REQUEST = 5000;

function print<Result>(result: Result, { json }: ClientOptions, lines: (result: Result) => string[]): void {
  process.stdout.write(`${json ? JSON.stringify(result, null, 2) : printable(lines(result).join('\n'))}\n`);
}

const describeDecision = ({ at, result, error, agents, coverage }: Decision): string[] => [
  `${at}  ${result}${error ? `: ${error}` : ''}`,
  ...agents.map(
    (each) =>
      `  ${each.agent}: ${result === 'pinned' && each.result === 'promoted' ? 'passed, but a version is pinned' : each.result}: ${each.reason}`,
  ),
  ...coverage.map(
    ({ service, runs, labelled, biased }) =>
      `  ${service}: ${labelled} of ${counted(runs, 'archived run')} labelled${biased ? ', nearly all of them alarmed ones, so the labels are not used' : ''}`,
  ),
];

function describeList({ current, pinned, versions, agents, decisions }: ModelList): string[] {
  const mark = (version: string): string => (version !== current ? '' : pinned ? '  current, pinned' : '  current');
  return [
    ...(versions.length ? [] : ['There is no model yet.']),
    ...versions.flatMap(({ version, at, source }) => [
      `${version}  ${at}  from a ${source}${mark(version)}`,
      ...(version === current ? agents : []).map(
        ({ name, runs, states, risk, alarm, drift }) =>
          `  ${name}: ${counted(runs, 'run')}, ${states} states, ${risk ? 'with' : 'no'} risk, alarm by ${alarm}${drift ? `; drifting: ${drift}` : ''}`,
      ),
    ]),
    ...(decisions.length ? ['', 'Latest rebuilds:', ...decisions.slice(0, 3).flatMap(describeDecision)] : []),
  ];
}

export async function models(action: string, [first, second]: string[], options: ClientOptions): Promise<void> {
  const call = await connect(options);
  if (action === 'diff') {
    const query = new URLSearchParams({ from: first ?? '', to: second ?? '' });
    const diff = await call<{ from: string; to: string; changes: string[] }>(`GET /v1/models/diff?${query}`);
    return print(diff, options, ({ from, to, changes }) => [
      `From ${from} to ${to}`,
      ...(changes.length ? changes : ['No notable change.']),
    ]);
  }
  if (first && action !== 'pin')
    throw new InputError(`"models ${action}" takes no version; "models pin ${first}" goes to that one`);
  const list = await (action === 'list'
    ? call<ModelList>('GET /v1/models')
    : call<ModelList>(`POST /v1/models/${action}`, { version: first }));
  print(list, options, describeList);
  if (list.pinned && action !== 'list') tell('No rebuild will replace this version until "agent-fsm models unpin".');
}

export async function labels(path: string, options: ClientOptions): Promise<void> {
  const rows = [...parseLabels(readText(path, 'label file'), path)].map(([id, outcome]) => ({ id, outcome }));
  const call = await connect(options);
  for (let at = 0; at < rows.length; at += LABELS_A_REQUEST)
    await call('POST /v1/labels', rows.slice(at, at + LABELS_A_REQUEST));
  tell(`stored ${counted(rows.length, 'label')}; the next rebuild joins them to runs, and reports the coverage`);
}

export async function rebuild(options: ClientOptions & { force?: boolean }): Promise<void> {
  const decision = await (await connect(options))<Decision>('POST /v1/rebuild', { force: options.force });
  print(decision, options, describeDecision);
  if (decision.result === 'failed') process.exitCode = 1;
}

export async function run(id: string, options: ClientOptions): Promise<void> {
  const status = await (await connect(options))<RunStatus>(`GET /v1/runs/${encodeURIComponent(id)}`);
  print(status, options, ({ memory, ...facts }) => [
    ...Object.entries(facts).map(([name, value]) => `${name}: ${value}`),
    ...(memory ? ['', memory] : []),
  ]);
}
