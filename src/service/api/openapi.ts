import { z } from 'zod';
import { CHECK } from './check.js';
import type { RouteSchema } from './operation.js';
import { OPERATIONS } from './operations.js';

/** Zod gives every integer the bounds of a safe one, which tell a reader nothing. */
function override({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  for (const bound of ['minimum', 'maximum'] as const)
    if (Math.abs(jsonSchema[bound] ?? 0) === Number.MAX_SAFE_INTEGER) delete jsonSchema[bound];
}

function schemaOf(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any', override });
  return rest;
}

const json = (schema: z.ZodType) => ({ content: { 'application/json': { schema: schemaOf(schema) } } });

function describe(method: string, path: string, { about, input, answer }: RouteSchema): object {
  const { properties = {}, required = [] } = method !== 'POST' && input ? schemaOf(input) : {};
  const parameters = [
    ...(path.endsWith('*') ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }] : []),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
  ];
  return {
    summary: about,
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: method === 'POST' && input ? json(input) : undefined,
    responses: {
      200: { description: 'The answer.', ...json(answer) },
      default: { $ref: '#/components/responses/error' },
    },
  };
}

/** The JSON API in OpenAPI 3.1, from the schemas that its routes declare. */
export function openApi(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [route, described] of Object.entries({ 'POST /v1/check': CHECK, ...OPERATIONS })) {
    const [method, path] = route.split(' ') as [string, string];
    const key = path.replace('*', '{id}');
    paths[key] = { ...paths[key], [method.toLowerCase()]: describe(method, path, described) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'agent-fsm',
      version: '1',
      description: 'Spans, logs and metrics come by OTLP, which is not described here.',
    },
    security: [{ token: [] }, {}],
    paths,
    components: {
      securitySchemes: {
        token: {
          type: 'http',
          scheme: 'bearer',
          description: 'The `api_token` or one of the `tokens`, if any is set.',
        },
      },
      responses: { error: { description: 'What went wrong.', ...json(z.object({ error: z.string() })) } },
    },
  };
}
