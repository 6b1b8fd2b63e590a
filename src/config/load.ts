import { parse } from 'yaml';
import { InputError } from './input-error.js';
import { parseConfig, suggestName } from './parse.js';
import type { Config } from './schema.js';
import type { Override } from './settings.js';
import { ENV_PREFIX, listSettings } from './settings.js';
import { standardSettings } from './standard-env.js';
import { readYaml } from './yaml-file.js';

function fromEnvironment(env: NodeJS.ProcessEnv): Override[] {
  const settings = new Map(listSettings().map((setting) => [setting.env, setting]));
  return Object.entries(env).flatMap(([source, text]): Override[] => {
    if (!source.startsWith(ENV_PREFIX) || !text) return [];
    const setting = settings.get(source);
    if (!setting) {
      // Other names must pass: Kubernetes sets AGENT_FSM_PORT and its kin for a service called agent-fsm.
      const guess = suggestName(source, [...settings.keys()]);
      if (guess) throw new InputError(`unknown setting ${source} in the environment; did you mean ${guess}?`);
      return [];
    }
    try {
      // The parser's warnings quote the value, which may be a secret.
      const value = setting.schema.type === 'string' ? text : parse(text, { logLevel: 'error' });
      return [{ path: setting.path, source, value }];
    } catch {
      throw new InputError(`${source}: not a valid YAML value`);
    }
  });
}

/** Sets a dotted path, unless the file has something other than a section there: the schema will report that. */
function setAt(settings: unknown, [key, ...rest]: string[], value: unknown): void {
  if (typeof settings !== 'object' || !settings || !key) return;
  const section = settings as Record<string, unknown>;
  section[key] = rest.length ? (section[key] ?? {}) : value;
  setAt(section[key], rest, value);
}

const valueAt = (settings: unknown, path: string): unknown =>
  path.split('.').reduce((section, key) => (section as Record<string, unknown> | undefined)?.[key], settings);

/** An empty value stands for the default, and a number may be in quotes. */
function coerceValues(settings: unknown): void {
  for (const { path, schema } of listSettings()) {
    const value = valueAt(settings, path);
    const numeric =
      (schema.type === 'number' || schema.type === 'integer') && typeof value === 'string' && /^[\d.]+$/.test(value);
    if (value === null || numeric) setAt(settings, path.split('.'), numeric ? Number(value) : undefined);
  }
}

/**
 * Reads the settings. Flags win over the environment, which wins over the file. With `exporting`, the standard
 * OpenTelemetry variables fill in what all of those leave open.
 */
export function loadConfig(
  file: string | undefined,
  env: NodeJS.ProcessEnv,
  flags: Override[] = [],
  exporting = false,
): Config {
  const { content: settings, placeOf } = file
    ? readYaml(file, 'config file')
    : { content: {}, placeOf: () => 'config' };
  const overrides = [...fromEnvironment(env), ...flags];
  coerceValues(settings);
  for (const { path, value } of overrides) setAt(settings, path.split('.'), value);
  const open = ({ path }: Pick<Override, 'path'>): boolean => valueAt(settings, path) === undefined;
  const standard = exporting ? standardSettings(env, !open({ path: 'export.url' })).filter(open) : [];
  for (const { path, value } of standard) setAt(settings, path.split('.'), value);
  const sourceOf = (path: PropertyKey[]): string | undefined =>
    [...standard, ...overrides].findLast((given) => `${path.join('.')}.`.startsWith(`${given.path}.`))?.source;
  return parseConfig(settings, (path) => sourceOf(path) ?? placeOf(path));
}
