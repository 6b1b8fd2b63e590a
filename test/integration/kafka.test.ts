import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { labelRecord, labelsInRecord } from '../../src/archive/topic-archive.js';
import { isMutedIn } from '../../src/archive/triage.js';
import { parseConfig } from '../../src/config/parse.js';
import { withAdmin } from '../../src/kafka/admin.js';
import { envelope, logEnvelope } from '../../src/kafka/envelope.js';
import { partitionOf } from '../../src/kafka/partitioner.js';
import { Migration } from '../../src/migrations/topics.js';
import { TopicRegistryStore } from '../../src/worker/registry-store.js';
import { dropBefore, rollSegments } from '../../src/worker/retention.js';
import { TopicState } from '../../src/worker/state.js';
import { accessContract } from '../support/access-contract.js';
import { startBroker } from '../support/broker.mjs';
import { certificate } from '../support/certificates.js';
import { collector, shippedCollector } from '../support/collector.js';
import { corpus } from '../support/corpus.js';
import { databaseContract } from '../support/database-contract.js';
import { hooks } from '../support/hooks.js';
import { adminOf, createTopic, groupSettings, javaTool, openGroup, protobuf } from '../support/kafka.js';
import { interleaved, outage } from '../support/outage.js';
import { cli, freePort, listen, postSpans, scratch, sink, until } from '../support/processes.js';
import { releaseRuns } from '../support/releases.js';
import { hex, request, stuckRun, tool, toolRun, verdictOf, verdictsIn } from '../support/spans.js';
import { storeContract } from '../support/store-contract.js';

const folder = mkdtempSync(join(tmpdir(), 'agent-fsm-test-'));
const tls = certificate(folder);
const securePort = await freePort();
let broker;
beforeAll(async () => {
  const login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="secret";';
  broker = await startBroker((listeners) => [
    `listeners=${listeners},SASL_SSL://127.0.0.1:${securePort}`,
    'listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL',
    'ssl.keystore.type=PEM',
    `ssl.keystore.location=${tls.both}`,
    'sasl.enabled.mechanisms=PLAIN,OAUTHBEARER',
    // Without a validator of its own, Kafka takes unsigned tokens, and still checks their expiry.
    'listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
    `listener.name.sasl_ssl.plain.sasl.jaas.config=${login}`,
    'log.cleaner.backoff.ms=200',
  ]);
});
afterAll(async () => {
  await broker?.stop();
  rmSync(folder, { recursive: true });
});

const group = (kafka, rest) => openGroup({ kafka: groupSettings(broker, kafka), ...rest });
const atLeast = (count, read) =>
  until(async () => {
    const found = await read();
    return found.length >= count && found;
  });
const keyed = (spans, more) => ({
  partition: partitionOf(spans[0].traceId, 3),
  key: spans[0].traceId,
  value: protobuf(request(spans)),
  ...more,
});
const turn = (id, n) => tool('a', { trace: `${id}/${n}`, at: n, attributes: { 'gen_ai.conversation.id': id } });

async function twoWorkers({ worker }) {
  const workers = await Promise.all([worker(), worker()]);
  await until(
    async () => (await Promise.all(workers.map((each) => each.metric('kafka_partitions')))).sort().join() === '1,2',
  );
  return workers;
}

test('a worker with "-" as its export prints spans, and has no output topic', async () => {
  const it = await group({}, { export: { url: '-' } });
  const worker = await it.worker();
  await it.write([keyed([tool('a')])]);
  await until(() => worker.stdout.endsWith('\n'));
  expect([it.topics.names.output, verdictsIn(worker.stdout)]).toMatchObject([undefined, [{ activity: 'tool:a' }]]);
});

