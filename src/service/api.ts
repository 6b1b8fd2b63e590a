import type { IncomingHttpHeaders } from 'node:http';
import { causeOf } from '../config/input-error.js';
import { decodeText } from '../config/text-file.js';
import type { Backend } from './backend.js';
import type { BodyReader } from './body.js';
import type { Context } from './context.js';
import { plain, type Reply, type Route, type Routes } from './http.js';
import { TITLES } from './operations.js';
import { Refusal, statusFor } from './refusal.js';
import { requireToken } from './token.js';

/** Parsing takes the serving thread, so a body is kept small. The CLI sends a large label file in parts. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;

const json = (status: number, content: unknown): Reply => ({
  status,
  type: 'application/json',
  body: `${JSON.stringify(content)}\n`,
});

function authorise(headers: IncomingHttpHeaders, token: string | undefined, loopback: boolean): void {
  if (token) requireToken(headers.authorization, token, 'api_token');
  else if (!loopback)
    throw new Refusal(401, 'this route is closed: the listener is not loopback, and no api_token is set');
  // Any web page can post to loopback, and only browsers say where from.
  else if (headers.origin) throw new Refusal(403, 'requests from a web page need an api_token');
}

/** The routes that read runs or change models. */
export function apiRoutes(
  { config }: Context,
  backend: Backend,
  bodies: BodyReader,
  isLoopback: () => boolean,
): Routes {
  const routes: Routes = {};
  for (const title of TITLES) {
    const [method, path] = title.split(' ') as [string, string];
    routes[path] ??= {};
    routes[path][method] = async (request, name) => {
      const lease = { bytes: 0 };
      try {
        authorise(request.headers, config.api_token, isLoopback());
        const body = await bodies.read(request, lease);
        if (body.length > MAX_BODY_BYTES)
          throw new Refusal(413, `the body is larger than ${MAX_BODY_BYTES} bytes; send it in parts`);
        return json(
          200,
          await backend.call(title, { name, query: request.url!.split('?')[1] ?? '', body: decodeText(body) }),
        );
      } catch (error) {
        const status = statusFor(error);
        return {
          ...json(status, { error: causeOf(error) }),
          headers: status === 401 ? { 'www-authenticate': 'Bearer' } : {},
        };
      } finally {
        bodies.release(lease);
      }
    };
  }
  return routes;
}

/** `GET /report`. A browser cannot send a bearer token, so here the token may also be the password that it asks for. */
export const reportRoute =
  ({ config }: Context, report: () => Promise<string>, isLoopback: () => boolean): Route =>
  async ({ headers }) => {
    const login = /^Basic +(.+)$/i.exec(headers.authorization ?? '')?.[1];
    const authorization = login
      ? Buffer.from(login, 'base64')
          .toString()
          .replace(/^[^:]*:/, 'Bearer ')
      : headers.authorization;
    try {
      authorise({ ...headers, authorization }, config.api_token, isLoopback());
      return {
        status: 200,
        type: 'text/html; charset=utf-8',
        body: await report(),
        headers: { 'cache-control': 'no-store' },
      };
    } catch (error) {
      const ask = config.api_token && statusFor(error) === 401;
      return {
        ...plain(statusFor(error), causeOf(error)),
        headers: ask ? { 'www-authenticate': 'Basic realm="agent-fsm"' } : {},
      };
    }
  };
