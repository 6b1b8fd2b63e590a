// Usage: node scripts/record-release.mjs RELEASE FOLDER
// Records what a built checkout of a release writes and answers, on synthetic runs. Run it from the repository's root.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { brotliCompressSync, constants } from 'node:zlib';
import { ask, spansOf, waitFor, withService } from '../test/support/released.mjs';
import { askWorker, connect, follow, producerOf } from '../test/support/released-kafka.mjs';
import { corpus, cutRuns, together, usualRun } from './record-release-runs.mjs';

const [release, folder] = process.argv.slice(2);
if (!folder) throw new Error('usage: node scripts/record-release.mjs RELEASE FOLDER');
const cli = resolve(release, 'dist/cli/main.js');
const scratch = mkdtempSync(join(tmpdir(), 'agent-fsm-record-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

function save(name, content) {
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 11 };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${name}.json.br`), brotliCompressSync(JSON.stringify(content), { params }));
}

const learn = { min_labels: 10 };
const settings = { learn, declared: 'agent-workflow', rebuild: { enabled: false, min_runs: 30 } };
const past = corpus('past', { shop: 100, desk: 50, crew: 30 });
const live = cutRuns('live');
/** The release runs on a clock of its own, which starts on the day after the spans' times. */
const minute = (count) => ({ now: Date.UTC(2026, 0, 2, 0, count) });
const questions = {
  lists: ['GET /v1/problems', 'GET /v1/releases'],
  ids: [...new Set([past[0].id, ...live.flatMap(({ id, traces }) => [id, ...traces])])],
  duplicates: [together(live.map(({ request, cut }) => request(0, cut)))],
  // The next three spans of each run come one at a time, then the rest, and then a new run.
  followUps: [
    ...[0, 1, 2].map((n) => together(live.map(({ request, cut }) => request(cut + n, cut + n + 1)))),
    together(live.map(({ request, cut }) => request(cut + 3))),
    usualRun('shop', 'new').request(),
  ],
};

function recordFiles() {
  const run = (args, given, input) => {
    writeFileSync(join(scratch, 'config.yaml'), JSON.stringify(given));
    const options = { input, cwd: scratch, encoding: 'utf8', maxBuffer: 2 ** 28 };
    const result = spawnSync(process.execPath, [cli, ...args, '--config', 'config.yaml'], options);
    if (result.status !== 0) throw new Error(result.stderr);
    return result;
  };
  const lines = (requests) => requests.map((each) => `${JSON.stringify(each)}\n`).join('');
  const training = lines(past.map(({ request }) => request()));
  const labels = `id,outcome\n${past.map(({ id, outcome }) => `${id},${outcome}\n`).join('')}`;
  const heldOut = lines([
    ...corpus('held-out', { shop: 16, desk: 6, crew: 4 }).map(({ request }) => request()),
    ...cutRuns('held-out')
      .flatMap(({ request, cut }) => [request(0, cut), request(cut)])
      .filter((each) => spansOf(each).length > 0),
  ]);
  writeFileSync(join(scratch, 'labels.csv'), labels);
  const model = (name, given, input, ...args) => {
    const version = /version (\w+)\s*$/.exec(run(['learn', '-o', name, ...args], { learn: given }, input).stderr)[1];
    return { version, text: readFileSync(join(scratch, name), 'utf8') };
  };
  const models = {
    labelled: model('labelled', learn, training, '--labels', 'labels.csv'),
    // Its forests are large, so it learns from a few runs of one service.
    paper: model(
      'paper',
      { ...learn, classifier: 'paper' },
      lines(past.slice(0, 40).map(({ request }) => request())),
      '--labels',
      'labels.csv',
    ),
    unlabelled: model('unlabelled', learn, training),
  };
  const score = (model, given = {}) => ({
    model,
    settings: given,
    output: run(['score'], { ...given, model }, heldOut).stdout,
  });
  const scores = {
    'with a model learned with labels': score('labelled'),
    "with the paper's classifier": score('paper'),
    'with a model learned without labels': score('unlabelled'),
    'without a model': score(undefined),
    'under the declared preset': score(undefined, { declared: 'agent-workflow' }),
  };
  save('files', { training, labels, heldOut, models, scores });
}

/** Takes a service through an hour, in three sittings: past runs are archived, two models promoted, and runs left open. */
async function liveThrough(service) {
  const begin = (kinds) =>
    together(live.filter(({ kind }) => kinds.test(kind)).map(({ request, cut }) => request(0, cut)));
  const promote = async (api) => {
    const { result, agents } = await api('POST /v1/rebuild');
    if (result !== 'promoted') throw new Error(`the rebuild was ${result}: ${JSON.stringify(agents)}`);
    // Runs close, and partitions take up a model, about once a second.
    await sleep(1500);
  };
  await withService({ ...service, clock: minute(0) }, ({ send }) =>
    send(together(past.map(({ request }) => request()))),
  );
  await withService({ ...service, clock: minute(60) }, async ({ api, send }) => {
    await waitFor('past runs to be forgotten', async () => (await api(`GET /v1/runs/${past[0].id}`)).httpStatus);
    await promote(api);
    await send(begin(/^olderModel/));
    const early = { id: live.find(({ kind }) => kind === 'contentOff').id, outcome: 'success' };
    await api('POST /v1/labels', [...past.slice(5).map(({ id, outcome }) => ({ id, outcome })), early]);
    for (const service of ['shop', 'desk', 'crew'])
      await api('POST /v1/releases/accept', { service, version: '1.4.0' });
    await promote(api);
    const problem = { environment: 'production', service: 'desk', finding: 'loop', tool: 'search' };
    await api('POST /v1/problems/status', { ...problem, status: 'resolved' });
    const until = new Date(minute(600).now).toJSON();
    await api('POST /v1/problems/status', { service: 'crew', finding: 'loop', tool: 'search', status: 'muted', until });
    for (const { id } of past.slice(0, 20)) await api('POST /v1/feedback', { service: 'shop', id, feedback: 'right' });
    await api('POST /v1/models/pin', {});
    await send(begin(/^closed/));
  });
  // A webhook that is down leaves notifications waiting.
  const webhook = createServer((_, response) => response.writeHead(503).end()).listen(0, '127.0.0.1');
  await once(webhook, 'listening');
  const notify = { to: [{ url: `http://127.0.0.1:${webhook.address().port}/` }], group_seconds: 1 };
  await withService({ ...service, settings: { ...service.settings, notify }, clock: minute(63) }, async ({ send }) => {
    await sleep(1500);
    // Span by span, so that steps are stored before their conversation's id comes, and then move.
    const open = live.filter(({ kind }) => !/^(olderModel|closed)/.test(kind));
    for (let n = 0; open.some(({ cut }) => n < cut); n++)
      await send(together(open.filter(({ cut }) => n < cut).map(({ request }) => request(n, n + 1))));
    await sleep(2500);
  });
  webhook.close();
}

async function recordDataDir() {
  const data_dir = join(scratch, 'data');
  const service = { cli, settings: { ...settings, data_dir } };
  await liveThrough(service);
  const names = readdirSync(data_dir, { recursive: true }).filter((name) => statSync(join(data_dir, name)).isFile());
  // `address` names a port of this machine, which commands would then call.
  const files = Object.fromEntries(
    names.filter((name) => name !== 'address').map((name) => [name, readFileSync(join(data_dir, name), 'latin1')]),
  );
  const clock = minute(65);
  const answers = await withService({ ...service, clock }, (opened) => ask(opened, questions));
  save('data-dir', { settings, clock, questions, answers, files });
}

async function recordKafka(brokers) {
  const names = { group: 'released', topic: 'released-in', output_topic: 'released-out', partitions: 3 };
  const shared = { ...settings, export: { encoding: 'json' }, kafka: names };
  const service = { cli, settings: { ...shared, kafka: { ...names, brokers, session_seconds: 60 } } };
  const own = ['changelog', 'repartition', 'archive', 'labels', 'models', 'calls', 'dead-letters'];
  const all = [names.topic, names.output_topic, ...own.map((name) => `released.${name}`)];
  const kafka = connect(brokers);
  // The first start creates the topics. With two workers, look-ups go through the calls topic.
  await withService({ ...service, clock: minute(-1) }, () =>
    withService({ ...service, clock: minute(-1) }, async ({ api }) => {
      for (const id of questions.ids.slice(0, 6)) await api(`GET /v1/runs/${id}`);
    }),
  );
  const [reader, producer] = [await follow(kafka, all, names.output_topic), producerOf(kafka)];
  try {
    await producer.connect();
    const write = (value) => producer.send({ topic: names.topic, messages: [{ partition: 1, value }] });
    await write('not OTLP');
    await liveThrough({ ...service, output: reader.output });
    // While the clock stands still, no parcel's turn comes: they stay in the repartition topic.
    const waiting = [usualRun('desk', 'waiting'), usualRun('shop', 'unkeyed'), usualRun('shop', 'unread')];
    await withService(
      { ...service, output: reader.output, clock: { ...minute(64), frozen: true } },
      async ({ api, send }) => {
        await send(waiting[0].request(0, 1));
        await api('POST /v1/traces', waiting[0].request(1));
        await write(JSON.stringify(waiting[1].request()));
        await sleep(3000);
      },
    );
    await write(JSON.stringify(waiting[2].request()));
    const ends = await reader.catchUp();
    const topics = all.map((topic) => ({
      topic,
      ends: ends[topic],
      policy: /changelog|models/.test(topic) ? 'compact' : 'delete',
      positioned: /-in$|repartition/.test(topic),
    }));
    const records = [...reader.records];
    // All but the first span, which was scored within its trace.
    const backlog = spansOf(together(waiting.map(({ request }) => request()))).length - 1;
    const ids = [...questions.ids, ...waiting.map(({ id }) => id)];
    const recorded = { settings: shared, clock: minute(65), questions: { ...questions, ids }, backlog };
    save('kafka', { ...recorded, answers: await askWorker(cli, brokers, recorded), topics, records });
  } finally {
    await Promise.all([reader.close(), producer.disconnect()]);
  }
}

recordFiles();
await recordDataDir();
const { startBroker } = await import(pathToFileURL(resolve(release, 'test/support/broker.mjs')));
// By the broker's clock the records are old, so it must not begin to delete them.
const broker = await startBroker(() => ['log.initial.task.delay.ms=3600000', 'log.cleaner.backoff.ms=3600000']);
await recordKafka([broker.address]).finally(broker.stop);
