import type { Config } from '../config/schema.js';
import { type Service, startService } from '../service/service.js';
import { createLog, type Log } from '../service/telemetry/log.js';
import { configOf, modelsOf, type Options } from './options.js';

async function start(config: Config, log: Log): Promise<Service> {
  const models = modelsOf(config, (message) => log.warn(message));
  const open = config.kafka.brokers.length > 0 ? (await import('../worker/worker.js')).openWorker : undefined;
  if (!open && !config.export.url)
    log.warn('no --export: spans are scored and not sent on; give a URL, or "--export -" to print them');
  return startService(config, models, log, open);
}

export async function serve(options: Options): Promise<void> {
  const config = configOf(options, true);
  const log = createLog(config.log_level);
  // The handlers are in place before the port opens, and stay: npm and a terminal can each deliver the same signal.
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const starting = start(config, log);
  process.on('SIGHUP', () => {
    if (options.config === undefined) return log.warn('there is nothing to reload: no --config was given');
    // A signal that comes during the start waits for it. A start that fails is reported below.
    starting.then(
      (service) => service.reload(() => configOf(options, true)),
      () => {},
    );
  });
  const service = await starting;
  log.info({ signal: await signalled }, 'stopping');
  await service.stop();
}
