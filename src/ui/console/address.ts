// A view and its settings stand after the `#`, so that a page works from a file or under any path of a proxy.
import type { ProblemFingerprint } from '../../archive/triage.js';

export type Params = Record<string, string | undefined>;

export const queryOf = (params: Params): string =>
  String(new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => Boolean(pair[1]))));

export const addressOf = (view: string, params: Params = {}): string =>
  `#/${view}?${queryOf(params)}`.replace(/\?$/, '');

export function parseAddress(hash: string): { view: string; params: Params } {
  const [, view = '', query] = /^#\/([^?]*)(.*)/.exec(hash) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** The runs of one problem. */
export const problemAddress = (
  { service, environment, agent, finding, rule, tool }: ProblemFingerprint,
  more: Params = {},
): string => addressOf('runs', { ...more, service, environment, agent, finding, rule, tool });
