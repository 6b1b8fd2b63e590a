import { releaseName } from '../archive/registry-releases.js';
import { InputError } from '../config/input-error.js';
import type { RunStatus } from '../engine/runs/status.js';
import { readLabelFile } from '../files/labels.js';
import type { Decision, ModelList, ReleaseList } from '../insights/answers.js';
import { identityName } from '../model/models.js';
import { type ClientOptions, connect, queryOf } from './client.js';
import { counted, printAnswer, tell } from './terminal.js';

const LABELS_PER_REQUEST = 5000;

const describeDecision = ({ at, result, error, agents, coverage, leftOut = [] }: Decision): string[] => [
  `${at}  ${result}${error ? `: ${error}` : ''}`,
  ...agents.map(
    (each) =>
      `  ${each.agent}: ${result === 'pinned' && each.result === 'promoted' ? 'passed, but a version is pinned' : each.result}: ${each.reason}`,
  ),
  ...leftOut.map(
    ({ service, release, worse, runs }) =>
      `  ${service}: left out ${counted(runs, 'run')} of release ${release}, which is ${worse ? 'worse' : 'undecided'}; see "agent-fsm releases"`,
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
        ({ name, runs, states, risk, provisional, alarm, drift }) =>
          `  ${name}: ${counted(runs, 'run')}, ${states} states, ${provisional ? 'provisional' : risk ? 'with' : 'no'} risk, alarm by ${alarm}${drift ? `; drifting: ${drift}` : ''}`,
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
    return printAnswer(diff, options, ({ from, to, changes }) => [
      `From ${from} to ${to}`,
      ...(changes.length ? changes : ['No notable change.']),
    ]);
  }
  if (first && action !== 'pin')
    throw new InputError(`"models ${action}" takes no version; "models pin ${first}" goes to that one`);
  const list = await (action === 'list'
    ? call<ModelList>('GET /v1/models')
    : call<ModelList>(`POST /v1/models/${action}`, { version: first }));
  await printAnswer(list, options, describeList);
  if (list.pinned && action !== 'list') tell('No rebuild will replace this version until "agent-fsm models unpin".');
}

function describeReleases({ releases }: ReleaseList): string[] {
  if (releases.length === 0)
    return ['There is no release to compare. That takes runs of two values of service.version.'];
  return releases.flatMap((release) => {
    const { verdict, status, runs, needed, changes } = release;
    const baseline = releaseName({ version: release.baseline, llm: release.baselineLlm });
    return [
      `${identityName(release)} ${releaseName(release)} against ${baseline}: ${verdict}, ${status} (${counted(runs.candidate, 'run')} against ${runs.baseline})`,
      ...(needed ? [`  a verdict needs ${counted(needed.candidate, 'run')} against ${needed.baseline}`] : []),
      ...changes.map(({ direction, what }) => `  ${direction}: ${what}`),
    ];
  });
}

export async function releases(
  action: string,
  version: string | undefined,
  options: ClientOptions & { service?: string; environment?: string; llm?: string },
): Promise<void> {
  if (action !== 'list' && !version) throw new InputError(`"releases ${action}" needs the version to ${action}`);
  const { service, environment, llm } = options;
  const filter = { service, environment, version, llm };
  const call = await connect(options);
  const list = await (action !== 'list'
    ? call<ReleaseList>(`POST /v1/releases/${action}`, filter)
    : call<ReleaseList>(`GET /v1/releases?${queryOf(filter)}`));
  await printAnswer(list, options, describeReleases);
  if (action === 'unaccept') tell('A model that has learned from it stays in use until "agent-fsm models rollback".');
}

export async function labels(path: string, options: ClientOptions): Promise<void> {
  const rows = [...readLabelFile(path)].map(([id, outcome]) => ({ id, outcome }));
  const call = await connect(options);
  for (let at = 0; at < rows.length; at += LABELS_PER_REQUEST)
    await call('POST /v1/labels', rows.slice(at, at + LABELS_PER_REQUEST));
  tell(`stored ${counted(rows.length, 'label')}; the next rebuild joins them to runs, and reports the coverage`);
}

export async function rebuild(options: ClientOptions & { force?: boolean }): Promise<void> {
  const decision = await (await connect(options))<Decision>('POST /v1/rebuild', { force: options.force });
  if (decision.result === 'failed') process.exitCode = 1;
  await printAnswer(decision, options, describeDecision);
}

export async function run(id: string, options: ClientOptions): Promise<void> {
  const status = await (await connect(options))<RunStatus>(`GET /v1/runs/${encodeURIComponent(id)}`);
  await printAnswer(status, options, ({ memory, ...facts }) => [
    ...Object.entries(facts).map(([name, value]) => `${name}: ${value}`),
    ...(memory ? ['', memory] : []),
  ]);
}

export async function erase(
  id: string | undefined,
  options: ClientOptions & { user?: string; service?: string },
): Promise<void> {
  const { user, service } = options;
  if (!id === !user) throw new InputError('"delete" needs either the id of a run or --user');
  const path = `/v1/runs${id ? `/${encodeURIComponent(id)}` : ''}?${queryOf({ user, service })}`;
  const answer = await (await connect(options))<{ deleted: number }>(`DELETE ${path}`);
  await printAnswer(answer, options, ({ deleted }) => [`Deleted ${counted(deleted, 'run')}.`]);
}
