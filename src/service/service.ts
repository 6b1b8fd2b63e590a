import type { IncomingMessage } from 'node:http';
import { InputError } from '../config/input-error.js';
import { openKeyring } from '../config/key-file.js';
import type { Config } from '../config/schema.js';
import { readTls } from '../config/tls.js';
import { sum } from '../ml/data.js';
import type { Models } from '../model/models.js';
import { OTLP_SIGNALS, SIGNAL_NAMES } from '../otlp/signals.js';
import { accessOf, sees } from './api/access.js';
import { hostGuard } from './api/host.js';
import { apiRoutes } from './api/routes.js';
import { HttpServer, plain, type Reply, type Routes } from './api/server.js';
import type { Backend } from './backend.js';
import { type Context, damageReporter } from './context.js';
import { openEmbedded } from './embedded.js';
import { BodyReader } from './ingest/body.js';
import { listenGrpc } from './ingest/grpc-server.js';
import { otlpRoute } from './ingest/otlp-route.js';
import { createReceiver } from './ingest/receiver.js';
import { reload } from './reload.js';
import { startRules } from './telemetry/findings.js';
import type { Log } from './telemetry/log.js';
import { createMetrics } from './telemetry/metrics.js';

export interface Service {
  url: string;
  /** Takes up the settings that can change while it runs. If `read` throws, the old ones stay. */
  reload(read: () => Config): void;
  /** Answers the requests in progress, then saves the state. */
  stop(): Promise<void>;
}

type OpenBackend = (context: Context, given: Models | undefined) => Promise<Backend>;

/** Series name services. Once a token is kept to some of them, it must not learn more by leaving that token out. */
function shownTo({ headers }: IncomingMessage, config: Config): ((service: string) => boolean) | undefined {
  if (config.tokens.every(({ services }) => services.includes('*'))) return undefined;
  const access = accessOf(config, headers.authorization) ?? { role: 'read', services: [] };
  return access.services && ((service) => sees(access, service));
}

async function scrape(
  { config, metrics }: Context,
  backend: Backend,
  bodies: BodyReader,
  request: IncomingMessage,
): Promise<Reply> {
  await startRules(metrics, config);
  const held = backend.measure();
  backend.learning.measure();
  metrics.inflight_bytes.set(bodies.budget.used);
  metrics.runs_open.set(sum(held.map(({ runs }) => runs.open)));
  metrics.spans_remembered.set(sum(held.map(({ runs }) => runs.spans)));
  metrics.logs_waiting.set(sum(held.map(({ logs }) => logs.waiting.spans)));
  return { status: 200, type: metrics.registry.contentType, body: await metrics.scrape(shownTo(request, config)) };
}

export async function startService(
  config: Config,
  models: Models | undefined,
  log: Log,
  open: OpenBackend = openEmbedded,
): Promise<Service> {
  config.keyring = openKeyring(config, (file) =>
    log.info({ file }, 'a storage key was made; back it up apart from the data'),
  );
  const metrics = createMetrics();
  metrics.config_last_reload_successful.set(1);
  const context: Context = { config, metrics, log, onDamage: damageReporter({ config, metrics, log }) };
  const tls = readTls(config.tls, 'tls');
  if (tls.ca && !tls.cert) throw new InputError('tls.ca_file needs a tls.cert_file and a tls.key_file');
  const backend = await open(context, models);
  const bodies = new BodyReader(config.limits);
  const receive = createReceiver(context, backend.relays, bodies.budget);
  const readiness = (): Reply => {
    const why = server.stopping ? 'stopping' : backend.unready?.();
    return why ? plain(503, why) : plain(200, 'ready');
  };

  const routes: Routes = {
    ...Object.fromEntries(
      SIGNAL_NAMES.map((signal) => [
        `POST ${OTLP_SIGNALS[signal].path}`,
        otlpRoute(signal, receive, bodies, Boolean(tls.ca)),
      ]),
    ),
    'GET /healthz': () => plain(200, 'ok'),
    'GET /readyz': readiness,
    'GET /metrics': (request) => scrape(context, backend, bodies, request),
    ...apiRoutes(context, backend, bodies, () => server.loopback),
  };
  const guard = hostGuard(context, () => server.loopback);
  const server: HttpServer = new HttpServer(routes, guard, log, tls);
  const grpc = config.listen_grpc ? await listenGrpc(context, tls, receive, bodies) : undefined;
  const url = await server.listen(config.listen);
  backend.started?.(url);
  log.info({ url, grpc: grpc?.address, export: backend.output, model: backend.learning.models?.version }, 'listening');

  return {
    url,
    reload: (read) => reload(context, backend, read),
    async stop() {
      const graceMs = 1000 * (config.export.timeout_seconds + 2);
      await Promise.all([server.stop(graceMs), grpc?.stop(graceMs), backend.learning.rebuilder.close()]);
      await backend.close();
      log.info('stopped');
    },
  };
}
