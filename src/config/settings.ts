import { z } from 'zod';
import { configSchema } from './schema.js';

export const ENV_PREFIX = 'AGENT_FSM_';

export interface Setting {
  /** Dotted, such as `export.url`. */
  path: string;
  env: string;
  schema: z.core.JSONSchema.JSONSchema;
}

function flatten(schema: z.core.JSONSchema.JSONSchema, path: string[]): Setting[] {
  if (!schema.properties) return [{ path: path.join('.'), env: ENV_PREFIX + path.join('_').toUpperCase(), schema }];
  return Object.entries(schema.properties).flatMap(([key, inner]) =>
    flatten(inner as z.core.JSONSchema.JSONSchema, [...path, key]),
  );
}

/** The config schema as a flat list. */
export const listSettings = (): Setting[] => flatten(z.toJSONSchema(configSchema), []);

/** A setting given outside the file. `source` is the flag or variable that gave it. */
export interface Override {
  path: string;
  value: unknown;
  source: string;
}
