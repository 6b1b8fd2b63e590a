import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { readTls } from '../config/tls.js';
import { sum } from '../learners/data.js';
import type { Models } from '../model/models.js';
import { apiRoutes, reportRoute } from './api.js';
import type { Backend } from './backend.js';
import { BodyReader } from './body.js';
import type { Context } from './context.js';
import { openEmbedded } from './embedded.js';
import { HttpServer, plain, type Reply } from './http.js';
import type { Log } from './log.js';
import { createMetrics } from './metrics.js';
import { createReception } from './reception.js';
import { createReporter } from './reporter.js';
import { tracesRoute } from './traces-route.js';

export interface Service {
  url: string;
  /** Answers the requests in progress, then saves the state. */
  stop(): Promise<void>;
}

export type OpenBackend = (context: Context, given: Models | undefined) => Promise<Backend>;

async function scrape({ metrics }: Context, backend: Backend, bodies: BodyReader): Promise<Reply> {
  const held = backend.measure();
  backend.learning.measure();
  metrics.inflight_bytes.set(bodies.inflight);
  metrics.runs_open.set(sum(held.map(({ open }) => open)));
  metrics.spans_remembered.set(sum(held.map(({ spans }) => spans)));
  return { status: 200, type: metrics.registry.contentType, body: await metrics.scrape() };
}

export async function startService(
  config: Config,
  models: Models | undefined,
  log: Log,
  open: OpenBackend = openEmbedded,
): Promise<Service> {
  const metrics = createMetrics();
  const context: Context = { config, metrics, log };
  const tls = readTls(config.tls, 'tls');
  if (tls.ca && !tls.cert) throw new InputError('tls.ca_file needs a tls.cert_file and a tls.key_file');
  const backend = await open(context, models);
  const bodies = new BodyReader(config.limits);
  const receive = createReception(context, backend.accept, bodies);
  const readiness = (): Reply => {
    const why = server.stopping ? 'stopping' : backend.unready();
    return why ? plain(503, why) : plain(200, 'ready');
  };

  const server: HttpServer = new HttpServer(
    {
      '/v1/traces': { POST: tracesRoute(receive, bodies, Boolean(tls.ca)) },
      '/healthz': { GET: () => plain(200, 'ok') },
      '/readyz': { GET: readiness },
      '/metrics': { GET: () => scrape(context, backend, bodies) },
      '/report': { GET: reportRoute(context, createReporter(context, backend.learning), () => server.loopback) },
      ...apiRoutes(context, backend, bodies, () => server.loopback),
    },
    log,
    tls,
  );
  const grpc = config.listen_grpc
    ? await (await import('./grpc-server.js')).listenGrpc(config, tls, receive, bodies)
    : undefined;
  const url = await server.listen(config.listen);
  backend.started?.(url);
  log.info({ url, grpc: grpc?.address, export: backend.output, model: backend.learning.models?.version }, 'listening');

  return {
    url,
    async stop() {
      const graceMs = 1000 * (config.export.timeout_seconds + 2);
      await Promise.all([server.stop(graceMs), grpc?.stop(graceMs), backend.learning.rebuilder.close()]);
      await backend.close();
      log.info('stopped');
    },
  };
}
