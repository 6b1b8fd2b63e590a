import type { Registry } from '../archive/registry.js';
import { InputError } from '../config/input-error.js';
import { type Labels, parseLabels, toLabels } from '../files/labels.js';
import { diffModels } from '../model/diff.js';
import { identityName } from '../model/models.js';
import { object, text } from '../otlp/json-document.js';
import type { Decision } from '../rebuild/job.js';
import { Refusal } from './refusal.js';

export interface Call {
  /** What the `*` of the path stood for. */
  name: string;
  query: URLSearchParams;
  body: string;
}

/** Takes a call and gives JSON. By method and path, such as `GET /v1/models`. */
export type Operations = Record<string, (call: Call) => unknown>;

export interface ModelList {
  current: string | undefined;
  pinned: boolean;
  versions: { version: string; at: string; source: string }[];
  agents: { name: string; runs: number; states: number; risk: boolean; alarm: string; drift: string | undefined }[];
  decisions: Decision[];
}

const DECISIONS_SHOWN = 20;

export function jsonBody(body: string): unknown {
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
  addLabels: (labels: Labels) => void,
  onChange: () => void,
): Operations {
  const list = ({ query }: Call): ModelList => {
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
        Math.min(1000, Number(query.get('decisions') ?? DECISIONS_SHOWN)),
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
    'POST /v1/labels': ({ body }) => {
      const labels = labelsIn(body);
      addLabels(labels);
      return { accepted: labels.size };
    },
    'GET /v1/models': list,
    'GET /v1/models/diff': ({ query }) => {
      const to = versionOf(query.get('to'));
      const { versions } = registry.state;
      const given = query.get('from') || versions[versions.findIndex(({ version }) => version === to) - 1]?.version;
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
