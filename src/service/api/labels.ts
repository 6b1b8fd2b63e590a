import { z } from 'zod';
import { configFor } from '../../config/agents.js';
import { InputError } from '../../config/input-error.js';
import { type Labels, parseLabels, toLabels } from '../../files/labels.js';
import { labellingSchema } from '../../insights/answers.js';
import { searchSchema } from '../../insights/run-views.js';
import { object, text } from '../../otlp/json-document.js';
import { type LabelNeed, labelNeeds, stillNeeded } from '../../training/label-needs.js';
import { get, jsonBody, type Operation } from './operation.js';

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

const label = z.object({ id: z.string(), outcome: z.string().describe('Such as `success` or `failure`.') });

export const LABEL_OPERATIONS = {
  'POST /v1/labels': {
    about: 'Stores the outcomes of runs. The body may also be CSV.',
    models: 'unused',
    input: z.union([label, z.array(label), z.object({ labels: z.array(label) })]),
    answer: z.object({ accepted: z.int() }),
    async run(host, { body }) {
      const labels = labelsIn(body);
      if (labels.size > 0) await host.addLabels(labels);
      return { accepted: labels.size };
    },
  },
  'GET /v1/labelling': get(
    {
      about: 'Gives a random sample of runs to label, and says what more labels would give.',
      models: 'read',
      input: z.object({ service: z.string(), limit: searchSchema.shape.limit }),
      answer: labellingSchema,
    },
    async (host, { service, limit }) => {
      const sample = await host.view().ask('sample', service, limit);
      const milestones = labelNeeds(configFor(host.config, { service })).map((need) => ({
        gives: GIVES[need.gives],
        needs: stillNeeded(need, sample.successes, sample.failures),
      }));
      const auroc = host.registry.current?.find({ service })?.main?.auroc;
      return { ...sample, milestones, auroc };
    },
  ),
} satisfies Record<string, Operation>;
