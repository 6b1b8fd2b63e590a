import { useEffect, useState } from 'preact/hooks';
import type { Picture } from '../../insights/answers.js';
import type { Drawing } from '../picture/lines.js';
import { type Params, queryOf } from './address.js';

const TOKEN = 'agent-fsm-token';
const POLL_MS = 5000;
/** The service says within five seconds that its database is behind. */
const TIMEOUT_SECONDS = 8;

/** It has `changed` when something has been stored, `locked` when the token is refused, and `failed` when storing fails. */
const events = new EventTarget();

export const getToken = (): string | null => localStorage.getItem(TOKEN);

export function setToken(token: string | undefined): void {
  if (token) localStorage.setItem(TOKEN, token);
  else localStorage.removeItem(TOKEN);
}

const pathOf = (route: string, params: Params): string => `${route}?${queryOf(params)}`;

interface Call {
  method?: string;
  body?: unknown;
  seconds?: number | undefined;
}

async function request<Answer>(path: string, { method, body, seconds = TIMEOUT_SECONDS }: Call = {}): Promise<Answer> {
  const [token, signal] = [getToken(), AbortSignal.timeout(1000 * seconds)];
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`v1/${path}`, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {});
  const answer = await response?.json().catch(() => undefined);
  if (response?.status === 401 && token === getToken())
    events.dispatchEvent(new CustomEvent('locked', { detail: answer?.error }));
  if (response?.ok && answer) return answer;
  const silence = signal.aborted ? `the service did not answer in ${seconds} seconds` : 'the service does not answer';
  throw new Error(answer?.error ?? silence);
}

/** Stores or deletes something, and gives the answer if that worked. */
export async function store<Answer = object>(path: string, call: Call): Promise<Answer | undefined> {
  try {
    const answer = await request<Answer>(path, { method: 'POST', ...call });
    events.dispatchEvent(new CustomEvent('changed'));
    return answer;
  } catch (error) {
    events.dispatchEvent(new CustomEvent('failed', { detail: (error as Error).message }));
    return undefined;
  }
}

export const remove = (path: string): Promise<object | undefined> => store(path, { method: 'DELETE' });

export function useApiEvent(type: string, hear: (detail: string | undefined) => void): void {
  useEffect(() => {
    const listener = (event: Event): void => hear((event as CustomEvent).detail ?? undefined);
    events.addEventListener(type, listener);
    return () => events.removeEventListener(type, listener);
  }, [type]);
}

export interface Loaded<Answer> {
  data?: Answer | undefined;
  /** When the data came. */
  at?: number | undefined;
  /** The data answers an earlier question, such as another filter's. */
  waiting?: boolean;
  error?: string;
}

interface LoadOptions {
  /** It loads again when this changes. */
  version?: unknown;
  /** Whether to load again after a pause. */
  repeats?(failed: boolean): boolean;
}

/** Loads a path, and again when that changes. The last answer stands until the next has come. */
function useLoaded<Answer>(
  path: string,
  load: (path: string) => Promise<Answer>,
  { version, repeats }: LoadOptions,
): Loaded<Answer> {
  const [loaded, setLoaded] = useState<Loaded<Answer> & { path?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    const poll = (): void => {
      timer = window.setTimeout(() => (document.hidden ? poll() : setRound(round + 1)), POLL_MS);
    };
    const settle = (next: Loaded<Answer>): void => {
      if (!wanted) return;
      setLoaded((last) => ({ ...(next.error && last.path === path ? last : {}), ...next, path }));
      if (repeats?.(next.error !== undefined)) poll();
    };
    load(path).then(
      (data) => settle({ data, at: Date.now() }),
      ({ message }: Error) => settle({ error: message }),
    );
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, version, round]);
  return loaded.path === path ? loaded : { data: loaded.data, waiting: true };
}

/** An answer that keeps itself up to date while the page is in view. */
export function useAnswer<Answer>(route: string, params: Params = {}): Loaded<Answer> {
  const [changes, setChanges] = useState(0);
  useApiEvent('changed', () => setChanges((count) => count + 1));
  return useLoaded<Answer>(pathOf(route, params), request, { version: changes, repeats: () => true });
}

/** An answer that costs another system work, and so is asked for only when `version` changes. */
export function useOnce<Answer>(route: string, params: Params, version: unknown, seconds: number): Loaded<Answer> {
  return useLoaded(pathOf(route, params), (path) => request<Answer>(path, { seconds }), { version });
}

/** A machine, laid out here so that it costs the service nothing. It is drawn again only when `version` changes. */
export function useDrawing(route: string, params: Params, version: unknown): Loaded<Drawing> {
  const load = async (path: string): Promise<Drawing> => {
    const script = import('../picture/drawing.js').catch(() => {
      throw new Error('the script that draws it did not load; reload the page');
    });
    const [picture, { draw }] = await Promise.all([request<Picture>(path), script]);
    return draw(picture);
  };
  return useLoaded(pathOf(route, params), load, { version, repeats: (failed) => failed });
}
