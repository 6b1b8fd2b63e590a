import { expect } from 'vitest';
import { scratch, serve, sink, until } from './processes.js';
import { request, verdictOf } from './spans.js';

/** One service that can be restarted. `place` gives the settings that say where its state is kept. */
export async function openHost(place, settings = {}) {
  const { file } = scratch();
  const destination = await sink();
  const config = { rebuild: { enabled: false }, export: { url: destination.url }, ...place(file), ...settings };
  const args = ['--config', file('config.yaml', JSON.stringify(config))];
  let service;
  const begin = async (env) => {
    service = await serve(args, env);
    await service.ready();
  };
  await begin();
  return {
    restart: (signal, env) => service.stop(signal).then(() => begin(env)),
    config,
    service: () => service,
    metric: (name) => service.metric(name),
    async send(spans, resource) {
      const before = destination.spans.length;
      const exported = await service.metric('spans_exported_total');
      expect((await service.post(request(spans, resource))).status).toBe(200);
      await until(async () => (await service.metric('spans_exported_total')) >= exported + spans.length);
      return until(() => {
        const arrived = new Map(destination.spans.slice(before).map((each) => [each.spanId, each]));
        return (
          spans.every(({ spanId }) => arrived.has(spanId)) && spans.map(({ spanId }) => verdictOf(arrived.get(spanId)))
        );
      });
    },
    async api(title, body) {
      const [method, path] = title.split(' ');
      return (await fetch(service.url + path, { method, body: JSON.stringify(body) })).json();
    },
  };
}
