import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { causeOf, InputError } from '../config/input-error.js';
import { decodeText } from '../config/text-file.js';
import { statusOf } from '../engine/status.js';
import { object } from '../otlp/json-document.js';
import type { BodyReader } from './body.js';
import type { Context } from './context.js';
import type { Reply, Routes } from './http.js';
import { jsonBody, type Operations, storeOperations } from './operations.js';
import { Refusal } from './refusal.js';
import type { Scorer } from './scorer.js';

/** Parsing takes the serving thread, so a body is kept small. The CLI sends a large label file in parts. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const json = (status: number, content: unknown): Reply => ({
  status,
  type: 'application/json',
  body: `${JSON.stringify(content)}\n`,
});

function authorise({ headers }: IncomingMessage, token: string | undefined, loopback: boolean): void {
  if (token) {
    const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
    if (!timingSafeEqual(digest(given), digest(token)))
      throw new Refusal(401, 'this route needs the header "Authorization: Bearer" with the api_token');
  } else if (!loopback)
    throw new Refusal(401, 'this route is closed: the listener is not loopback, and no api_token is set');
  // Any web page can post to loopback, and only browsers say where from.
  else if (headers.origin) throw new Refusal(403, 'requests from a web page need an api_token');
}

/** The routes that read runs or change models. */
export function apiRoutes(
  { config, data }: Context,
  scorer: Scorer,
  bodies: BodyReader,
  isLoopback: () => boolean,
): Routes {
  const { engine, archiver, rebuilder } = scorer;
  const operations: Operations = {
    ...storeOperations(
      data.registry,
      (labels) => archiver.addLabels(labels, 'api'),
      () => {
        engine.runs.models = data.registry.current;
      },
    ),
    'POST /v1/rebuild': ({ body }) => rebuilder.request('request', object(jsonBody(body)).force === true),
    'GET /v1/runs/*': ({ name }) => {
      const run = engine.find(name);
      const status = run && statusOf(run);
      if (!status) throw new Refusal(404, 'no open or recently closed run has this trace or conversation id');
      return status;
    },
  };

  const routes: Routes = {};
  for (const [title, operation] of Object.entries(operations)) {
    const [method, path] = title.split(' ') as [string, string];
    routes[path] ??= {};
    routes[path][method] = async (request, name) => {
      const lease = { bytes: 0 };
      try {
        authorise(request, config.api_token, isLoopback());
        const body = await bodies.read(request, lease);
        if (body.length > MAX_BODY_BYTES)
          throw new Refusal(413, `the body is larger than ${MAX_BODY_BYTES} bytes; send it in parts`);
        return json(
          200,
          await operation({ name, query: new URLSearchParams(request.url!.split('?')[1]), body: decodeText(body) }),
        );
      } catch (error) {
        const status = error instanceof Refusal ? error.status : error instanceof InputError ? 400 : 503;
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
