import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { DELETED } from '../../archive/deletions.js';
import { causeOf } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { decodeText } from '../../config/text-file.js';
import type { Backend } from '../backend.js';
import type { Context } from '../context.js';
import { HttpError, statusFor } from '../http-error.js';
import type { BodyReader, SizeLimit } from '../ingest/body.js';
import type { Learning } from '../learning/learning.js';
import { onThread } from '../learning/thread.js';
import { bears, requireToken } from '../token.js';
import { checkMessages } from './check.js';
import { consoleRoutes } from './console.js';
import { isForeign } from './host.js';
import { openApi } from './openapi.js';
import { OPERATIONS, type OperationName } from './operations.js';
import { behind, json, plain, type Route, type Routes } from './server.js';

/** Parsing takes the serving thread, so a body is kept small. The CLI sends a large label file in parts. */
const BODY_LIMIT: SizeLimit = { bytes: 4 * 1024 * 1024, advice: '; send it in parts' };

/** A browser cannot send a bearer token, so for a page the token may also be the password that it asks for. */
function passwordAsBearer(authorization: string | undefined): string | undefined {
  const login = /^Basic +([^ ].*)$/i.exec(authorization ?? '')?.[1];
  return login ? String(Buffer.from(login, 'base64')).replace(/^[^:]*:/, 'Bearer ') : authorization;
}

/** A page takes as long to make as a rebuild or two, so it is kept for this many times that, until the next rebuild, change of model or deletion. */
const KEPT_TIMES = 10;

/** Makes the report on the current models, one at a time. */
function createReporter(context: Context, learning: Learning): () => Promise<string> {
  let making: Promise<string> | undefined;
  let kept: { page: string; version: string; until: number } | undefined;
  const make = async (): Promise<string> => {
    const [began, version] = [
      Date.now(),
      JSON.stringify([
        learning.models?.version,
        learning.host.registry.recentDecisions(1),
        learning.host.state.all(DELETED).size,
      ]),
    ];
    if (kept && kept.version === version && began < kept.until) return kept.page;
    kept = undefined;
    await learning.host.saveFinishedTurns();
    const page = await onThread(learning.host.thread, context, { name: 'report' }, learning.rebuilder.closing.signal);
    kept = { page, version, until: began + KEPT_TIMES * (Date.now() - began) };
    return page;
  };
  return () => {
    making ??= make().finally(() => {
      making = undefined;
    });
    return making;
  };
}

/** Whoever may send spans may ask for a check, and so may the holder of the `api_token`. */
function authoriseCheck({ headers, socket }: IncomingMessage, { api_token, ingest_token, tls }: Config): void {
  if (api_token && bears(headers.authorization, api_token)) return;
  if (ingest_token) requireToken(headers.authorization, ingest_token, 'ingest_token or the api_token');
  else if (headers.origin) throw new HttpError(403, 'requests from a web page need an ingest_token or an api_token');
  if (tls.ca_file && !(socket as TLSSocket).authorized)
    throw new HttpError(
      403,
      'this route needs the api_token, or a client certificate from an authority in tls.ca_file',
    );
}

/** The console, the check, and the routes behind the `api_token`: the report, and one for each of `OPERATIONS`. */
export function apiRoutes(context: Context, backend: Backend, bodies: BodyReader, isLoopback: () => boolean): Routes {
  const token = context.config.api_token;
  const report = createReporter(context, backend.learning);
  const limit = bodies.limit.bytes < BODY_LIMIT.bytes ? bodies.limit : BODY_LIMIT;

  function authorise(request: IncomingMessage, authorization: string | undefined): void {
    if (token) requireToken(authorization, token, 'api_token');
    else if (!isLoopback())
      throw new HttpError(401, 'this route is closed: the listener is not loopback, and no api_token is set');
    // Any web page can post to loopback, and only browsers say where from.
    else if (isForeign(request, context.config)) throw new HttpError(403, 'requests from a web page need an api_token');
  }

  const reportRoute: Route = async (request) => {
    try {
      authorise(request, passwordAsBearer(request.headers.authorization));
      const body = await report();
      return { status: 200, type: 'text/html; charset=utf-8', body, headers: { 'cache-control': 'no-store' } };
    } catch (error) {
      const ask = token && statusFor(error) === 401;
      return plain(statusFor(error), causeOf(error), ask ? { 'www-authenticate': 'Basic realm="agent-fsm"' } : {});
    }
  };

  const operationRoute =
    (operation: OperationName): Route =>
    async (request, name) => {
      const lease = { bytes: 0 };
      try {
        authorise(request, request.headers.authorization);
        const body = await bodies.read(request, lease, limit);
        const query = request.url!.replace(/^[^?]*\??/, '');
        return json(200, await backend.call(operation, { name, query, body: decodeText(body) }));
      } catch (error) {
        return json(statusFor(error), { error: causeOf(error) });
      } finally {
        bodies.budget.release(lease);
      }
    };

  const checkLimit = { bytes: limit.bytes, advice: '; shorten the longest tool results' };
  const checkRoute: Route = async (request) => {
    const lease = { bytes: 0 };
    try {
      authoriseCheck(request, context.config);
      const body = await bodies.read(request, lease, checkLimit);
      const decision = checkMessages(decodeText(body), backend.learning.models, context.config);
      context.metrics.checks_total.inc({ result: decision.allow ? 'allowed' : 'refused' });
      return json(200, decision);
    } catch (error) {
      context.metrics.checks_total.inc({ result: 'error' });
      return json(statusFor(error), { error: causeOf(error) });
    } finally {
      bodies.budget.release(lease);
    }
  };

  const names = Object.keys(OPERATIONS) as OperationName[];
  return {
    ...consoleRoutes(),
    'GET /v1/openapi.json': behind('api_token', () => json(200, openApi())),
    'GET /report': behind('api_token', reportRoute),
    'POST /v1/check': behind('ingest_token', checkRoute),
    ...Object.fromEntries(names.map((name) => [name, behind('api_token', operationRoute(name))])),
  };
}
