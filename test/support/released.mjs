// What scripts/record-release.mjs and the tests of its recordings share, so that both ask the same questions.
// It knows the product only by its command line and its HTTP API.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export async function waitFor(what, check) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(10)) if (await check()) return;
  throw new Error(`gave up waiting for ${what}`);
}

export const spansOf = (request) => request.resourceSpans.flatMap((each) => each.scopeSpans).flatMap((s) => s.spans);

/** The `agent_fsm.*` attributes of spans, by span id. An alarm that is raised twice must show, so its absence is noted. */
export function attributesById(spans) {
  const own = ({ attributes = [] }) => attributes.filter(({ key }) => key.startsWith('agent_fsm.'));
  const pair = ({ key, value }) => [key, 'intValue' in value ? Number(value.intValue) : Object.values(value)[0]];
  return Object.fromEntries(
    spans.map((span) => [span.spanId, { 'agent_fsm.alarm_raised': false, ...Object.fromEntries(own(span).map(pair)) }]),
  );
}

/** A module that sets a process's clock to `now`, so that recorded runs are as fresh in any year. */
const clockModule = ({ now, frozen }) => `
  const real = Date.now;
  const now = () => ${now} + ${frozen ? 0 : `real() - ${Date.now()}`};
  globalThis.Date = new Proxy(Date, {
    construct: (_, given, target) => Reflect.construct(_, given.length > 0 ? given : [now()], target),
    get: (_, key) => (key === 'now' ? now : _[key]),
  });`;

/** Runs `work` against `serve`, and stops it. Scored spans are gathered in `output`, unless they go to Kafka. */
export async function withService({ cli, settings, clock, output = [] }, work) {
  const folder = mkdtempSync(join(tmpdir(), 'agent-fsm-released-'));
  const config = join(folder, 'config.yaml');
  // Releases differ in how they are told to print spans, and all of them can export.
  const sink = createServer(async (request, response) => {
    output.push(...spansOf(await json(request)));
    response.end();
  }).unref();
  await once(sink.listen(0, '127.0.0.1'), 'listening');
  const exported = settings.kafka ? {} : { export: { url: `http://127.0.0.1:${sink.address().port}` } };
  writeFileSync(config, JSON.stringify({ ...exported, ...settings, listen: '127.0.0.1:0' }));
  const preload = `data:text/javascript,${encodeURIComponent(clockModule(clock))}`;
  const child = spawn(process.execPath, ['--import', preload, cli, 'serve', '--config', config]);
  const closed = once(child, 'close');
  let [log, url] = ['', undefined];
  child.stderr.on('data', (chunk) => {
    log += chunk;
  });

  async function api(title, body) {
    const [method, path] = title.split(' ');
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    if (response.status === 404) return { httpStatus: 404 };
    if (!response.ok) throw new Error(`${title} gave ${response.status}: ${await response.text()}`);
    return response.json();
  }
  async function send(request) {
    const before = output.length;
    await api('POST /v1/traces', request);
    await waitFor('scored spans', () => output.length >= before + spansOf(request).length);
    return attributesById(output.slice(before));
  }
  try {
    await waitFor('the service', async () => {
      if (child.exitCode !== null) throw new Error('the service exited');
      url = /"url":"([^"]+)"/.exec(log)?.[1];
      return url && (await fetch(`${url}/readyz`)).ok;
    });
    return await work({ api, send });
  } catch (cause) {
    throw new Error(`${cause.message}\nThe service's log ends:\n${log.slice(-3000)}`, { cause });
  } finally {
    child.kill('SIGTERM');
    const impatience = setTimeout(() => child.kill('SIGKILL'), 15_000);
    await closed;
    clearTimeout(impatience);
    sink.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Everything that is asked of a service once it has opened recorded state. The order matters: later steps change it. */
export async function ask({ api, send }, { lists = [], ids, duplicates, followUps }) {
  const inTurn = async (items, each) => {
    const results = [];
    for (const item of items) results.push(await each(item));
    return results;
  };
  const statuses = async () =>
    Object.fromEntries(await inTurn(ids, async (id) => [id, await api(`GET /v1/runs/${id}`)]));
  const answers = {
    models: await api('GET /v1/models'),
    lists: await inTurn(lists, api),
    statuses: await statuses(),
    duplicates: await inTurn(duplicates, send),
    followUps: await inTurn(followUps, send),
    laterStatuses: await statuses(),
  };
  await api('POST /v1/models/unpin');
  const { result, coverage } = await api('POST /v1/rebuild', { force: true });
  // Coverage counts archived runs and their labels. The size of each machine shows that their steps were read too.
  const { agents } = await api('GET /v1/models');
  const rebuild = {
    result,
    coverage: Object.fromEntries(coverage.map((each) => [each.service, each])),
    states: Object.fromEntries(agents.map(({ name, states }) => [name, states])),
  };
  return { ...answers, rebuild };
}
