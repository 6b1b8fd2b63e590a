import { createLog } from '../service/log.js';
import { startService } from '../service/service.js';
import { configOf, modelsOf, type Options } from './options.js';

export async function serve(options: Options): Promise<void> {
  const config = configOf(options, true);
  const log = createLog(config.log_level);
  // The handlers are in place before the port opens, and stay: npm and a terminal can each deliver the same signal.
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const service = await startService(
    config,
    modelsOf(config, (message) => log.warn(message)),
    log,
    config.kafka.brokers.length > 0 ? (await import('../worker/worker.js')).openWorker : undefined,
  );
  log.info({ signal: await signalled }, 'stopping');
  await service.stop();
}
