import { execFileSync } from 'node:child_process';
import { freePort, launch, scratch, until } from './processes.js';

/** Starts a real Collector that takes OTLP/HTTP on loopback and feeds these exporters. */
export async function collector(exporters, port) {
  const binary = execFileSync('bash', ['scripts/collector.sh'], { encoding: 'utf8' }).trim();
  const endpoint = `127.0.0.1:${port ?? (await freePort())}`;
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    exporters,
    service: {
      telemetry: { metrics: { level: 'none' } },
      pipelines: { traces: { receivers: ['otlp'], exporters: Object.keys(exporters) } },
    },
  };
  const running = launch(binary, ['--config', scratch().file('collector.yaml', JSON.stringify(config))]);
  await until(() => {
    if (running.child.exitCode !== null) throw new Error(running.stderr);
    return running.stderr.includes('Everything is ready');
  });
  return Object.assign(running, { url: `http://${endpoint}` });
}
