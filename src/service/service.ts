import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import { BodyReader } from './body.js';
import { createDestination } from './destination.js';
import { HttpServer, plain, type Reply } from './http.js';
import type { Log } from './log.js';
import { createMetrics } from './metrics.js';
import { createRelay } from './relay.js';
import { startScorer } from './scorer.js';
import { tracesRoute } from './traces-route.js';

export interface Service {
  url: string;
  /** Answers the requests in progress, then saves the state. */
  stop(): Promise<void>;
}

export async function startService(config: Config, models: Models | undefined, log: Log): Promise<Service> {
  const metrics = createMetrics();
  const scorer = await startScorer(config, models, metrics, log);
  const destination = createDestination(config.export);
  const bodies = new BodyReader(config.limits);

  async function scrape(): Promise<Reply> {
    const { runs } = scorer.engine;
    metrics.inflight_bytes.set(bodies.inflight);
    metrics.runs_open.set(runs.open);
    metrics.spans_remembered.set(runs.spans);
    metrics.model_info.reset();
    if (runs.models) metrics.model_info.set({ version: runs.models.version }, 1);
    return { status: 200, type: metrics.registry.contentType, body: await metrics.registry.metrics() };
  }

  const server: HttpServer = new HttpServer(
    {
      '/v1/traces': { POST: tracesRoute(createRelay(scorer.score, destination, metrics, log), bodies, metrics, log) },
      '/healthz': { GET: () => plain(200, 'ok') },
      '/readyz': { GET: () => (server.stopping ? plain(503, 'stopping') : plain(200, 'ready')) },
      '/metrics': { GET: scrape },
    },
    log,
  );
  const url = await server.listen(config.listen);
  const exportTo = config.export.url ? new URL(config.export.url).origin : 'standard output';
  log.info({ url, export: exportTo, model: models?.version }, 'listening');

  return {
    url,
    async stop() {
      await server.stop(1000 * (config.export.timeout_seconds + 2));
      destination.close();
      scorer.close();
      log.info('stopped');
    },
  };
}
