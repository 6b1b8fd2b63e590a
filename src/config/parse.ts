import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { loadDeclaration } from './declared.js';
import { InputError } from './input-error.js';
import { withWebhook } from './notify.js';
import { type Config, configSchema } from './schema.js';
import { listSettings } from './settings.js';

/** The known name that `name` is probably a misspelling of. */
export function suggestName(name: string, known: string[]): string | undefined {
  const best = closest(name, known);
  return distance(name, best) <= 2 ? best : undefined;
}

function unknownSetting(name: string): string {
  const paths = listSettings().map(({ path }) => path);
  const guess =
    suggestName(name, [...paths, ...paths.map((path) => path.split('.')[0]!)]) ??
    paths.find((path) => path.endsWith(`.${name}`));
  return `unknown setting "${name}"${guess ? `; did you mean "${guess}"?` : ''}`;
}

/** Checks settings and fills in the defaults. `sourceOf` says where a setting was given, for error messages. */
export function parseConfig(given: unknown, sourceOf: (path: PropertyKey[]) => string = () => 'config'): Config {
  const result = configSchema.safeParse(given);
  if (result.success) {
    const sources = [result.data, ...result.data.agents].flatMap(({ declared }) => declared ?? []);
    const declarations = new Map(sources.map((source) => [source, loadDeclaration(source)]));
    const notify = withWebhook(result.data.notify, result.data.alarm.webhook_url);
    return { ...result.data, notify, declarations, keyring: [] };
  }
  const describe = (issue: z.core.$ZodIssue): string[] => {
    if (issue.code === 'unrecognized_keys')
      return issue.keys
        .map((key) => [...issue.path, key])
        .map((path) => `${sourceOf(path)}: ${unknownSetting(path.join('.'))}`);
    // A header that lacks the space after its colon is all key, secret included.
    const shown =
      issue.code === 'invalid_key' && issue.path.at(-2) === 'headers' ? issue.path.slice(0, -1) : issue.path;
    return [`${sourceOf(issue.path)}: ${shown.join('.') || 'the settings'}: ${issue.message}`];
  };
  throw new InputError(result.error.issues.flatMap(describe).join('\n'));
}
