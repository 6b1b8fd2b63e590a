import { cli, scratch, serve, sink } from './processes.js';
import { request, tool, verdictOf } from './spans.js';

/** A service with a data directory. It rebuilds only on request, unless `settings` give it a `check_seconds`. */
export async function learning(given = {}) {
  const { file } = scratch();
  const settings = typeof given === 'function' ? given({ file }) : given;
  const destination = await sink();
  const dataDir = file('data');
  const config = file(
    'config.yaml',
    JSON.stringify({ ...settings, rebuild: { check_seconds: 9999, ...settings.rebuild }, data_dir: dataDir }),
  );
  const start = () => serve(['--config', config, '--export', destination.url]);
  let probes = 0;
  const it = {
    file,
    dataDir,
    destination,
    service: await start(),
    sent: 0,
    async restart(signal) {
      await it.service.stop(signal);
      it.service = await start();
    },
    /** Sends runs, ten to a request, and returns the attributes of their spans. */
    async send(runs) {
      const before = destination.spans.length;
      for (let at = 0; at < runs.length; at += 10) {
        const resourceSpans = runs.slice(at, at + 10).flatMap((run) => run.request.resourceSpans);
        it.sent += resourceSpans.flatMap(({ scopeSpans }) => scopeSpans[0].spans).length;
        await it.service.post({ resourceSpans });
      }
      return destination.spans.slice(before).map(verdictOf);
    },
    /** The attributes of the first step of a new run, which never ends. */
    probe: async () =>
      (await it.send([{ request: request([tool('search', { trace: `probe${probes++}`, args: 'x' })]) }]))[0],
    async api(title, body) {
      const [method, path] = title.split(' ');
      const headers = settings.api_token ? { authorization: `Bearer ${settings.api_token}` } : {};
      return (
        await fetch(it.service.url + path, {
          method,
          headers,
          body: typeof body === 'string' ? body : JSON.stringify(body),
        })
      ).json();
    },
    label: (runs) =>
      it.api(
        'POST /v1/labels',
        runs.map(({ id, outcome }) => ({ id, outcome })),
      ),
    rebuild: (body) => it.api('POST /v1/rebuild', body),
    cli: (...args) => cli([...args, '--config', config]),
  };
  return it;
}