test('any worker reports the coverage of the whole group', async () => {
  const workers = await twoWorkers(await group());
  const spans = Array.from({ length: 24 }, (_, trace) => tool('a', { trace }));
  await workers[0].post(request(spans));
  for (const { url } of workers) {
    const report = await until(async () => {
      const answer = await (await fetch(`${url}/v1/coverage`)).json();
      return answer.services[0]?.sampled.toolCalls >= 24 && answer;
    });
    expect(report).toEqual({ services: [expect.objectContaining({ service: 'shop', instrumentations: ['GenAI'] })] });
    expect(report.services[0].sampled.toolCalls).toBe(24);
    expect(report.services[0].gaps.map(({ gap }) => gap)).toContain('content');
  }
});

const inKafka = () => ({ kafka: groupSettings(broker, { session_seconds: 4 }) });
describe('the contract of tokens', () => accessContract(inKafka));
describe('the contract of a store', () => storeContract(inKafka));

/** What is left of a group's own topics once Kafka has compacted them. A tombstone stays for a while, and is left out. */
async function compacted({ kafka }) {
  const { topics, read } = await openGroup({ kafka });
  const { runs, changelog, summaries, outcomes, state, models } = topics.names;
  const last = new Map();
  for (const topic of [runs, changelog, summaries, outcomes, state, models])
    for (const { key, value } of await read(topic, [runs, changelog].includes(topic) ? 3 : 1))
      last.set(`${topic} ${key}`, value && `${key} ${value.toString('latin1')}`);
  return [...last.values()].join();
}
describe('the contract of the database', () => databaseContract(inKafka, compacted));

test('Collector → Kafka → workers → Kafka → Collector, in every encoding and compression, keyed or not', async () => {
  const it = await group();
  const { names } = it.topics;
  const brokers = [broker.address];
  const forms = ['none', 'gzip', 'snappy', 'lz4', 'zstd'].map((compression, i) => ({
    brokers,
    traces: { topic: names.input, encoding: i % 2 ? 'otlp_json' : 'otlp_proto' },
    producer: { compression },
    partition_traces_by_id: i > 0,
  }));
  const destination = await sink();
  await collector({ otlp_http: { endpoint: destination.url } }, undefined, {
    kafka: { brokers, traces: { topics: [names.output] }, initial_offset: 'earliest' },
  });
  await twoWorkers(it);
  for (const [i, kafka] of forms.entries()) {
    const front = await collector({ kafka: { ...kafka, sending_queue: { enabled: false } } });
    for (const span of stuckRun(i)) await postSpans(front.url, request([span]));
    await front.stop();
  }
  // The Collector reads uncommitted records, so it may see a span twice.
  const distinct = () => [...new Map(destination.spans.map((span) => [span.spanId, span])).values()];
  const reports = (await atLeast(35, distinct)).map(verdictOf).filter((verdict) => verdict['run.steps']);
  expect(reports.map((verdict) => [verdict['run.steps'], verdict['run.alarm']])).toEqual(Array(5).fill([6, true]));
  // We must key as the Collector does, or every span would take a detour.
  const own = (await it.read(names.input)).filter(({ key }) => key);
  expect(new Set(own.map(({ key }) => partitionOf(String(key), 3)))).toEqual(new Set([0]));
});

test("a Java producer's snappy and lz4 are read", async () => {
  const it = await group();
  await it.worker();
  for (const codec of ['snappy', 'lz4']) {
    const producer = javaTool(
      broker,
      'ConsoleProducer',
      '--topic',
      it.topics.names.input,
      '--compression-codec',
      codec,
    );
    producer.child.stdin.end(
      `${JSON.stringify(request([tool(codec, { trace: codec, result: 'word '.repeat(30_000) })]))}\n`,
    );
  }
  expect((await atLeast(2, it.output)).map((span) => verdictOf(span).activity).sort()).toEqual([
    'tool:lz4',
    'tool:snappy',
  ]);
});

