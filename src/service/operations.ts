import type { Registry } from '../archive/registry.js';
import { InputError } from '../config/input-error.js';
import type { RunStatus } from '../engine/status.js';
import { type Labels, parseLabels, toLabels } from '../files/labels.js';
import { diffModels } from '../model/diff.js';
import { identityName } from '../model/models.js';
import { object, text } from '../otlp/json-document.js';
import type { Decision } from '../rebuild/job.js';
import type { Learning } from './learning.js';
import { Refusal } from './refusal.js';

export interface Call {
  /** What the `*` of the path stood for. */
  name: string;
  /** What follows the `?`. */
  query: string;
  body: string;
}

/** The calls that read runs or change models, by method and path. */
export const TITLES = [
  'POST /v1/labels',
  'GET /v1/models',
  'GET /v1/models/diff',
  'GET /v1/models/*',
  'POST /v1/models/pin',
  'POST /v1/models/unpin',
  'POST /v1/models/rollback',
  'POST /v1/rebuild',
  'GET /v1/runs/*',
] as const;

export type Title = (typeof TITLES)[number];

/** Each takes a call and gives JSON. */
export type Operations = Partial<Record<Title, (call: Call) => unknown>>;

const parameter = ({ query }: Call, name: string): string | null => new URLSearchParams(query).get(name);

export interface ModelList {
  current: string | undefined;
  pinned: boolean;
  versions: { version: string; at: string; source: string }[];
  agents: { name: string; runs: number; states: number; risk: boolean; alarm: string; drift: string | undefined }[];
  decisions: Decision[];
}

const DECISIONS_SHOWN = 20;

function jsonBody(body: string): unknown {
  try {
    return JSON.parse(body || '{}');
  } catch {
    throw new InputError('the body is not valid JSON');
  }
}

/** CSV, or JSON: one `{id, outcome}`, a list of them, or such a list under `labels`. */
function labelsIn(body: string): Labels {
  if (!/^\s*[[{]/.test(body)) return parseLabels(body, 'the body');
  const given = jsonBody(body);
  const rows = [object(given).labels ?? given].flat().map((row, index) => {
    const { id, outcome } = object(row);
    if (outcome === undefined || typeof outcome === 'object')
      throw new InputError(`label ${index + 1} needs an id and an outcome`);
    return { place: `label ${index + 1}`, id: typeof id === 'number' ? String(id) : text(id), word: String(outcome) };
  });
  return toLabels(rows);
}

/** What can be done with a data directory alone, whether or not a service is running on it. */
export function storeOperations(
  registry: Registry,
  addLabels: (labels: Labels) => unknown,
  onChange: () => void,
): Operations {
  const list = (call: Call): ModelList => {
    const { current, pinned, versions, agents } = registry.state;
    return {
      current,
      pinned,
      versions: versions.toReversed(),
      agents: (registry.current?.all ?? []).map(({ data, key, automaton, main }) => ({
        name: identityName(data),
        runs: data.runs,
        states: automaton.size,
        risk: Boolean(main?.risk),
        alarm: main?.alarm?.by ?? 'loops',
        drift: agents[key]?.drift?.cause,
      })),
      decisions: registry.recentDecisions(
        Math.min(1000, Number(parameter(call, 'decisions') ?? DECISIONS_SHOWN)),
      ) as Decision[],
    };
  };
  const change =
    (work: (call: Call) => void) =>
    (call: Call): ModelList => {
      work(call);
      onChange();
      return list(call);
    };
  const versionOf = (given: string | null | undefined): string => {
    if (given && given !== 'current') return registry.resolve(given);
    if (registry.state.current === undefined) throw new Refusal(404, 'there is no model yet');
    return registry.state.current;
  };
  return {
    'POST /v1/labels': async ({ body }) => {
      const labels = labelsIn(body);
      if (labels.size > 0) await addLabels(labels);
      return { accepted: labels.size };
    },
    'GET /v1/models': list,
    'GET /v1/models/diff': (call) => {
      const to = versionOf(parameter(call, 'to'));
      const { versions } = registry.state;
      const given =
        parameter(call, 'from') || versions[versions.findIndex(({ version }) => version === to) - 1]?.version;
      if (!given) throw new InputError('there is no earlier version to compare with');
      const from = versionOf(given);
      return { from, to, changes: diffModels(registry.load(from), registry.load(to)) };
    },
    'GET /v1/models/*': ({ name }) => registry.load(versionOf(name)).file,
    'POST /v1/models/pin': change(({ body }) => registry.pin(versionOf(text(object(jsonBody(body)).version)))),
    'POST /v1/models/unpin': change(() => registry.update({ pinned: false })),
    'POST /v1/models/rollback': change(() => registry.rollBack()),
  };
}

/** All that a running service can do. */
export const serviceOperations = (
  learning: Learning,
  addLabels: (labels: Labels) => unknown,
  findRun: (id: string) => RunStatus | undefined | Promise<RunStatus | undefined>,
): Operations => ({
  ...storeOperations(learning.library.registry, addLabels, () => learning.refresh()),
  'POST /v1/rebuild': ({ body }) => learning.rebuilder.request('request', object(jsonBody(body)).force === true),
  'GET /v1/runs/*': async ({ name }) => {
    const status = await findRun(name);
    if (!status) throw new Refusal(404, 'no open or recently closed run has this trace or conversation id');
    return status;
  },
});
