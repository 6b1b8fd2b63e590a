import { writeFileSync } from 'node:fs';
import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import { apiRoutes } from './api.js';
import { BodyReader } from './body.js';
import { type Context, tryDisk } from './context.js';
import { addressFile, openDataDir } from './data-dir.js';
import { createDestination } from './destination.js';
import { HttpServer, plain, type Reply } from './http.js';
import type { Log } from './log.js';
import { createMetrics } from './metrics.js';
import { createRelay } from './relay.js';
import { Scorer } from './scorer.js';
import { tracesRoute } from './traces-route.js';

export interface Service {
  url: string;
  /** Answers the requests in progress, then saves the state. */
  stop(): Promise<void>;
}

async function scrape(
  { metrics, data }: Context,
  { engine: { runs }, drift }: Scorer,
  bodies: BodyReader,
): Promise<Reply> {
  const { versions, pinned } = data.registry.state;
  metrics.inflight_bytes.set(bodies.inflight);
  metrics.runs_open.set(runs.open);
  metrics.spans_remembered.set(runs.spans);
  metrics.archive_bytes.set(data.archive.bytes);
  metrics.model_pinned.set(Number(pinned));
  metrics.model_created_seconds.reset();
  metrics.drift.reset();
  for (const { version, at } of versions.filter((each) => each.version === runs.models?.version)) {
    metrics.model_created_seconds.set({ version }, Date.parse(at) / 1000);
  }
  for (const model of runs.models?.all ?? [])
    metrics.drift.inc(metrics.serviceLabel(model.data.service), Number(drift.isDrifting(model)));
  return { status: 200, type: metrics.registry.contentType, body: await metrics.registry.metrics() };
}

export async function startService(config: Config, models: Models | undefined, log: Log): Promise<Service> {
  const metrics = createMetrics();
  const context: Context = { config, metrics, log, data: await openDataDir(config) };
  const scorer = new Scorer(context, models);
  const destination = createDestination(config.export);
  const bodies = new BodyReader(config.limits);
  const relay = createRelay((spans) => scorer.score(spans), destination, metrics, log);

  const server: HttpServer = new HttpServer(
    {
      '/v1/traces': { POST: tracesRoute(relay, bodies, metrics, log) },
      '/healthz': { GET: () => plain(200, 'ok') },
      '/readyz': { GET: () => (server.stopping ? plain(503, 'stopping') : plain(200, 'ready')) },
      '/metrics': { GET: () => scrape(context, scorer, bodies) },
      ...apiRoutes(context, scorer, bodies, () => server.loopback),
    },
    log,
  );
  const url = await server.listen(config.listen);
  tryDisk(context, () => writeFileSync(addressFile(context.data.path), url));
  const exportTo = config.export.url ? new URL(config.export.url).origin : 'standard output';
  log.info({ url, export: exportTo, model: scorer.engine.runs.models?.version }, 'listening');

  return {
    url,
    async stop() {
      await Promise.all([server.stop(1000 * (config.export.timeout_seconds + 2)), scorer.rebuilder.close()]);
      destination.close();
      await scorer.close();
      log.info('stopped');
    },
  };
}