test('two application processes send one conversation to two workers, and either worker answers for it', async () => {
  const it = await group();
  const workers = await twoWorkers(it);
  for (const { url } of workers) execFileSync(process.execPath, ['test/integration/turn.mjs', url, 'shared']);
  const spans = await atLeast(12, it.output);
  expect(spans.flatMap((span) => verdictOf(span)['run.steps'] ?? []).sort()).toEqual([3, 6]);
  for (const { url } of workers)
    for (const id of ['shared', spans[0].traceId])
      expect(await (await fetch(`${url}/v1/runs/${id}`)).json()).toMatchObject({ id: 'shared', steps: 6 });
});

test('one worker rebuilds from what all have seen, by itself, and all take up the result', async () => {
  const it = await group({}, { rebuild: { check_seconds: 0.2 } });
  const workers = await twoWorkers(it);
  await workers[0].post({ resourceSpans: corpus(120).flatMap((run) => run.request.resourceSpans) });
  const list = async ({ url }) => (await fetch(`${url}/v1/models`)).json();
  const version = await until(async () => (await list(workers[0])).current);
  for (const worker of workers) {
    await until(() => worker.metric(`model_created_seconds{version="${version}"}`));
    expect(await (await fetch(`${worker.url}/v1/models/pin`, { method: 'POST' })).json()).toMatchObject({
      pinned: true,
    });
    expect((await fetch(`${worker.url}/v1/models/rollback`, { method: 'POST' })).status).toBe(400);
  }
  expect(workers.filter(({ stderr }) => stderr.includes('rebuild: promoted'))).toHaveLength(1);
});

test('an undecodable record goes to the dead-letter topic, and its partition goes on', async () => {
  const it = await group();
  const bad = [
    Buffer.from('not a request'),
    Buffer.from('{"spans": 1}'),
    protobuf(request(stuckRun(1))).subarray(0, 99),
  ];
  const good = keyed([tool('a')]);
  await it.write([
    ...bad.map((value) => ({ partition: good.partition, value })),
    { partition: good.partition, value: null },
    good,
  ]);
  const worker = await it.worker();
  expect((await atLeast(1, it.output)).map(verdictOf)).toMatchObject([{ step: 1 }]);
  const letters = await it.read(it.topics.names.deadLetters);
  expect(letters.map(({ value }) => value)).toEqual(bad);
  expect(String(letters[0].headers.origin)).toBe(`${it.topics.names.input}/${good.partition}@0`);
  expect(await worker.metric('kafka_dead_letters_total{cause="undecodable"}')).toBe(3);
});

test('large requests are split by span, and a span that cannot fit goes on unscored or is refused', async () => {
  const kafka = groupSettings(broker, { record_bytes: 3_000_000 });
  await createTopic(kafka, kafka.topic, 3, { 'max.message.bytes': '1500000' });
  const it = await openGroup({ kafka });
  const worker = await it.worker();
  const attributes = { 'gen_ai.conversation.id': 'big' };
  const sized = [6e5, 6e5, 6e5, 14e5, 2e6, 4e6].map((size, at) =>
    tool('a', { at, attributes, result: 'x'.repeat(size) }),
  );
  expect((await (await worker.post(request(sized))).json()).partialSuccess).toMatchObject({ rejectedSpans: '1' });
  expect((await atLeast(5, it.output)).map((span) => verdictOf(span).step).sort()).toEqual([1, 2, 3, 4, undefined]);
  expect([
    await worker.metric('spans_unscored_total{cause="size"}'),
    await worker.metric('spans_refused_total'),
  ]).toEqual([1, 1]);
});

test('large JSON is converted on another thread, and a fault in it is still a 400 that names the cause', async () => {
  const it = await group();
  const worker = await it.worker();
  const large = JSON.stringify(request([0, 1, 2, 3, 4, 5].map((at) => tool('a', { at, result: 'x'.repeat(8e5) }))));
  const cut = await worker.post(large.slice(0, -9));
  expect([cut.status, (await cut.json()).message]).toEqual([400, expect.stringContaining('JSON')]);
  expect((await worker.post(large)).status).toBe(200);
  expect((await atLeast(6, it.output)).map((span) => verdictOf(span).step).sort()).toEqual([1, 2, 3, 4, 5, 6]);
});

