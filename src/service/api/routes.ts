import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { causeOf } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { decodeText } from '../../config/text-file.js';
import type { Access } from '../../insights/runs/views.js';
import type { Backend } from '../backend.js';
import type { Context } from '../context.js';
import { HttpError, statusFor } from '../http-error.js';
import type { BodyReader, SizeLimit } from '../ingest/body.js';
import { accessOf, FULL_ACCESS, hasTokens, requireAccess, requireToken } from './access.js';
import { checkMessages } from './check.js';
import { consoleRoutes } from './console.js';
import { isForeign } from './host.js';
import { openApi } from './openapi.js';
import type { Operation } from './operation.js';
import { OPERATIONS, type OperationName } from './operations.js';
import { createReporter } from './reporter.js';
import { json, plain, type Route, type Routes, withToken } from './server.js';

/** Parsing takes the serving thread, so a body is kept small. The CLI sends a large label file in parts. */
const BODY_LIMIT: SizeLimit = { bytes: 4 * 1024 * 1024, advice: '; send it in parts' };
const FORM_LIMIT: SizeLimit = { bytes: 4096, advice: '; the form has only the field "token"' };
/** An answer may hold a conversation, which no browser or proxy is to keep. */
const NO_STORE = { 'cache-control': 'no-store' };

/** A browser cannot send a bearer token, so for a page the token may also be the password that it asks for. */
function passwordAsBearer(authorization: string | undefined): string | undefined {
  const login = /^Basic +([^ ].*)$/i.exec(authorization ?? '')?.[1];
  return login ? String(Buffer.from(login, 'base64')).replace(/^[^:]*:/, 'Bearer ') : authorization;
}

/** A link cannot bear a token, so the console opens the report by posting a form that has it. */
const tokenInForm = (body: Buffer): string => `Bearer ${new URLSearchParams(String(body)).get('token') ?? ''}`;

/** Whoever may send spans may ask for a check, and so may the holder of a token for the API. */
function authoriseCheck({ headers, socket }: IncomingMessage, config: Config): Access {
  const { ingest_token, tls } = config;
  const access = accessOf(config, headers.authorization);
  if (access) return access;
  if (ingest_token) requireToken(headers.authorization, ingest_token, 'ingest_token or the api_token');
  else if (headers.origin) throw new HttpError(403, 'requests from a web page need an ingest_token or an api_token');
  if (tls.ca_file && !(socket as TLSSocket).authorized)
    throw new HttpError(
      403,
      'this route needs the api_token, or a client certificate from an authority in tls.ca_file',
    );
  return FULL_ACCESS;
}

/** The console, the check, and the routes behind the API's tokens: the report, and one for each of `OPERATIONS`. */
export function apiRoutes(context: Context, backend: Backend, bodies: BodyReader, isLoopback: () => boolean): Routes {
  const { config } = context;
  const report = createReporter(context, backend.learning);
  const limit = bodies.limit.bytes < BODY_LIMIT.bytes ? bodies.limit : BODY_LIMIT;

  function authorise(request: IncomingMessage, authorization: string | undefined): Access {
    if (hasTokens(config)) return requireAccess(config, authorization);
    if (!isLoopback())
      throw new HttpError(401, 'this route is closed: the listener is not loopback, and no api_token is set');
    // Any web page can post to loopback, and only browsers say where from.
    if (isForeign(request, config)) throw new HttpError(403, 'requests from a web page need an api_token');
    return FULL_ACCESS;
  }

  /** The body counts against the bytes in flight until `use` is done with it. */
  async function withBody<Result>(request: IncomingMessage, most: SizeLimit, use: (body: Buffer) => Result) {
    const lease = { bytes: 0 };
    try {
      return await use(await bodies.read(request, lease, most));
    } finally {
      bodies.budget.release(lease);
    }
  }

  const reportRoute: Route = async (request) => {
    const posted = request.method === 'POST';
    try {
      const authorization = posted
        ? await withBody(request, FORM_LIMIT, tokenInForm)
        : passwordAsBearer(request.headers.authorization);
      const body = await report(authorise(request, authorization));
      return { status: 200, type: 'text/html; charset=utf-8', body, headers: NO_STORE };
    } catch (error) {
      const ask = hasTokens(config) && !posted && statusFor(error) === 401;
      return plain(statusFor(error), causeOf(error), ask ? { 'www-authenticate': 'Basic realm="agent-fsm"' } : {});
    }
  };

  const operationRoute =
    (operation: OperationName): Route =>
    async (request, name) => {
      try {
        const access = authorise(request, request.headers.authorization);
        if (access.role === 'read' && !operation.startsWith('GET '))
          throw new HttpError(403, 'this token may only read; a change needs one with the role "write"');
        if (access.services && (OPERATIONS[operation] as Operation).allServices)
          throw new HttpError(403, 'this changes the models of every service, so it needs a token for all of them');
        const query = request.url!.replace(/^[^?]*\??/, '');
        const answer = await withBody(request, limit, (body) =>
          backend.call(operation, { name, query, body: decodeText(body), access }),
        );
        return { ...json(200, answer), headers: NO_STORE };
      } catch (error) {
        return json(statusFor(error), { error: causeOf(error) });
      }
    };

  const checkLimit = { bytes: limit.bytes, advice: '; shorten the longest tool results' };
  const checkRoute: Route = async (request) => {
    try {
      const access = authoriseCheck(request, config);
      const decision = await withBody(request, checkLimit, (body) =>
        checkMessages(decodeText(body), backend.learning.models, config, access),
      );
      context.metrics.checks_total.inc({ result: decision.allow ? 'allowed' : 'refused' });
      return json(200, decision);
    } catch (error) {
      context.metrics.checks_total.inc({ result: 'error' });
      return json(statusFor(error), { error: causeOf(error) });
    }
  };

  const names = Object.keys(OPERATIONS) as OperationName[];
  return {
    ...consoleRoutes(),
    'GET /v1/openapi.json': withToken('api_token', () => json(200, openApi())),
    'GET /report': withToken('api_token', reportRoute),
    'POST /report': withToken('api_token', reportRoute),
    'POST /v1/check': withToken('ingest_token', checkRoute),
    ...Object.fromEntries(names.map((name) => [name, withToken('api_token', operationRoute(name))])),
  };
}
