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

export const freeAddress = async () => `127.0.0.1:${await freePort()}`;

/** A real Collector on configs that we ship, with their addresses moved to free ports. */
export async function shippedCollector(names, env) {
  const addresses = { OTLP_HTTP: await freeAddress(), OTLP_GRPC: await freeAddress() };
  const quiet = scratch().file('quiet.yaml', 'service: { telemetry: { metrics: { level: none } } }');
  const configs = names.flatMap((name) => ['--config', `collector-config/${name}.yaml`]);
  const running = await runCollector([...configs, '--config', quiet], {
    ...addresses,
    ...env,
  });
  return Object.assign(running, { url: `http://${addresses.OTLP_HTTP}` });
}
