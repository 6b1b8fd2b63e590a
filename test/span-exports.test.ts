// The files in fixtures/exports come from the real SDKs and exporter; see fixtures/python/exports*.py.
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { summaryToStore } from '../src/archive/stored-summary.js';
import { parseConfig } from '../src/config/parse.js';
import { ExternalSort } from '../src/files/external-sort.js';
import { readBatches } from '../src/files/read.js';
import { replayRun } from '../src/insights/runs/replay.js';
import type { Span } from '../src/otlp/span.js';
import { stepsOf } from '../src/runlog/path.js';
import { inputMessages, outputMessages } from '../src/steps/content/messages.js';
import { collectRuns } from '../src/training/collect.js';
import { hex, lines } from './support/spans.js';
import { expectTruth } from './support/truth.js';

const fixture = (name: string) =>
  String(gunzipSync(readFileSync(`test/fixtures/exports/${name}.jsonl.gz`)))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const batches = (documents: unknown[], warnings: string[] = []) =>
  readBatches([{ name: 'f', size: 0, open: () => Readable.from([Buffer.from(lines(documents))]) }], {
    warn: (message) => warnings.push(message),
  });

async function read(documents: unknown[]): Promise<{ spans: Span[]; warnings: string[] }> {
  const spans: Span[] = [];
  const warnings: string[] = [];
  for await (const batch of batches(documents, warnings)) spans.push(...batch.spans);
  return { spans, warnings };
}

/** Each run by its id, with "!" after a step that failed. */
async function runsIn(documents: unknown[]) {
  const config = parseConfig({});
  const runs = {};
  for await (const packed of collectRuns(batches(documents), config)) {
    const {
      id,
      path,
      inputTokens,
      outputTokens,
      findings = [],
    } = summaryToStore(replayRun(packed, undefined, config, packed.at));
    const steps = stepsOf(path).map(({ symbol, failed }) => symbol.replace(/^\w+:/, '') + (failed ? '!' : ''));
    runs[id] = {
      steps: steps.join(' '),
      tokens: [inputTokens, outputTokens],
      findings: findings.map(({ name }) => name),
    };
  }
  return runs;
}

const AGENTS = ['chat', 'stream', 'responses', 'anthropic', 'graph-chat', 'graph-responses', 'graph-anthropic'];
const RUN = {
  steps: 'look_up_book check_shelf check_fines reserve! text',
  tokens: [400, 40],
  findings: ['false_success'],
};
const ALL = Object.fromEntries(AGENTS.map((agent) => [agent, RUN]));

