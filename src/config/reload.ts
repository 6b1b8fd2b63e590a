import { isDeepStrictEqual } from 'node:util';
import type { Config } from './schema.js';
import { listSettings } from './settings.js';

/** The paths of the settings that differ. Values may be secrets, so none is given. */
function differences(a: Config, b: Config): string[] {
  const at = (config: Config, path: string): unknown =>
    path.split('.').reduce<unknown>((part, key) => (part as Record<string, unknown> | undefined)?.[key], config);
  return listSettings()
    .map(({ path }) => path)
    .filter((path) => !isDeepStrictEqual(at(a, path), at(b, path)));
}

/**
 * Puts the settings that can change while running into a config that is in use. Each is replaced whole, since caches
 * are keyed by them. Says which have changed, and which others differ and so need a restart.
 */
export function applySettings(config: Config, next: Config): { changed: string[]; needRestart: string[] } {
  const before = { ...config };
  const { rules, findings, agents, declared, declarations, notify, tokens, traces } = next;
  const alarm = { ...config.alarm, webhook_url: next.alarm.webhook_url, trace_url: next.alarm.trace_url };
  Object.assign(config, { rules, findings, agents, declared, declarations, alarm, notify, tokens, traces });
  const machines = isDeepStrictEqual(before.declarations, declarations) ? [] : ['declared'];
  return {
    changed: [...new Set([...differences(before, config), ...machines])],
    needRestart: differences(config, next),
  };
}
