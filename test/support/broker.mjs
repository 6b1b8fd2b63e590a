import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseConfig } from '../../dist/config/parse.js';
import { administer } from '../../dist/kafka/admin.js';
import { freePort } from './ports.mjs';

/** A real Kafka broker on loopback. `settings` gives more lines for its configuration, from its two listeners. */
export async function startBroker(settings = () => []) {
  const [port, controller] = [await freePort(), await freePort()];
  const folder = mkdtempSync(join(tmpdir(), 'agent-fsm-kafka-'));
  const address = `127.0.0.1:${port}`;
  const lines = [
    'group.min.session.timeout.ms=1000',
    ...settings(`PLAINTEXT://${address},CONTROLLER://127.0.0.1:${controller}`),
  ];
  let child;
  const start = async () => {
    child = spawn('bash', ['scripts/kafka.sh', port, folder, ...lines], {
      env: { ...process.env, CONTROLLER_PORT: controller },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let log = '';
    child.stderr.on('data', (chunk) => {
      log = (log + chunk).slice(-5000);
    });
    const died = once(child, 'close').then(() => Promise.reject(new Error(`Kafka did not start:\n${log}`)));
    const { kafka } = parseConfig({ kafka: { brokers: address, connect_seconds: 110 } });
    await Promise.race([died, administer(kafka, (ensure) => ensure('ready', { partitions: 1, configs: {} }))]);
  };
  const kill = async (signal) => {
    if (child.kill(signal)) await once(child, 'exit');
  };
  await start();
  return {
    address,
    restart: (signal) => kill(signal).then(start),
    kill,
    start,
    stop: () => kill('SIGKILL').then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
