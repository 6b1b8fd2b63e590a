import { coverageSchema } from '../../insights/answers.js';
import { sees } from './access.js';
import { LABEL_OPERATIONS } from './labels.js';
import { MODEL_OPERATIONS } from './models.js';
import { get } from './operation.js';
import { PROBLEM_OPERATIONS } from './problems.js';
import { RELEASE_OPERATIONS } from './releases.js';
import { RUN_OPERATIONS } from './runs.js';

/** Each entry is a route of the JSON API. Its key also names it in the calls topic, so a released key never changes. */
export const OPERATIONS = {
  ...PROBLEM_OPERATIONS,
  ...RUN_OPERATIONS,
  ...RELEASE_OPERATIONS,
  ...LABEL_OPERATIONS,
  ...MODEL_OPERATIONS,
  'GET /v1/coverage': get(
    { about: "Says what each service's spans lack, and what to switch on.", models: 'unused', answer: coverageSchema },
    async (host) => {
      const report = await host.coverage();
      return { ...report, services: report.services.filter(({ service }) => sees(host.access, service)) };
    },
  ),
};

export type OperationName = keyof typeof OPERATIONS;
