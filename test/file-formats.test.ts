import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { InputError } from '../src/config/input-error.js';
import { readBatches } from '../src/files/read.js';
import { spansFromMessages } from '../src/files/transcripts/transcript.js';
import { cli } from './support/processes.js';
import { lines, verdictsIn } from './support/spans.js';

async function read(content, options = {}) {
  const [spans, warnings] = [[], []];
  const text = typeof content === 'string' ? content : JSON.stringify(content, null, 1);
  const source = { name: 'f', open: () => Readable.from([Buffer.from(text)]) };
  for await (const batch of readBatches([source], { warn: (message) => warnings.push(message), ...options }))
    spans.push(...batch.spans);
  return { spans, warnings };
}

const named = (spans, start) => spans.filter(({ name }) => name.startsWith(start));
const values = (span, ...keys) => keys.map((key) => span.attributes.get(`gen_ai.${key}`));
/** Gemini has no flag: its results say so themselves. */
const failed = (span) => span.failed || values(span, 'tool.call.result')[0] === '{"error":"no"}';
const tools = (spans) =>
  named(spans, 'execute_tool').map((span) => [...values(span, 'tool.name', 'tool.call.arguments'), failed(span)]);

describe('transcripts', () => {
  const user = { role: 'user', content: 'Go.' };
  const anthropic = [
    user,
    {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: 'Hm.' },
        ...['a', 'b'].map((name) => ({ type: 'tool_use', id: name, name, input: { name } })),
      ],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: 'b', is_error: true, content: [{ type: 'text', text: 'no' }] },
        { type: 'tool_result', tool_use_id: 'a' },
      ],
    },
    { role: 'assistant', content: 'Done.' },
  ];
  const bedrock = [
    { role: 'user', content: [{ text: 'Go.' }, { cachePoint: { type: 'default' } }] },
    { role: 'assistant', content: ['a', 'b'].map((name) => ({ toolUse: { toolUseId: name, name, input: { name } } })) },
    {
      role: 'user',
      content: [
        { toolResult: { toolUseId: 'b', status: 'error', content: [{ text: 'no' }] } },
        { toolResult: { toolUseId: 'a', content: [{ json: {} }] } },
      ],
    },
  ];
  const items = [
    user,
    { type: 'reasoning', summary: [] },
    { type: 'function_call', id: 'fc_1', call_id: 'a', name: 'a', arguments: '{"name":"a"}' },
    { type: 'custom_tool_call', id: 'fc_2', call_id: 'b', name: 'b', input: '{"name":"b"}' },
    { type: 'custom_tool_call_output', call_id: 'b', output: 'no', status: 'failed' },
    { type: 'function_call_output', call_id: 'a', output: [{ type: 'input_text', text: 'yes' }] },
    { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] },
  ];
  const gemini = (call, response) => [
    { parts: [{ text: 'Go.', [call]: null }] },
    ...['a', 'b'].map((name) => ({
      role: 'model',
      parts: [{ text: null, [call]: { id: null, name, args: { name } } }],
    })),
    {
      role: 'user',
      parts: [{ [response]: { name: 'b', response: { error: 'no' } } }, { [response]: { name: 'a', response: {} } }],
    },
    { role: 'model', parts: [{ text: 'Hm.', thought: true }, { text: 'Done.' }] },
  ];

  test.each([
    ['Anthropic, as a request', { system: [{ type: 'text', text: 'Help.' }], messages: anthropic }],
    ['Anthropic, a wrapped message a line', lines(anthropic.map((message) => ({ type: message.role, message })))],
    [
      'Bedrock, with its response',
      { messages: bedrock, output: { message: { role: 'assistant', content: [{ text: 'Done.' }] } } },
    ],
    ['Responses, an item a line', lines(items)],
    ['Responses, as input and output', { instructions: 'Help.', input: items.slice(0, -1), output: items.slice(-1) }],
    ['Responses, listed newest first', { object: 'list', data: items.toReversed() }],
    ['Gemini, in camel case', { contents: gemini('functionCall', 'functionResponse') }],
    ['Gemini, as Python dumps it', gemini('function_call', 'function_response')],
  ])('%s: parallel calls get their own results, in any order', async (_name, content) => {
    const { spans, warnings } = await read(content);
    expect(tools(spans)).toEqual([
      ['b', '{"name":"b"}', true],
      ['a', '{"name":"a"}', false],
    ]);
    expect(named(spans, 'chat')).toHaveLength(2);
    expect(values(named(spans, 'chat')[1], 'output.messages')[0]).toContain('"content":"Done."');
    expect(warnings).toEqual([]);
  });

  test.each([
    [
      {
        role: 'assistant',
        content: 'x',
        stop_reason: 'cut',
        usage: { input_tokens: 2, cache_read_input_tokens: 5, output_tokens: 3 },
      },
    ],
    [
      {
        output: { message: { role: 'assistant', content: [{ text: 'x' }] } },
        stopReason: 'cut',
        usage: { inputTokens: 7, outputTokens: 3 },
      },
    ],
    [{ output: items.slice(-1), incomplete_details: { reason: 'cut' }, usage: { input_tokens: 7, output_tokens: 3 } }],
    [
      {
        candidates: [{ content: { role: 'model', parts: [{ text: 'x' }] }, finishReason: 'cut' }],
        usageMetadata: { promptTokenCount: 7, candidatesTokenCount: 3 },
      },
    ],
  ])('the usage and finish reason of %j are kept', (response) => {
    const [chat] = spansFromMessages([user, response]);
    expect(values(chat, 'usage.input_tokens', 'usage.output_tokens', 'response.finish_reasons')).toEqual([
      7,
      3,
      ['cut'],
    ]);
  });

  test('tools that the provider runs are calls too', () => {
    const search = [
      { type: 'server_tool_use', id: 's', name: 'web_search', input: {} },
      { type: 'web_search_tool_result', tool_use_id: 's', content: { type: 'web_search_tool_result_error' } },
    ];
    const mcp = { type: 'mcp_call', id: 'm', name: 'ask', arguments: '{}', output: 'yes', error: null };
    const code = [{ executableCode: { code: '1' } }, { codeExecutionResult: { outcome: 'OUTCOME_OK', output: '1' } }];
    expect(
      tools(spansFromMessages([user, { role: 'assistant', content: search }, mcp, { role: 'model', parts: code }])),
    ).toEqual([
      ['web_search', {}, true],
      ['ask', '{}', false],
      ['code_execution', { code: '1' }, false],
    ]);
  });

  test('what is left out is warned of once, without its content', async () => {
    const messages = [{ role: 'user', content: [{ type: 'image', data: 'secret' }] }];
    expect((await read(lines([{ messages }, { messages }]))).warnings).toEqual([
      'f:1: a part of the kind "image" is not read',
    ]);
  });

  test('proposed calls are the last output, and instructions the first input', () => {
    const spans = spansFromMessages({
      systemInstruction: { parts: [{ text: 'Help.' }] },
      input: [{ role: 'developer', content: 'Be brief.' }, ...items.slice(0, 4)],
    });
    const [input, output] = values(spans[0], 'input.messages', 'output.messages');
    expect(spans.map(({ name }) => name)).toEqual(['chat']);
    expect(input.map(({ role, parts }) => `${role} ${parts[0].content}`)).toEqual([
      'system Help.',
      'developer Be brief.',
      'user Go.',
    ]);
    expect(output[0].parts.map(({ id }) => id)).toEqual(['a', 'b']);
  });

  test.each([
    ['hello', /expected a list of messages/],
    [[user, 3], /message 2 .* is not an object/],
    [[{ role: 'wizard' }], /a role other than/],
    [[{ role: 'assistant', tool_calls: 'x' }], /"tool_calls" must be a list/],
    [[{ role: 'assistant', content: [{ toolUse: { input: {} } }] }], /has no name/],
    [[user, items[5]], /answers no call/],
  ])('the messages %j are refused', (messages, cause) => {
    expect(() => spansFromMessages(messages)).toThrow(InputError);
    expect(() => spansFromMessages(messages)).toThrow(cause);
  });
});

