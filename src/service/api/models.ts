import { z } from 'zod';
import type { Registry } from '../../archive/registry.js';
import { configFor } from '../../config/agents.js';
import { InputError } from '../../config/input-error.js';
import { decisionSchema, type ModelList, modelDiffSchema, modelListSchema } from '../../insights/answers.js';
import type { Access } from '../../insights/runs/views.js';
import { diffModels } from '../../model/diff.js';
import { identityName, type Models } from '../../model/models.js';
import { readiness } from '../../training/readiness.js';
import { HttpError } from '../http-error.js';
import { sees } from './access.js';
import { type CallerHost, get, type Operation, post } from './operation.js';

const DECISIONS_SHOWN = 20;

type Decision = ModelList['decisions'][number];

const seenIn = (models: Models | undefined, access: Access): Models | undefined =>
  models?.only((service) => sees(access, service));

/** What a rebuild decided of some services. Its result and its error may be another's doing. */
function seenOf(decision: Decision, access: Access): Decision[] {
  if (!access.services) return [decision];
  const own = ({ service }: { service?: string | undefined }): boolean =>
    service !== undefined && sees(access, service);
  const { at, trigger, version, seconds } = decision;
  const [agents, coverage, leftOut] = [
    decision.agents.filter(own),
    decision.coverage.filter(own),
    decision.leftOut?.filter(own),
  ];
  const best = (['promoted', 'refused'] as const).find((each) => agents.some(({ result }) => result === each));
  const result = best === 'promoted' || decision.result === 'failed' ? decision.result : (best ?? 'waiting');
  const concerned = result === 'failed' || agents.length + coverage.length + (leftOut?.length ?? 0) > 0;
  return concerned ? [{ at, trigger, version, seconds, result, agents, coverage, leftOut }] : [];
}

function listModels({ registry, config, access }: CallerHost, decisions = DECISIONS_SHOWN): ModelList {
  const { pinned, versions, agents } = registry.state;
  const current = seenIn(registry.current, access);
  return {
    current: current?.version,
    pinned,
    versions: access.services && !current ? [] : versions.toReversed(),
    agents: (current?.all ?? []).map((model) => ({
      name: identityName(model.data),
      runs: model.data.runs,
      states: model.automaton.size,
      risk: Boolean(model.main?.risk),
      provisional: model.main?.provisional,
      alarm: model.main?.alarm?.by ?? 'loops',
      drift: agents[model.key]?.drift?.cause,
      readiness: readiness(model, configFor(config, model.data)),
    })),
    decisions: (registry.recentDecisions(Math.min(1000, decisions)) as Decision[]).flatMap((each) =>
      seenOf(each, access),
    ),
  };
}

function noModel(): never {
  throw new HttpError(404, 'there is no model yet');
}

function versionOf(registry: Registry, given: string | null | undefined): string {
  if (given && given !== 'current') return registry.resolve(given);
  return (registry.current ?? noModel()).version;
}

const pinSchema = z.object({ version: z.string().nullish().describe('Without it, the current one.') });

const changing = (
  about: string,
  change: (registry: Registry, version?: string | null) => void,
  input?: typeof pinSchema,
) =>
  post({ about, models: 'write', allServices: true, input, answer: modelListSchema }, (host, given) => {
    change(host.registry, input && given.version);
    host.modelsChanged();
    return listModels(host);
  });

const optional = z.string().optional();

export const MODEL_OPERATIONS = {
  'GET /v1/models': get(
    {
      about: "Lists the versions, the current one's agents, and the latest decisions of the gate.",
      models: 'read',
      input: z.object({ decisions: z.coerce.number().optional() }),
      answer: modelListSchema,
    },
    (host, { decisions }) => listModels(host, decisions),
  ),
  'GET /v1/models/diff': get(
    {
      about: 'Says what changed between two versions.',
      models: 'read',
      input: z.object({ from: optional, to: optional }),
      answer: modelDiffSchema,
    },
    ({ registry, access }, query) => {
      const to = versionOf(registry, query.to);
      const given = query.from || registry.before(to);
      if (!given) throw new InputError('there is no earlier version to compare with');
      const from = versionOf(registry, given);
      return { from, to, changes: diffModels(seenIn(registry.load(from), access), seenIn(registry.load(to), access)) };
    },
  ),
  'GET /v1/models/*': get(
    { about: 'Gives the model file of a version, or of `current`.', models: 'read', answer: z.looseObject({}) },
    ({ registry, access }, _, name) => (seenIn(registry.load(versionOf(registry, name)), access) ?? noModel()).file,
  ),
  'POST /v1/models/pin': changing(
    'Makes a version current until it is unpinned.',
    (registry, version) => registry.pin(versionOf(registry, version)),
    pinSchema,
  ),
  'POST /v1/models/unpin': changing('Lets rebuilds replace the current version.', (registry) =>
    registry.update({ pinned: false }),
  ),
  'POST /v1/models/rollback': changing('Pins the version before the current one.', (registry) => registry.rollBack()),
  'POST /v1/rebuild': post(
    {
      about: 'Rebuilds the models now, and answers when that is done.',
      models: 'write',
      allServices: true,
      input: z.object({ force: z.unknown().optional().describe('If `true`, promotes whatever the gate says.') }),
      answer: decisionSchema,
    },
    (host, { force }) => host.rebuild(force === true),
  ),
} satisfies Record<string, Operation>;
