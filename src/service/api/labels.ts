import { z } from 'zod';
import { configFor } from '../../config/agents.js';
import { InputError } from '../../config/input-error.js';
import type { Usable } from '../../database/runs.js';
import { type Labels, labelId, parseLabels, toLabels } from '../../files/labels.js';
import { labellingSchema } from '../../insights/answers.js';
import { searchSchema } from '../../insights/runs/views.js';
import { identityKey } from '../../model/models.js';
import { object, text } from '../../otlp/json-document.js';
import { type LabelNeed, labelNeeds, stillNeeded } from '../../training/label-needs.js';
import { excludedTimes, Quarantine } from '../../training/rebuild/quarantine.js';
import { HttpError } from '../http-error.js';
import { get, jsonBody, notKept, type Operation, type OperationHost, stored } from './operation.js';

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

const GIVES: Record<LabelNeed['gives'], string> = {
  provisional: 'A provisional risk, which is good for sorting runs',
  suspect: 'A queue of suspect runs: those that probably failed',
  full: 'A full risk, which can raise the alarm',
};

/** What a rebuild would take of a service's runs, as far as their summaries tell. */
async function usableIn({ view, registry, config }: OperationHost, service: string): Promise<Usable> {
  const quarantine = new Quarantine(registry, config);
  const since = (environment: string | undefined): number =>
    (registry.state.agents[identityKey({ service, environment })] ?? registry.state.agents[identityKey({ service })])
      ?.since ?? 0;
  const profiles = (await view().ask('profiles', service))
    .filter((profile) => !quarantine.excludingRelease(profile, profile.started, () => profile))
    .map(({ id, environment }): [number, number] => [id, since(environment)]);
  return {
    service,
    profiles,
    excluded: excludedTimes(config),
  };
}

const label = z.object({ id: z.string(), outcome: z.string().describe('Such as `success` or `failure`.') });

export const LABEL_OPERATIONS = {
  'POST /v1/labels': {
    about: 'Stores the outcomes of runs. The body may also be CSV.',
    models: 'unused',
    input: z.union([label, z.array(label), z.object({ labels: z.array(label) })]),
    answer: z.object({ accepted: z.int() }),
    async run(host, { body, access }) {
      const labels = labelsIn(body);
      // A label names no service, so only its run can show whose it is.
      const services = access?.services;
      const known = services ? await host.view().ask('labelIds', [...labels.keys()], { services }) : [];
      const stranger = [...labels.keys()].find((_, i) => known[i]?.length === 0);
      if (stranger !== undefined)
        throw new HttpError(
          403,
          `this token may label only the kept runs of its services, and none has the id ${stranger}`,
        );
      if (labels.size > 0) await host.addLabels(labels);
      return { accepted: labels.size };
    },
  },
  'DELETE /v1/labels/*': get(
    {
      about: 'Removes the label of the run with this id, and those of its traces.',
      models: 'unused',
      answer: stored,
    },
    async (host, _, id) => {
      const { services } = host.access;
      const ids = (await host.view().ask('labelIds', [id], { services })).flat();
      if (services && ids.length === 0) notKept();
      await host.addLabels(new Map([labelId(id), ...ids].map((each) => [each, null])));
      return { stored: true as const };
    },
  ),
  'GET /v1/labelling': get(
    {
      about: 'Gives a random sample of runs to label, and says what more labels would give.',
      models: 'read',
      input: z.object({ service: z.string(), limit: searchSchema.shape.limit }),
      answer: labellingSchema,
    },
    async (host, { service, limit }) => {
      const sample = await host.view().ask('sample', await usableIn(host, service), limit);
      const milestones = labelNeeds(configFor(host.config, { service })).map((need) => ({
        gives: GIVES[need.gives],
        needs: stillNeeded(need, sample.successes, sample.failures),
      }));
      const auroc = host.registry.current?.find({ service })?.main?.auroc;
      return { ...sample, milestones, auroc };
    },
  ),
} satisfies Record<string, Operation>;