test('spans wait in Kafka for a destination that is down, and only one that it rejects is set aside', async () => {
  const destination = await sink();
  const it = await group({}, { export: { url: destination.url } });
  const worker = await it.worker();
  destination.answer = () => ({ status: 401 });
  await worker.post(request([tool('a', { at: 1 }), tool('poison', { at: 2 }), tool('c', { at: 3 })]));
  await until(async () => (await worker.metric('export_failures_total{retryable="true"}')) > 1);
  await until(() => worker.metric(`kafka_lag{partition="${partitionOf(hex('t', 32), 3)}"}`));
  destination.answer = (body) => ({ status: body.includes('poison') ? 400 : 200 });
  expect(String((await atLeast(1, () => it.read(it.topics.names.deadLetters)))[0].headers.cause)).toBe('rejected');
  expect(destination.spans.map((span) => verdictOf(span).step)).toEqual([1, 3]);
});

test('a backlog closes no run early, and a compacted changelog restores open runs and no forgotten one', async () => {
  const kafka = groupSettings(broker);
  await createTopic(kafka, kafka.topic, 3);
  const eager = { 'cleanup.policy': 'compact', 'segment.ms': '100', 'min.cleanable.dirty.ratio': '0' };
  await createTopic(kafka, `${kafka.group}.changelog`, 3, eager);
  const it = await openGroup({ kafka });
  // Twenty minutes between turns, over seven hours; and a run that ended at their start.
  const timestamp = (n) => Date.now() - (21 - n) * 1_200_000;
  const turns = Array.from({ length: 21 }, (_, n) => keyed([turn('long', n)], { timestamp: timestamp(n) }));
  await it.write([keyed([turn('over', 0)], { timestamp: timestamp(0) }), ...turns]);
  const first = await it.worker();
  const steps = async (count) => {
    const spans = new Map((await atLeast(count, it.output)).map((span) => [span.traceId, verdictOf(span).step]));
    return (id, ...numbers) => numbers.map((n) => spans.get(hex(`${id}/${n}`, 32)));
  };
  expect((await steps(22))('long', ...turns.keys())).toEqual(turns.map((_, n) => n + 1));

  let filler = 0;
  await until(async () => {
    await first.post(request(Array.from({ length: 9 }, () => tool('a', { trace: filler++ }))));
    const stored = await it.read(it.topics.names.changelog, 3);
    return (
      !stored.some(({ key, value }) => value && String(key).includes('over')) && stored.some(({ value }) => !value)
    );
  });
  await atLeast(22 + filler, it.output);
  await first.stop();
  await (await it.worker()).post(request([turn('long', 21), turn('over', 1)]));
  const after = await steps(24 + filler);
  expect([after('long', 21), after('over', 1)]).toEqual([[22], [1]]);
});

test('a wrong topic, address or login is refused at start with its cause; TLS and SASL work', async () => {
  const refusal = (kafka) =>
    cli(['serve', '--listen', '127.0.0.1:0', '--config', scratch().file('c.yaml', JSON.stringify({ kafka }))]).stderr;
  const wrong = async (suffix, partitions, policy) => {
    const kafka = groupSettings(broker);
    await createTopic(kafka, kafka.group + suffix, partitions, { 'cleanup.policy': policy });
    return refusal(kafka);
  };
  expect(await wrong('.changelog', 2, 'compact')).toMatch(/changelog has 2 partitions, and needs as many as \S+-in, 3/);
  expect(await wrong('.changelog', 3, 'delete')).toMatch(/changelog has cleanup.policy=delete.*set it to compact/);
  expect(await wrong('-in', 3, 'compact')).toMatch(/-in has cleanup.policy=compact.*set it to delete/);
  expect(refusal({ brokers: `127.0.0.1:${await freePort()}`, connect_seconds: 1 })).toMatch(
    /cannot use Kafka at 127.*ECONNREFUSED/,
  );

  const secure = {
    brokers: [`127.0.0.1:${securePort}`],
    connect_seconds: 1,
    tls: { ca_file: tls.cert },
    sasl: { username: 'worker', password: 'secret' },
  };
  expect(refusal({ ...secure, tls: { enabled: true } })).toMatch(/self-signed certificate/);
  expect(refusal({ ...secure, connect_seconds: 30, sasl: { username: 'worker', password: 'guess' } })).toMatch(
    /authentication failed/i,
  );
  const it = await group({ ...secure, connect_seconds: 30 });
  await (await it.worker()).post(request([tool('a')]));
  expect((await atLeast(1, it.output)).map(verdictOf)).toMatchObject([{ step: 1 }]);
});