describe('LangSmith', () => {
  const runs = fixture('langsmith');
  const chat = runs.filter(({ extra }) => extra.metadata.session_id === 'chat');
  const root = chat.find((run) => !run.parent_run_id);
  const children = chat.filter((run) => run !== root);
  const tool = (fields: object) => ({
    id: 'a',
    name: 'pay',
    run_type: 'tool',
    start_time: '2026-03-02T10:00:00.000001',
    end_time: '2026-03-02T10:00:01.5',
    inputs: { to: 'b' },
    ...fields,
  });

  test('the runs of LangGraph and of the wrapped clients give the steps that were taken', async () => {
    expect(await runsIn(runs)).toEqual(ALL);
  });

  const asText = (run) => ({
    ...run,
    ...Object.fromEntries(['inputs', 'outputs', 'extra'].map((key) => [key, JSON.stringify(run[key])])),
    start_time: run.start_time.replace('T', ' ').replace('Z', ''),
  });
  const fromCli = ({ id, extra, dotted_order: _, ...run }) => ({ ...run, run_id: id, custom_metadata: extra.metadata });
  const fromQuery = ({ parent_run_id, dotted_order: _, run_type, ...run }) => ({
    ...run,
    run_type: run_type.toUpperCase(),
    parent_run_ids: parent_run_id ? [parent_run_id] : [],
  });
  const bare = ({ trace_id: _, parent_run_id: _parent, dotted_order: _order, ...run }) => run;
  test.each([
    ['pages, the last of them empty', [{ runs: children, cursors: {} }, { runs: [root] }, { runs: [], cursors: {} }]],
    ['a tree', [{ ...root, child_runs: children.map(bare) }]],
    ['a tree beside its own runs', [{ ...root, child_runs: children }, ...children]],
    ['rows of a bulk export', chat.map(asText)],
    ["the CLI's trace", [{ trace_id: root.id, run_count: chat.length, runs: chat.map(fromCli) }]],
    ['a page of the newer query', [{ items: chat.map(fromQuery), next_cursor: null }]],
  ])('%s gives the same run', async (_, documents) => {
    expect(await runsIn(documents)).toEqual({ chat: RUN });
  });

  test("the server's counts win, a root's sums are not added, and a project is no conversation", async () => {
    const counted = chat.map((run) => ({
      ...run,
      session_id: 'project',
      extra: {},
      ...(run.run_type === 'llm' && { prompt_tokens: 7, completion_tokens: 2, total_tokens: 9 }),
      ...(run === root && { prompt_tokens: 28, completion_tokens: 8, total_tokens: 36 }),
    }));
    expect(await runsIn(counted)).toEqual({ [root.id.replaceAll('-', '')]: { ...RUN, tokens: [28, 8] } });
  });

  test('a run keeps its times, and arguments that LangChain printed are read', async () => {
    const [span] = (await read([tool({ inputs: { input: "{'to': 'b', 'now': True}" } })])).spans;
    expect([span.start, span.end]).toEqual([1772445600000001, 1772445601500000]);
    expect(span.attributes.get('gen_ai.prompt')).toBe('{"to":"b","now":true}');
  });

  const message = { content: 'Come back later.', tool_call_id: 'c', status: 'error' };
  test.each([
    ['a status alone', { status: 'error' }, 'pay!'],
    ["a tool's message", { outputs: { output: message } }, 'pay!'],
    ["a tool's serialised message", { outputs: { output: { lc: 1, kwargs: message } } }, 'pay!'],
    ["JavaScript's wrapped result", { outputs: { outputs: 'Error: no funds' } }, 'pay!'],
    ["Python's interrupt", { error: 'GraphInterrupt(())Traceback (most recent call last):\n  File' }, 'pay'],
    ["JavaScript's interrupt", { error: '[]\n\nGraphInterrupt: []\n    at interrupt (a.js:1:1)' }, 'pay'],
  ])('%s tells whether a call failed', async (_, fields, steps) => {
    expect(Object.values(await runsIn([tool(fields)]))).toMatchObject([{ steps }]);
  });

  test('a model call that failed is a failed step', async () => {
    const call = tool({ run_type: 'llm', error: "RateLimitError('429')", outputs: { generations: [[]] } });
    expect(Object.values(await runsIn([call]))).toMatchObject([{ steps: 'error!' }]);
  });

  test('a pending run is left out, with a warning', async () => {
    const { spans, warnings } = await read([tool({ status: 'pending', end_time: null }), tool({ id: 'b' })]);
    expect([spans.length, warnings]).toEqual([1, ['f:1: a span that had not ended is left out']]);
  });

  test.each([
    [{ inputs: undefined }, 'no inputs, outputs, error or status'],
    [{ outputs: '{"secret": "cu' }, 'the "outputs" of a LangSmith run are not a JSON object'],
    [{ outputs_s3_urls: { ROOT: 'secret' } }, 'the "outputs" of a LangSmith run are only a link'],
    [{ parent_run_id: 'p' }, 'no "trace_id"'],
    [{ child_runs: ['secret'] }, '"child_runs"'],
  ])('a run with %j is refused', async (fields, cause) => {
    const error = await read([tool(fields)]).catch(String);
    expect(error).toContain(cause);
    expect(error).not.toContain('secret');
  });

  test("LangChain's messages have their roles in JavaScript's form, and their calls in the oldest", () => {
    const lc = (name: string, kwargs: object) => ({ lc: 1, type: 'constructor', id: ['messages', name], kwargs });
    const reply = lc('AIMessageChunk', {
      content: '',
      additional_kwargs: { tool_calls: [{ id: 'c', function: { name: 'pay', arguments: '{}' } }] },
    });
    const history = [lc('HumanMessage', { content: 'Go.' }), reply, lc('ToolMessage', message)];
    expect(outputMessages(JSON.stringify(reply))).toMatchObject([{ role: 'assistant', calls: [{ name: 'pay' }] }]);
    expect(inputMessages(JSON.stringify({ messages: [history] }))).toMatchObject([{ results: [{ id: 'c' }] }]);
  });
});

