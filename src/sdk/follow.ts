import { text } from 'node:stream/consumers';
import { call, succeeded } from '../config/http-client.js';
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

const TIMEOUT_SECONDS = 10;

/** Fetches the service's current model now, and again whenever it changes. Returns how to stop. */
export function follow(
  { url, token, everySeconds = 60 }: FollowOptions,
  use: (models: Models) => void,
  report: (error: unknown) => void,
): () => void {
  let version: unknown;
  async function get(path: string): Promise<unknown> {
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    const target = new URL(url.replace(/\/$/, '') + path);
    return call(target, { headers, timeoutSeconds: TIMEOUT_SECONDS }, async (response) => {
      if (!succeeded(response)) throw new Error(`the service answered ${response.statusCode} when asked for its model`);
      return JSON.parse(await text(response));
    });
  }
  async function poll(): Promise<void> {
    const { current } = object(await get('/v1/models?decisions=0'));
    if (typeof current !== 'string' || current === version) return;
    use(parseModels(await get(`/v1/models/${current}`), new URL(url).origin));
    version = current;
  }
  const tick = (): void => void poll().catch(report);
  const timer = setInterval(tick, 1000 * everySeconds).unref();
  tick();
  return () => clearInterval(timer);
}