describe('span exports', () => {
  const [trace_id, span_id, parent] = ['a'.repeat(32), 'b'.repeat(16), 'c'.repeat(16)];
  const micros = Date.UTC(2026, 2, 2, 10) * 1000 + 123_456;
  const date = '2026-03-02T10:00:00.123456';
  const attributes = { 'openinference.span.kind': 'TOOL', 'tool.name': 'find' };
  const printed = {
    name: 't',
    context: { trace_id: `0x${trace_id}`, span_id: `0x${span_id}` },
    parent_id: `0x${parent}`,
    start_time: `${date}Z`,
    status: { status_code: 'ERROR', description: 'no' },
    attributes,
  };
  const phoenix = {
    name: 't',
    span_kind: 'TOOL',
    parent_id: parent,
    start_time: '2026-03-02T11:00:00.123456+01:00',
    status_code: 'ERROR',
    status_message: 'no',
  };
  const context = { trace_id, span_id };
  const flat = {
    traceId: trace_id,
    spanId: span_id,
    parentSpanId: parent,
    name: 't',
    status: { code: 2, message: 'no' },
    attributes,
  };
  const pairs = Object.entries(attributes).map(([key, value]) => ({ key, value: { string_value: value } }));

  test.each([
    ["Python's console", printed],
    ["Phoenix's API", { data: [{ ...phoenix, context, attributes: { 'tool.name': 'find' } }], next_cursor: null }],
    ['Phoenix, nested', [{ ...phoenix, context, attributes: JSON.stringify({ tool: { name: 'find' } }) }]],
    [
      "Phoenix's data frame",
      lines([{ ...phoenix, 'context.trace_id': trace_id, 'context.span_id': span_id, 'attributes.tool.name': 'find' }]),
    ],
    ['a flat list in milliseconds', { spans: [{ ...flat, startTime: micros / 1000 }] }],
    ["a flat list with OTLP's attributes", [{ ...flat, start_time_unix_nano: `${micros}000`, attributes: pairs }]],
  ])('%s keeps ids, time, status and attributes', async (_name, content) => {
    const { spans, warnings } = await read(content);
    expect(spans).toMatchObject([
      { traceId: trace_id, spanId: span_id, parentId: parent, start: micros, failed: true, statusMessage: 'no' },
    ]);
    expect(Object.keys(attributes).map((key) => spans[0].attributes.get(key))).toEqual(['TOOL', 'find']);
    expect(warnings).toEqual([]);
  });

  test('what else a program printed is left out, with a warning', async () => {
    const span = JSON.stringify(printed, null, 4);
    const { spans, warnings } = await read(`[INFO] starting {\n${span}\n{'a': 1}\n{"body": "log"}\nDone.\n${span}\n`);
    expect(spans).toHaveLength(2);
    expect(warnings).toEqual(['f:1: output other than spans is left out']);
  });

  test('a span without a time names its line, and the spans before it are not lost', async () => {
    const { spans, warnings } = await read(lines([{ ...flat, startTime: date }, flat]), { tolerant: true });
    expect(spans).toHaveLength(1);
    expect(warnings).toEqual([expect.stringMatching(/f:2: a span's time is missing/)]);
  });

  const observations = [
    {
      id: 'two',
      type: 'SPAN',
      name: 'tool.pay',
      level: 'ERROR',
      metadata: { attributes: { 'gen_ai.tool.name': 'pay' } },
    },
    { id: 'one', type: 'TOOL', name: 'find', input: { q: 1 }, output: [{ hit: 1 }] },
  ].map((each, i) => ({ ...each, traceId: 'run-1', startTime: `2026-03-02 10:00:0${2 - i}.000000` }));
  const stored = observations.map(({ traceId, startTime, metadata, ...rest }) => ({
    ...rest,
    trace_id: traceId,
    start_time: startTime,
    metadata: JSON.stringify(metadata),
  }));

  test.each([
    ['its UI', [{ trace: { id: 'run-1' }, observations }]],
    ['its API for a trace', [{ id: 'run-1', input: [{ role: 'user', content: 'Go.' }], observations }]],
    ['its API for observations', observations.map((each) => ({ data: [each], meta: {} }))],
    ['blob storage', stored],
  ])('Langfuse, from %s, gives steps in the order in which they ran', (_name, documents) => {
    const verdicts = verdictsIn(cli(['score'], { input: lines(documents) }).stdout);
    expect(verdicts.map(({ activity }) => activity)).toEqual(['tool:find', 'tool:pay']);
  });
});
