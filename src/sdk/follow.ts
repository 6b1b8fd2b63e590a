import { parseModels } from '../model/file.js';
import type { Models } from '../model/models.js';
import { object } from '../otlp/json-document.js';

export interface FollowOptions {
  /** The base URL of `agent-fsm serve`. */
  url: string;
  /** Its `api_token`, if it has one. */
  token?: string;
  everySeconds?: number;
}

const TIMEOUT_MS = 10_000;

/** Fetches the service's current model now, and again whenever it changes. Returns how to stop. */
export function follow(
  { url, token, everySeconds = 60 }: FollowOptions,
  use: (models: Models) => void,
  report: (error: unknown) => void,
): () => void {
  let version: unknown;
  async function get(path: string): Promise<unknown> {
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`${url.replace(/\/$/, '')}${path}`, {
      headers,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const body = await response.text();
    if (!response.ok) throw new Error(`the service answered ${response.status} when asked for its model`);
    return JSON.parse(body);
  }
  async function poll(): Promise<void> {
    const { current } = object(await get('/v1/models?decisions=0'));
    if (typeof current !== 'string' || current === version) return;
    use(parseModels(await get(`/v1/models/${current}`), url));
    version = current;
  }
  const tick = (): void => void poll().catch(report);
  const timer = setInterval(tick, 1000 * everySeconds).unref();
  tick();
  return () => clearInterval(timer);
}
