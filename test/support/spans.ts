// Builders of synthetic spans in OTLP JSON.
import { createHash } from 'node:crypto';

export const hex = (name, length) => createHash('sha256').update(String(name)).digest('hex').slice(0, length);

function anyValue(value) {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === 'object') return { kvlistValue: { values: pairs(value) } };
  if (typeof value === 'number') return Number.isInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  return typeof value === 'boolean' ? { boolValue: value } : { stringValue: value };
}

export const pairs = (attributes) =>
  Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ({ key, value: anyValue(value) }));

const nanos = (ms) => String(1_767_225_600_000_000_000n + BigInt(Math.round(ms * 1e6)));

/** Times are in milliseconds. Ids are made from names; the parent is `root` unless given. */
export function span({
  trace = 't',
  at = 0,
  id = at,
  parent = 'root',
  ms = 1,
  name = 'span',
  attributes = {},
  ...rest
}) {
  return {
    traceId: hex(trace, 32),
    spanId: hex(`${trace}/${id}`, 16),
    parentSpanId: parent === null ? '' : hex(`${trace}/${parent}`, 16),
    name,
    startTimeUnixNano: nanos(at),
    endTimeUnixNano: nanos(at + ms),
    attributes: pairs(attributes),
    ...rest,
  };
}

const json = (value) => (value === undefined || typeof value === 'string' ? value : JSON.stringify(value));

export const tool = (name, { args, result, callId, error, attributes, ...rest } = {}) =>
  span({
    name: `execute_tool ${name}`,
    ...(error && { status: { code: 2, message: error } }),
    ...rest,
    attributes: {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': callId,
      'gen_ai.tool.call.arguments': json(args),
      'gen_ai.tool.call.result': json(result),
      ...attributes,
    },
  });

/** Without `text` or `calls`, content capture is off. */
export function chat({ text, calls = [], user, input, finish, attributes, ...rest } = {}) {
  const parts = [
    ...(text ? [{ type: 'text', content: text }] : []),
    ...calls.map((call) => ({ type: 'tool_call', ...call })),
  ];
  return span({
    name: 'chat model',
    ...rest,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.response.finish_reasons': [finish ?? (calls.length ? 'tool_calls' : 'stop')],
      'gen_ai.usage.input_tokens': 100,
      'gen_ai.usage.output_tokens': 10,
      'gen_ai.input.messages': json(input ?? (user && [{ role: 'user', parts: [{ type: 'text', content: user }] }])),
      'gen_ai.output.messages': parts.length ? json([{ role: 'assistant', parts }]) : undefined,
      ...attributes,
    },
  });
}

export const agent = ({ attributes, ...rest } = {}) =>
  span({
    id: 'root',
    parent: null,
    ms: 10_000,
    name: 'invoke_agent',
    ...rest,
    attributes: { 'gen_ai.operation.name': 'invoke_agent', ...attributes },
  });

/** A run of tool calls, each with its own arguments, and then its agent span. */
export const toolRun = (trace, names) => [
  ...names.map((name, i) => tool(name, { trace, at: 2 * i + 1, args: { n: i }, result: `result ${i}` })),
  agent({ trace }),
];

export const stuckRun = (trace, length = 6) => [
  ...Array.from({ length }, (_, i) => tool('search', { trace, at: 2 * i + 1, args: { q: 'x' }, result: 'nothing' })),
  agent({ trace }),
];

export const request = (spans, resource = { 'service.name': 'shop' }) => ({
  resourceSpans: [{ resource: { attributes: pairs(resource) }, scopeSpans: [{ scope: { name: 'test' }, spans }] }],
});

export const lines = (requests) => requests.map((each) => `${JSON.stringify(each)}\n`).join('');

export const spansIn = ({ resourceSpans = [] }) =>
  resourceSpans.flatMap(({ scopeSpans = [] }) => scopeSpans).flatMap(({ spans = [] }) => spans);

/** A span's `agent_fsm.*` attributes, without the prefix. */
export const verdictOf = ({ attributes = [] }) =>
  Object.fromEntries(
    attributes
      .filter(({ key }) => key.startsWith('agent_fsm.'))
      .map(({ key, value }) => [key.slice(10), 'intValue' in value ? Number(value.intValue) : Object.values(value)[0]]),
  );

export const verdictsIn = (jsonLines) =>
  jsonLines
    .split('\n')
    .filter(Boolean)
    .flatMap((line) => spansIn(JSON.parse(line)).map(verdictOf));