describe('MLflow', () => {
  const traces = fixture('mlflow-3');
  const chat = traces.find(({ info }) => info.trace_metadata['mlflow.trace.session'] === 'chat');
  const { info, data } = chat;

  test('traces of schema 3 give the steps that were taken', async () => {
    expect(await runsIn(traces)).toEqual(ALL);
  });

  test('so do those of schema 2, which has no counts for a stream', async () => {
    expect(await runsIn(fixture('mlflow-2'))).toEqual({ ...ALL, stream: { ...RUN, tokens: [undefined, undefined] } });
  });

  function typed(value: unknown): object {
    if (Array.isArray(value)) return { array_value: { values: value.map(typed) } };
    if (typeof value === 'object') return value ? { kvlist_value: { values: pairsOf(value, typed) } } : {};
    return { [`${{ number: 'double', boolean: 'bool' }[typeof value] ?? 'string'}_value`]: value };
  }
  const pairsOf = (values: object, encode) =>
    Object.entries(values).map(([key, value]) => ({ key, value: encode(value) }));
  const fromApi = (span) => ({ ...span, attributes: pairsOf(span.attributes, (text) => typed(JSON.parse(text))) });
  test.each([
    ["the CLI's page", { traces: [chat], next_page_token: null }, 'chat'],
    ['a row of search_traces', { trace_id: info.trace_id, trace: JSON.stringify(chat), spans: data.spans }, 'chat'],
    ["the API's answer", { trace: { trace_info: info, spans: data.spans.map(fromApi) } }, 'chat'],
    ['traces.json', data, info.trace_id.slice(3)],
  ])('%s gives the same run', async (_, document, id) => {
    expect(await runsIn([document])).toEqual({ [id]: RUN });
  });

  test("the top span has the trace's id, times, user and tags", async () => {
    const spans = [{ ...data.spans[0], start_time_unix_nano: '1772445600000001000', end_time_unix_nano: 1772445601e9 }];
    const tags = { task: 'loan', 'service.name': 'library' };
    const [top] = (await read([{ info: { ...info, tags }, data: { spans } }])).spans;
    expect([`tr-${top.traceId}`, top.start, top.end]).toEqual([info.trace_id, 1772445600000001, 1772445601000000]);
    expect(['user.id', 'task'].map((key) => top.attributes.get(key))).toEqual(['m-1', 'loan']);
    expect(top.resource.get('service.name')).toBe('library');
  });

  const tools = (attributes: object) => ({
    spans: [1, 2].map((n) => ({
      trace_id: 'tr-1',
      span_id: hex(n, 16),
      name: `pay_${n}`,
      start_time: n,
      end_time: n + 0.5,
      attributes: { 'mlflow.spanType': '"TOOL"', ...attributes },
    })),
  });
  test.each([
    ['numbers that MLflow gave to names are dropped', {}, 'pay pay'],
    ["a tool's own number is kept", { 'mlflow.spanFunctionName': '"pay_1"' }, 'pay_1 pay_2'],
    [
      'an error that a tool handled is a failure',
      { 'mlflow.spanOutputs': '{"type":"tool","content":"Later.","status":"error"}' },
      'pay! pay!',
    ],
    [
      'what came over OTLP is read in its own dialect',
      { 'gen_ai.operation.name': '"execute_tool"', 'gen_ai.tool.name': '"own"' },
      'own own',
    ],
  ])('%s', async (_, attributes, steps) => {
    expect(Object.values(await runsIn([tools(attributes)]))).toMatchObject([{ steps }]);
  });

  test('a trace without its spans is refused, unless it has not ended', async () => {
    await expect(read([{ info, data: { spans: [] } }])).rejects.toThrow('an MLflow trace has only its summary');
    const { warnings } = await read([{ info: { ...info, state: 'IN_PROGRESS' }, data: { spans: [] } }]);
    expect(warnings).toEqual(['f:1: a trace that had not ended is left out']);
  });
});

