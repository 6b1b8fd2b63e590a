import { Document, isNode, LineCounter, parse, parseDocument } from 'yaml';
import { InputError } from './input-error.js';
import { nearMiss, parseConfig } from './parse.js';
import type { Config } from './schema.js';
import { ENV_PREFIX, listSettings } from './settings.js';
import { readText } from './text-file.js';

/** A setting given outside the file. `source` is the flag or variable that gave it. */
export interface Override {
  path: string;
  value: unknown;
  source: string;
}

function fromEnvironment(env: NodeJS.ProcessEnv): Override[] {
  const settings = new Map(listSettings().map((setting) => [setting.env, setting]));
  return Object.entries(env).flatMap(([source, text]): Override[] => {
    if (!source.startsWith(ENV_PREFIX) || !text) return [];
    const setting = settings.get(source);
    if (!setting) {
      // Other names must pass: Kubernetes sets AGENT_FSM_PORT and its kin for a service called agent-fsm.
      const guess = nearMiss(source, [...settings.keys()]);
      if (guess) throw new InputError(`unknown setting ${source} in the environment; did you mean ${guess}?`);
      return [];
    }
    try {
      return [{ path: setting.path, source, value: setting.schema.type === 'string' ? text : parse(text) }];
    } catch {
      throw new InputError(`${source}: not a valid YAML value`);
    }
  });
}

function readYaml(file: string, lineCounter: LineCounter): { document: Document; settings: unknown } {
  const text = readText(file, 'config file').normalize().replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  // YAML forbids tabs for indenting, so we look for the width that the author's editor gave them.
  const widened = [4, 2, 8].map((width) => text.replace(/^\t+/gm, (tabs) => ' '.repeat(width * tabs.length)));
  const valid = widened.find((each) => parseDocument(each).errors.length === 0);
  const document = parseDocument(valid ?? text, { lineCounter, merge: true });
  try {
    if (document.errors[0]) throw document.errors[0];
    return { document, settings: document.toJS() ?? {} };
  } catch (error) {
    // Later lines of the message quote the file, which may hold a secret.
    throw new InputError(`${file}: not valid YAML: ${(error as Error).message.split(/:?\n/)[0]}`);
  }
}

/** Sets a dotted path, unless the file has something other than a section there: the schema will report that. */
function apply(settings: unknown, [key, ...rest]: string[], value: unknown): void {
  if (typeof settings !== 'object' || !settings || !key) return;
  const section = settings as Record<string, unknown>;
  section[key] = rest.length ? (section[key] ?? {}) : value;
  apply(section[key], rest, value);
}

/** An empty value stands for the default, and a number may be in quotes. */
function loosen(settings: unknown): void {
  for (const { path, schema } of listSettings()) {
    const keys = path.split('.');
    const value = keys.reduce((section, key) => (section as Record<string, unknown> | undefined)?.[key], settings);
    const numeric =
      (schema.type === 'number' || schema.type === 'integer') && typeof value === 'string' && /^[\d.]+$/.test(value);
    if (value === null || numeric) apply(settings, keys, numeric ? Number(value) : undefined);
  }
}

/** Reads the settings. Flags win over the environment, which wins over the file. */
export function loadConfig(file: string | undefined, env: NodeJS.ProcessEnv, flags: Override[] = []): Config {
  const lines = new LineCounter();
  const { document, settings } = file ? readYaml(file, lines) : { document: new Document(), settings: {} };
  const overrides = [...fromEnvironment(env), ...flags];
  loosen(settings);
  for (const { path, value } of overrides) apply(settings, path.split('.'), value);
  return parseConfig(settings, (path) => {
    const override = overrides.findLast((given) => `${path.join('.')}.`.startsWith(`${given.path}.`));
    const node = document.getIn(path, true);
    return (
      override?.source ?? (isNode(node) && node.range ? `${file}:${lines.linePos(node.range[0]).line}` : `${file}`)
    );
  });
}
