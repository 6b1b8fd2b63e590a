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

export function fingerprintParams({ service, environment, agent, finding, rule, tool }: ProblemFingerprint): Params {
  return { service, environment, agent, finding, rule, tool };
}

/** The runs of one problem. */
export const problemAddress = (problem: ProblemFingerprint, more: Params = {}): string =>
  addressOf('runs', { ...more, ...fingerprintParams(problem) });

/** One id may be in use in several services and environments. The page opens at the `step`, or else at the one that breaks the `rule`. */
export const runAddress = (
  { id, service, environment }: { id: string; service: string; environment?: string | undefined },
  { step, rule }: { step?: number | null | undefined; rule?: string | undefined } = {},
): string => addressOf('run', { id, service, environment, step: step?.toString(), rule });
