import { z } from 'zod';
import { hookUrl } from './notify.js';
import { headersSchema, section } from './parts.js';

export const tracesSchema = section({
  api: z
    .enum(['jaeger', 'tempo'])
    .optional()
    .describe('The kind of tracing backend that conversations are fetched from.'),
  url: hookUrl
    .optional()
    .describe('The base URL of its query API, such as `http://jaeger:16686` or `http://tempo:3200`.'),
  headers: headersSchema.default({}).describe('Headers for each request to it, such as `X-Scope-OrgID`.'),
}).refine(({ api, url }) => !api === !url, 'give both "api" and "url", or neither');
