import { freePort, launch, scratch, toolPath, whileAlive } from './processes.js';

/** Starts a real Collector with these arguments, and waits until it is ready. */
export async function runCollector(args, env, binary = toolPath('collector')) {
  const running = launch(binary, args, env);
  await whileAlive(running, () => running.stderr.includes('Everything is ready'));
  return running;
}

/** A real Collector that feeds these exporters: from OTLP/HTTP on loopback, or from the given receivers. */
export async function collector(exporters, port, receivers) {
  const endpoint = `127.0.0.1:${port ?? (await freePort())}`;
  const from = receivers ?? { otlp: { protocols: { http: { endpoint } } } };
  const config = {
    receivers: from,
    exporters,
    service: {
      telemetry: { metrics: { level: 'none' } },
      pipelines: { traces: { receivers: Object.keys(from), exporters: Object.keys(exporters) } },
    },
  };
  const running = await runCollector(['--config', scratch().file('collector.yaml', JSON.stringify(config))]);
  return Object.assign(running, { url: `http://${endpoint}` });
}