describe('ClickHouse', () => {
  const truths = JSON.parse(readFileSync('test/fixtures/python/spans/truth.json', 'utf8'));
  const rows = fixture('clickhouse-map').filter(({ ServiceName }) => ServiceName === 'strands');
  const row = {
    Timestamp: '2026-03-02 10:00:00.000001000',
    TraceId: hex('t', 32),
    SpanId: hex('s', 16),
    ParentSpanId: '',
    SpanName: 'pay',
    SpanAttributes: {},
    Duration: '1500000000',
    StatusCode: 'Unset',
    Events: [],
  };

  test.each(['map', 'json'])('rows with %s columns give the steps that were taken', async (schema) => {
    const { spans, warnings } = await read(fixture(`clickhouse-${schema}`));
    const of = (service: string): Span[] => spans.filter(({ resource }) => resource.get('service.name') === service);
    for (const service of ['strands', 'openinference', 'langsmith'])
      expectTruth(of(service), truths[`${service}.healthy.jsonl.gz`]);
    expect(of('langsmith').at(-1).attributes.get('gen_ai.prompt')).toContain('Please reserve Dune');
    expect(warnings).toEqual([]);
  });

  const meta = Object.keys(rows[0]).map((name) => ({ name }));
  const nested = ({ 'Events.Name': names, 'Events.Timestamp': times, 'Events.Attributes': attributes, ...rest }) => ({
    ...rest,
    Events: names.map((Name, i) => ({ Name, Timestamp: times[i], Attributes: attributes[i] })),
  });
  test.each([
    ['FORMAT JSON', [{ meta, data: rows, rows: rows.length }]],
    ['FORMAT JSONCompact', [{ meta, data: rows.map(Object.values) }]],
    ['events as objects', rows.map(nested)],
  ])('%s gives the same run', async (_, documents) => {
    const steps = 'look_up_book check_shelf check_fines reserve! reserve text';
    expect(await runsIn(documents)).toEqual({ 'conversation-1': { steps, tokens: [500, 50], findings: [] } });
  });

  test.each([
    ['Server', 'Error'],
    ['SPAN_KIND_SERVER', 'STATUS_CODE_ERROR'],
  ])('a row of the kind %s with the status %s keeps both, and its times', async (SpanKind, StatusCode) => {
    const { spans } = await read([{ ...row, ParentSpanId: hex('p', 16), SpanKind, StatusCode }]);
    expect(spans).toMatchObject([
      { server: true, top: true, failed: true, start: 1772445600000001, end: 1772445601500001 },
    ]);
  });

  test('arguments that a JSON column holds as an object stay whole', async () => {
    const SpanAttributes = { gen_ai: { tool: { call: { arguments: { to: { id: 1 } } } } } };
    const [span] = (await read([{ ...row, SpanAttributes }])).spans;
    expect(span.attributes.get('gen_ai.tool.call.arguments')).toBe('{"to":{"id":1}}');
  });

  test.each([
    [{ ...row, StatusCode: undefined }, 'has no column StatusCode'],
    [{ ...row, SpanAttributes: "{'a':'b'}" }, 'the column SpanAttributes is not in the form'],
    [{ ...row, SpanAttributesKeys: ['tool.result', 'tool.result.size'] }, 'hides the attribute tool.result'],
    [{ meta, data: [], exception: 'Code: 241' }, 'query failed before its last row'],
  ])('what could hide a call or a failure is refused (%#)', async (document, cause) => {
    await expect(read([document])).rejects.toThrow(cause);
  });

  test("more rows than are held in memory, in the table's order, come in the order in which they ended", async () => {
    const table = [0, 1].flatMap((step) =>
      Array.from({ length: 2600 }, (_, trace) => ({
        ...row,
        TraceId: hex(trace, 32),
        SpanId: hex(step, 16),
        Timestamp: 1772445600 + 10 * trace + step,
      })),
    );
    const ends = (await read(table)).spans.map(({ end }) => end);
    expect(ends).toEqual(table.map(({ Timestamp }) => (Timestamp + 1.5) * 1e6).sort((a, b) => a - b));
  });
});

test.each([0, 3, 4, 100])('a sort on disk of %d items keeps the order of equal ones', (length) => {
  const items = Array.from({ length }, (_, at) => ({ at, key: (at * 7) % 11 }));
  const sort = new ExternalSort<{ key: number }>(({ key }) => key, 3);
  for (const item of items) sort.add(item);
  expect([...sort.drain()]).toEqual(items.toSorted((a, b) => a.key - b.key));
  expect([...sort.drain()]).toEqual([]);
});

test('a transcript whose fields have names that these exports use is still a transcript', async () => {
  const input = [
    { role: 'user', content: 'Go.' },
    { role: 'assistant', content: 'Done.' },
  ];
  const runs = await runsIn([{ id: 'a', run_type: 'nightly', runs: [], input }]);
  expect(Object.values(runs)).toMatchObject([{ steps: 'text' }]);
});