test("a topic is fitted within the broker's limits, and any other refusal comes in the broker's own words", async () => {
  const kafka = groupSettings(broker);
  const { configs } = await createTopic(kafka, 'fitted', 1, { 'segment.bytes': 1000, 'retention.ms': 5000 });
  expect(configs).toMatchObject({ 'segment.bytes': '1048576', 'retention.ms': '5000' });
  await expect(createTopic({ ...kafka, replication_factor: 3 }, 'refused', 1)).rejects.toThrow(/only 1 broker/);
});

test('OAUTHBEARER logs in with a token from an endpoint or a file, and says why it cannot', async () => {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const token = (seconds) => `${part({ alg: 'none' })}.${part({ sub: 'worker', exp: Date.now() / 1000 + seconds })}.`;
  const issuer = createServer(({ headers }, response) => {
    const known = headers.authorization === `Basic ${btoa('worker:secret')}`;
    response.writeHead(known ? 200 : 401);
    response.end(JSON.stringify(known ? { access_token: token(600) } : { error: 'invalid_client' }));
  });
  const client = { token_url: `http://127.0.0.1:${await listen(issuer)}`, username: 'worker', password: 'secret' };
  const settings = (sasl) => ({
    brokers: [`127.0.0.1:${securePort}`],
    tls: { ca_file: tls.cert },
    sasl: { mechanism: 'oauthbearer', ...sasl },
  });
  const logIn = (sasl) =>
    withAdmin(parseConfig({ kafka: { ...settings(sasl), connect_seconds: 1 } }).kafka, () => 'in');
  const { file } = scratch();
  expect(await logIn({ token_file: file('token', `${token(600)}\n`) })).toBe('in');
  await expect(logIn({ token_file: file('token', token(-600)) })).rejects.toThrow(/refused the token.*invalid_token/);
  await expect(logIn({ ...client, password: 'guess' })).rejects.toThrow(/401 with invalid_client/);

  const it = await group(settings(client));
  await (await it.worker()).post(request([tool('a')]));
  expect((await atLeast(1, it.output)).map(verdictOf)).toMatchObject([{ step: 1 }]);
});

test('with the shipped Collector config, a record that the backend refuses for good does not stall its partition', async () => {
  const destination = await sink();
  destination.answer = (body) => ({ status: body.includes('poison') ? 400 : 200 });
  const it = await group({ output_topic: 'otlp_spans_scored' });
  const scored = (name) => ({ topic: 'otlp_spans_scored', partition: 0, value: protobuf(request([tool(name)])) });
  await it.write([scored('poison'), scored('after')]);
  await shippedCollector(['kafka'], { KAFKA_BROKER: broker.address, BACKEND_URL: destination.url });
  await until(() => destination.spans.length > 0, 20_000);
  expect(destination.spans.map(({ name }) => name)).toEqual([tool('after').name]);
});

