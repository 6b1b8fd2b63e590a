import { useEffect, useState } from 'preact/hooks';
import type { Picture } from '../../insights/answers.js';
import type { Drawing } from '../picture/lines.js';
import { type Params, queryOf } from './address.js';

const TOKEN = 'agent-fsm-token';
const POLL_MS = 5000;

/** It has `changed` when something has been stored, `locked` when the token is refused, and `failed` when storing fails. */
const news = new EventTarget();

export const hasToken = (): boolean => localStorage.getItem(TOKEN) !== null;

export function setToken(token: string | undefined): void {
  if (token) localStorage.setItem(TOKEN, token);
  else localStorage.removeItem(TOKEN);
}

async function request<Answer>(path: string, body?: unknown, method = 'GET'): Promise<Answer> {
  const headers = hasToken() ? { authorization: `Bearer ${localStorage.getItem(TOKEN)}` } : undefined;
  const options = { method, headers, body: JSON.stringify(body) };
  const response = await fetch(`v1/${path}`, options).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.status === 401) news.dispatchEvent(new CustomEvent('locked', { detail: answer?.error }));
  if (!response?.ok || !answer) throw new Error(answer?.error ?? 'the service does not answer');
  return answer;
}

/** Stores or deletes something, and says whether that worked. */
export async function store(path: string, body: unknown, method = 'POST'): Promise<boolean> {
  const error = await request(path, body, method).then(
    () => undefined,
    ({ message }: Error) => message,
  );
  news.dispatchEvent(new CustomEvent(error ? 'failed' : 'changed', { detail: error }));
  return !error;
}

export function useNews(type: string, hear: (detail: string | undefined) => void): void {
  useEffect(() => {
    const listener = (event: Event): void => hear((event as CustomEvent).detail ?? undefined);
    news.addEventListener(type, listener);
    return () => news.removeEventListener(type, listener);
  }, [type]);
}

export interface Loaded<Answer> {
  data?: Answer | undefined;
  error?: string;
}

/** An answer that keeps itself up to date while the page is in view. The last one stands until the next has come. */
export function useAnswer<Answer>(route: string, params: Params = {}): Loaded<Answer> {
  const [loaded, setLoaded] = useState<Loaded<Answer>>({});
  const [round, setRound] = useState(0);
  const again = (): void => setRound((count) => count + 1);
  const path = `${route}?${queryOf(params)}`;
  useNews('changed', again);
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    const poll = (): void => {
      timer = window.setTimeout(() => (document.hidden ? poll() : again()), POLL_MS);
    };
    request<Answer>(path)
      .then(
        (data) => wanted && setLoaded({ data }),
        ({ message }: Error) => wanted && setLoaded(({ data }) => ({ data, error: message })),
      )
      .finally(() => wanted && poll());
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, round]);
  return loaded;
}

/** A machine, laid out here so that it costs the service nothing. It is drawn again only when `version` changes. */
export function useDrawing(route: string, params: Params, version?: unknown): Loaded<Drawing> {
  const [loaded, setLoaded] = useState<Loaded<Drawing>>({});
  const path = `${route}?${queryOf(params)}`;
  useEffect(() => {
    Promise.all([request<Picture>(path), import('../picture/drawing.js')])
      .then(([picture, { draw }]) => setLoaded({ data: draw(picture) }))
      .catch(({ message }: Error) => setLoaded({ error: message }));
  }, [path, version]);
  return loaded;
}