test('a worker is not ready while the broker is away, nor once the input topic has gained partitions', async () => {
  const kafka = groupSettings(broker);
  const it = await openGroup({ kafka });
  const worker = await it.worker();
  const readiness = async () => (await fetch(`${worker.url}/readyz`)).text();
  await worker.ready();
  await broker.kill('SIGKILL');
  const starting = worker.post(request([tool('a')])).then(({ status }) => broker.start().then(() => status));
  await until(async () => (await readiness()).includes('Kafka does not answer'));
  expect(await starting).toBe(503);
  await worker.ready();

  await (await adminOf(kafka)).createPartitions({ topicPartitions: [{ topic: kafka.topic, count: 5 }] });
  await until(async () => /grown from 3 to 5 partitions.*new kafka.group/.test(await readiness()));
  expect(worker.stderr).toContain('grown from 3 to 5 partitions');
  await worker.post(request([tool('b')]));
  expect((await atLeast(1, it.output)).map(verdictOf)).toMatchObject([{ activity: 'tool:b', step: 1 }]);
});

test("of workers that start together with different keys, only those of the group's key do", async () => {
  const { worker } = await group({ partitions: 1 });
  const starts = await Promise.allSettled(['one', 'other'].map((key) => worker([], { AGENT_FSM_STORAGE_KEY: key })));
  expect(starts.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(starts.find(({ reason }) => reason).reason.message).toMatch(
    /storage key \(key-\w+\) is not that of the group \w+ \(key-\w+\); set storage_key \(AGENT_FSM_STORAGE_KEY\)/,
  );
});

test('a worker starts with a damaged registry, and its rebuild skips and counts bad records', async () => {
  const it = await group();
  const { models, runs: archive, outcomes: labels } = it.topics.names;
  const run = { key: '["shop","","trace","cut"]', start: 1, at: 1, spans: 1, ids: [] };
  await it.write([
    { topic: models, partition: 0, key: '0 registry.json', value: envelope({ parts: 1 }, Buffer.from('no gzip')) },
    { topic: archive, partition: 0, key: 'a', value: Buffer.from('not ours') },
    { topic: archive, partition: 1, key: 'b', value: logEnvelope(run, Buffer.from([5])) },
    { topic: labels, partition: 0, key: 'c', value: envelope([7]) },
  ]);
  const worker = await it.worker();
  await until(async () => (await worker.metric('kafka_partitions')) === 3);
  expect(cli(['rebuild', '--url', worker.url]).stdout).toContain('waiting');
  const counts = ['models', 'archive', 'labels'].map((store) => worker.metric(`store_damage_total{store="${store}"}`));
  expect(await Promise.all(counts)).toEqual([1, 2, 1]);
  expect(worker.stderr).toContain(`partition 1 of the topic ${archive}`);
});

test('a worker takes a new rule on SIGHUP, also for a conversation that is open', async () => {
  const settings = { kafka: groupSettings(broker) };
  const { worker, output } = await openGroup(settings);
  const { file } = scratch();
  const write = (rules) => file('config.yaml', JSON.stringify({ ...settings, rules }));
  const running = await worker(['--config', write([])]);
  await running.ready();
  await running.post(request([turn('open', 1)]));
  await atLeast(1, output);
  write([{ name: 'short', max_steps: 1 }]);
  running.child.kill('SIGHUP');
  await until(() => running.stderr.includes('settings reloaded'));
  await running.post(request([turn('open', 2)]));
  expect((await atLeast(2, output)).map((span) => verdictOf(span).rule).sort()).toEqual(['short', undefined]);
  expect(running.stderr).not.toContain('need a restart');
});

test("a release's verdict is the same on every worker, is told once, and outlives the workers", async () => {
  const hook = await sink();
  const group = await openGroup({
    kafka: groupSettings(broker),
    runs: { settle_seconds: 0.2 },
    rebuild: { enabled: false, check_seconds: 0.2 },
    alarm: { webhook_url: hook.url },
  });
  const releases = async ({ url }) => (await (await fetch(`${url}/v1/releases`)).json()).releases;
  const workers = await Promise.all([group.worker(), group.worker()]);
  // The canary's first run is met, and reviewed, before any other.
  await workers[1].post(releaseRuns('2', 1, { skipping: 1 }));
  const canary = { method: 'POST', body: '{"version": "2"}' };
  await until(async () => (await fetch(`${workers[0].url}/v1/releases/unaccept`, canary)).status === 400);
  await workers[0].post(releaseRuns('1', 40));
  await workers[1].post(releaseRuns('2', 40, { skipping: 0.5 }));
  await until(() => hook.bodies.length > 0);
  expect(JSON.parse(hook.bodies[0].body)).toMatchObject({ kind: 'release' });
  // The message can leave while the verdict is still on its way to the other worker.
  await until(async () => (await Promise.all(workers.map(releases))).every(({ length }) => length > 0));
  for (const worker of workers)
    expect(await releases(worker)).toMatchObject([{ version: '2', baseline: '1', verdict: 'worse', status: 'held' }]);

  await Promise.all(workers.map((worker) => worker.stop()));
  const next = await group.worker();
  expect(await releases(next)).toMatchObject([{ version: '2', verdict: 'worse', status: 'held' }]);
  await cli(['releases', 'accept', '2', '--url', next.url]);
  expect(await releases(next)).toMatchObject([{ version: '2', verdict: 'worse', status: 'accepted' }]);
  expect(hook.bodies).toHaveLength(1);
  await cli(['releases', 'unaccept', '2', '--url', next.url]);
  expect(await releases(next)).toMatchObject([{ version: '2', verdict: 'worse', status: 'held' }]);
  await until(() => hook.bodies.length === 2);
});

test('a quiet topic loses what has a tombstone once it is rolled, and what has expired', async () => {
  const kafka = groupSettings(broker);
  const soon = { 'cleanup.policy': 'compact,delete', 'segment.ms': 100, 'max.compaction.lag.ms': 100 };
  await createTopic(kafka, `${kafka.group}.outcomes`, 1, soon);
  const { topics, connection, write, read, ...it } = await openGroup({ kafka });
  const old = { ...labelRecord(topics, 'expired', 'success'), timestamp: Date.now() - 60_000 };
  await write([
    old,
    ...['deleted', 'kept'].map((id) => labelRecord(topics, id, 'failure')),
    labelRecord(topics, 'deleted'),
  ]);
  const left = async () =>
    (await read(topics.names.outcomes)).flatMap(({ value }) => labelsInRecord(value, '')?.[0][0] ?? []);
  await until(() => rollSegments(connection, topics).then(async () => !(await left()).includes('deleted')));
  await dropBefore(connection, topics, Date.now() - 50_000);
  expect(await left()).toEqual(['kept']);
  const worker = await it.worker();
  await worker.ready();
  expect(await (await fetch(`${worker.url}/v1/runs`)).json()).toEqual({ runs: [], total: 0 });
  expect(worker.stderr).not.toMatch(/damaged|not sound/);
});

test("a worker heeds an earlier release's mutes while that release still leads", async () => {
  const it = await group();
  const mute = { service: 'shop', finding: 'loop', tool: 'search' };
  const triage = { format: 'agent-fsm-triage', version: 1, problems: [{ ...mute, mutedUntil: 9e12 }] };
  const value = envelope({ parts: 1 }, gzipSync(JSON.stringify(triage)));
  await it.write([{ topic: it.topics.names.models, partition: 0, key: '0 triage.json', value }]);
  const [store, topic] = [
    new TopicRegistryStore(it.connection, it.topics.names.models),
    new TopicState(it.connection, it.topics),
  ];
  const migration = new Migration({}, { ...it.topics, existing: [] }, store, topic);
  const mutedAfterFollowing = async () => {
    const changed = await store.catchUp();
    await topic.catchUp();
    await migration.follow(changed);
    return isMutedIn(topic.state, mute, Date.now());
  };
  expect([await mutedAfterFollowing(), await mutedAfterFollowing()]).toEqual([true, true]);
  await it.write([{ topic: it.topics.names.models, partition: 0, key: '0 triage.json', value: null }]);
  expect(await mutedAfterFollowing()).toBe(false);
});

test('an outage is one problem and one message for the group, in open and in archived runs', async () => {
  const hook = await hooks();
  const notify = { to: [{ url: hook.url }], group_seconds: 0.2 };
  const workers = await twoWorkers(await group({}, { notify, runs: { idle_seconds: 3 } }));
  await workers[0].post(request(interleaved([1, 1, 1, 3, 3, 3].map((tries, n) => outage(`run${n}`, tries)))));
  const problems = async ({ url }) => (await (await fetch(`${url}/v1/problems`)).json()).problems;
  const closed = async () => {
    const counts = await Promise.all(workers.map((worker) => worker.metric('runs_closed_total{service="shop"}')));
    return (counts[0] || 0) + (counts[1] || 0);
  };
  await until(async () => hook.posts.length > 0 && (await closed()) >= 6);
  const error = { finding: 'ended_on_error', errorClass: 'unavailable', errorStatus: 503 };
  for (const worker of workers)
    expect(await problems(worker)).toMatchObject([{ ...error, runs: 6, secondsLost: 2.7, related: { length: 3 } }]);
  expect(hook.posts).toMatchObject([{ body: error }]);
});

test('any worker serves the console, a mute reaches all, and waiting notifications outlive the workers', async () => {
  const hook = await hooks();
  const notify = { to: [{ url: `${hook.url}/grouped` }], group_seconds: 0.2 };
  const own = await group({}, { notify, alarm: { webhook_url: `${hook.url}/each` } });
  const workers = await twoWorkers(own);
  const api = async ({ url }, path, body) =>
    (await fetch(`${url}/v1/${path}`, body && { method: 'POST', body: JSON.stringify(body) })).json();
  hook.status = 503;
  await workers[0].post(request([0, 1, 2, 3, 4, 5].flatMap((n) => stuckRun(n))));
  const keys = (posts) => new Set(posts.map(({ body }) => body.key));
  const stored = async () => (await own.read(own.topics.names.state)).filter(({ key }) => /^message /.test(key));
  await atLeast(7, stored);
  const mute = { service: 'shop', finding: 'loop', tool: 'search', status: 'muted', until: '2999-01-01T00:00:00Z' };
  await api(workers[1], 'problems/status', mute);
  await api(workers[0], 'feedback', { service: 'shop', id: hex(3, 32), feedback: 'right' });
  for (const worker of workers) {
    expect((await fetch(worker.url)).status).toBe(200);
    expect((await api(worker, 'problems')).problems).toMatchObject([{ runs: 6, status: 'muted', right: 1 }]);
    expect((await api(worker, `steps/${hex(3, 32)}`)).path).toHaveLength(6);
  }
  const first = await api(workers[0], 'runs?limit=4');
  const second = await api(workers[1], `runs?limit=4&cursor=${first.next}`);
  expect(new Set([...first.runs, ...second.runs].map(({ id }) => id)).size).toBe(6);
  await workers[0].post(request(toolRun('doomed', ['a']), { 'service.name': 'shop', 'user.id': 'ada' }));
  await until(async () => (await api(workers[1], 'runs')).total === 7);
  for (const { url } of workers) await fetch(`${url}/v1/runs?user=ada`, { method: 'DELETE' });
  expect((await own.read(own.topics.names.calls)).map(({ value }) => value).join()).not.toContain('user=ada');
  for (const worker of workers)
    expect([(await api(worker, 'runs')).total, (await api(worker, `runs/${hex('doomed', 32)}`)).id]).toEqual([
      6,
      undefined,
    ]);
  await workers[0].post(request([6, 7, 8, 9].flatMap((n) => stuckRun(n))));
  await atLeast(72, own.output);
  await Promise.all(workers.map((worker) => worker.stop('SIGKILL')));

  hook.status = 200;
  await own.worker();
  await until(() => hook.posts.length === 7);
  expect([keys(hook.posts).size, hook.at('/grouped').length]).toEqual([7, 1]);
  expect([...keys(hook.posts)]).toEqual(expect.arrayContaining([...keys(hook.refused)]));
});
