// One contract for every dialect, on synthetic spans. Spans from the real libraries are in captures.test.ts.
import { describe, expect, test } from 'vitest';
import { scoreEach, scoreTogether, symbolsOf } from './support/engine.js';
import { chat, pairs, span, tool } from './support/spans.js';

const json = JSON.stringify;
const event = (name, attributes) => ({ name, attributes: pairs(attributes) });
const ERROR = { status: { code: 2 } };
const openAi = ({ text, call }) => ({
  role: 'assistant',
  content: text,
  tool_calls: call && [{ id: call.id, function: { name: call.name, arguments: json(call.args) } }],
});
const flat = (prefix, { text, call }, callPrefix, functionPrefix) => ({
  [`${prefix}.role`]: 'assistant',
  [`${prefix}.content`]: text,
  [`${prefix}.tool_calls.0.${callPrefix}id`]: call?.id,
  [`${prefix}.tool_calls.0.${callPrefix}${functionPrefix}name`]: call?.name,
  [`${prefix}.tool_calls.0.${callPrefix}${functionPrefix}arguments`]: json(call?.args),
});
const operation = (name, attributes) => ({ 'gen_ai.operation.name': name, ...attributes });
const mapped = (key, model, input, output, encode = (value) => value) => ({
  model: (reply) => ({ attributes: { [key]: encode(model), [output]: reply && json(openAi(reply)) } }),
  tool: ({ name, args, result, failed }) => ({
    name,
    attributes: { [key]: encode('tool'), [input]: json(args), [output]: result },
    ...(failed && ERROR),
  }),
});

/** How each dialect writes a model call (without a reply when content is off), and a tool call. */
const DIALECTS = {
  GenAI: {
    model: (reply) => ({
      attributes: operation('chat', {
        'gen_ai.output.messages': reply && [
          {
            role: 'assistant',
            parts: [
              reply.call
                ? { type: 'tool_call', ...reply.call, arguments: reply.call.args }
                : { type: 'text', content: reply.text },
            ],
          },
        ],
      }),
    }),
    tool: ({ name, args, result, failed }) => ({
      attributes: operation('execute_tool', {
        'gen_ai.tool.name': name,
        'gen_ai.tool.call.arguments': args,
        'gen_ai.tool.call.result': result,
        'error.type': failed && 'Oops',
      }),
    }),
  },
  'GenAI events and MCP': {
    model: (reply) => ({
      attributes: operation('chat'),
      events: reply ? [event('gen_ai.choice', { message: json(openAi(reply)) })] : [],
    }),
    tool: ({ name, args, result, failed }) => ({
      name: `tools/call ${name}`,
      attributes: {
        'mcp.method.name': 'tools/call',
        'gen_ai.tool.call.arguments': json(args),
        'gen_ai.tool.call.result': result,
        'error.type': failed && 'tool_error',
      },
    }),
  },
  OpenInference: {
    model: (reply = { text: '__REDACTED__' }) => ({
      attributes: {
        'openinference.span.kind': 'LLM',
        ...flat('llm.output_messages.0.message', reply, 'tool_call.', 'function.'),
      },
    }),
    tool: ({ name, args, result = '__REDACTED__', failed }) => ({
      attributes: {
        'openinference.span.kind': 'TOOL',
        'tool.name': name,
        'input.value': json(args) ?? '__REDACTED__',
        'output.value': result,
      },
      ...(failed && ERROR),
    }),
  },
  OpenLLMetry: {
    model: (reply) => ({
      attributes: { 'llm.request.type': 'chat', ...(reply && flat('gen_ai.completion.0', reply, '', '')) },
    }),
    tool: ({ name, args, result, failed, id }) => ({
      name: `${name}.tool`,
      attributes: {
        'traceloop.span.kind': 'tool',
        'traceloop.entity.input': args && json({ input_str: id, inputs: args }),
        'traceloop.entity.output':
          result && json({ output: { kwargs: { content: result, tool_call_id: id } }, kwargs: {} }),
      },
      ...(failed && ERROR),
    }),
  },
  'AI SDK': {
    model: ({ text, call } = {}) => ({
      attributes: {
        'ai.operationId': 'ai.streamText.doStream',
        'ai.response.text': text,
        'ai.response.toolCalls': call && json([{ toolCallId: call.id, toolName: call.name, input: call.args }]),
      },
    }),
    tool: ({ name, args, result, failed }) => ({
      attributes: {
        'ai.operationId': 'ai.toolCall',
        'ai.toolCall.name': name,
        'ai.toolCall.args': json(args),
        'ai.toolCall.result': json(result),
      },
      ...(failed && ERROR),
    }),
  },
  'Pydantic AI': {
    model: (reply) => DIALECTS.GenAI.model(reply),
    tool: ({ name, args, result, failed }) => ({
      name: 'running tool',
      attributes: { 'gen_ai.tool.name': name, tool_arguments: json(args), tool_response: result },
      ...(failed && ERROR),
    }),
  },
  'Google ADK': {
    model: (reply) => ({
      name: 'call_llm',
      attributes: {
        'gcp.vertex.agent.llm_request': '{}',
        'gcp.vertex.agent.llm_response': json(
          reply ? { content: { role: 'model', parts: [{ text: reply.text, function_call: reply.call }] } } : {},
        ),
      },
    }),
    tool: ({ name, args = {}, result, failed }) => ({
      name: `execute_tool ${name}`,
      attributes: {
        'gcp.vertex.agent.llm_request': '{}',
        'gen_ai.tool.call.id': '<not specified>',
        'gcp.vertex.agent.tool_call_args': json(args),
        'gcp.vertex.agent.tool_response': json({ [failed ? 'error' : 'result']: result }),
      },
    }),
  },
  Strands: {
    model: (reply) => ({
      attributes: operation('chat'),
      events: [
        event('gen_ai.choice', {
          message: reply
            ? json([
                {
                  text: reply.text,
                  toolUse: reply.call && { toolUseId: reply.call.id, name: reply.call.name, input: reply.call.args },
                },
              ])
            : '[REDACTED]',
        }),
      ],
    }),
    tool: ({ name, args, result, failed }) => ({
      attributes: operation('execute_tool', {
        'gen_ai.tool.name': name,
        'gen_ai.tool.status': failed ? 'error' : 'success',
      }),
      events: [
        event('gen_ai.tool.message', { content: json(args) ?? '[REDACTED]' }),
        event('gen_ai.choice', { message: result ? json([{ text: result }]) : '[REDACTED]' }),
      ],
    }),
  },
  'Claude Code': {
    model: (reply) => ({
      name: 'claude_code.llm_request',
      attributes: { stop_reason: reply?.call ? 'tool_use' : 'end_turn' },
    }),
    tool: ({ name, args, result, failed }) => ({
      name: 'claude_code.tool',
      attributes: { tool_name: name, file_path: args?.q },
      events: result ? [event('tool.output', { content: result })] : [],
      children: [
        { name: 'claude_code.tool.blocked_on_user' },
        { name: 'claude_code.tool.execution', attributes: { success: !failed } },
      ],
    }),
  },
  LangSmith: mapped('langsmith.span.kind', 'llm', 'gen_ai.prompt', 'gen_ai.completion'),
  Langfuse: mapped(
    'langfuse.observation.type',
    'generation',
    'langfuse.observation.input',
    'langfuse.observation.output',
  ),
  MLflow: mapped('mlflow.spanType', 'CHAT_MODEL', 'mlflow.spanInputs', 'mlflow.spanOutputs', json),
  "the user's own": mapped('acme.kind', 'brain', 'acme.in', 'acme.out'),
};
const settings = {
  dialects: [{ kind: 'acme.kind', model: 'brain', tool: 'tool', input: 'acme.in', output: 'acme.out' }],
};

describe.each(Object.entries(DIALECTS))('%s', (_, dialect) => {
  const spansOf = (calls, content) => [
    ...calls.flatMap(([name, q, result, failed], i) => {
      const call = { id: `call-${i}`, name, args: { q } };
      const { children = [], ...execution } = dialect.tool(content ? { ...call, result, failed } : { name });
      return [
        span({ at: 10 * i, ...dialect.model(content ? { call } : undefined) }),
        ...children.map((child, n) => span({ at: 10 * i + 3 + n, parent: 10 * i + 2, ...child })),
        span({ at: 10 * i + 2, ms: 5, ...execution }),
      ];
    }),
    span({ at: 999, ...dialect.model(content ? { text: 'Done.' } : undefined) }),
  ];
  const score = (calls, content, how = scoreEach) => how(spansOf(calls, content), { settings });
  const reasonOf = (verdicts) => verdicts.find(({ loop }) => loop)?.reason;
  const four = (make) => [0, 1, 2, 3].map(make);

  test.each([true, false])('gives one step an action, with content %s', (content) => {
    for (const how of [scoreEach, scoreTogether]) {
      expect(
        symbolsOf(
          score(
            [
              ['find', 'a', 'one'],
              ['ship', 'b', 'two'],
            ],
            content,
            how,
          ),
        ),
      ).toEqual(['tool:find', 'tool:ship', 'assistant:text']);
    }
  });

  test('sees a loop, and whether its calls fail', () => {
    expect(
      reasonOf(
        score(
          four(() => ['find', 'a', 'none']),
          true,
        ),
      ),
    ).toMatch(/find repeated 3 times with the same result/);
    expect(
      reasonOf(
        score(
          four(() => ['find', 'a', 'none', true]),
          true,
        ),
      ),
    ).toMatch(/with the same error/);
  });

  test('sees no loop in a batch, a poll, or calls without content', () => {
    expect(
      reasonOf(
        score(
          four((i) => ['find', `order ${i}`, 'ok']),
          true,
        ),
      ),
    ).toBeUndefined();
    expect(
      reasonOf(
        score(
          four((i) => ['find', 'a', `${i}%`]),
          true,
        ),
      ),
    ).toBeUndefined();
    expect(
      reasonOf(
        score(
          four(() => ['find']),
          false,
        ),
      ),
    ).toBeUndefined();
  });
});

describe.each([
  ['one span a request', scoreEach],
  ['one request', scoreTogether],
  ['parents first', (spans) => scoreEach([...spans.slice(0, -1).reverse(), spans.at(-1)])],
])('each action counts once: %s', (_, score) => {
  const steps = (...spans) => score([...spans, tool('last', { at: 900 })]).at(-1).step - 1;
  const calls = [{ name: 'a', id: '1' }];
  const mcp = (rest) => span({ name: 'tools/call a', attributes: { 'mcp.method.name': 'tools/call' }, ...rest });

  test('a model call inside a model call, whichever has the content', () => {
    for (const [inner, outer] of [
      [{ calls }, { calls }],
      [{}, { calls }],
      [{ calls }, {}],
    ]) {
      expect(steps(chat({ at: 2, parent: 1, ...inner }), chat({ at: 1, ms: 3, ...outer }), tool('a', { at: 5 }))).toBe(
        1,
      );
    }
  });

  test('one model call reported by a framework and by its provider, side by side', () => {
    expect(steps(chat({ at: 2, ms: 8, text: 'Hi' }), chat({ at: 1, ms: 10, parent: 'chain', text: 'Hi' }))).toBe(1);
    expect(steps(chat({ at: 2, ms: 8, text: 'Hi' }), chat({ at: 1, ms: 10, parent: 'chain', text: 'Ho' }))).toBe(2);
  });

  test('a generation that wraps several model calls', () => {
    expect(
      steps(
        chat({ at: 2, parent: 1, text: 'A' }),
        chat({ at: 4, parent: 1, text: 'B' }),
        chat({ at: 1, ms: 9, text: 'B' }),
      ),
    ).toBe(2);
  });

  test('three spans for one MCP call', () => {
    const request = chat({ calls: [{ name: 'shop_a' }] });
    expect(
      steps(
        request,
        mcp({ at: 4, parent: 3, kind: 2 }),
        mcp({ at: 3, parent: 2, ms: 3 }),
        tool('shop_a', { at: 2, ms: 5 }),
      ),
    ).toBe(1);
  });

  test('but two parallel tools parented to each other are two', () => {
    expect(steps(tool('a', { at: 2, parent: 1, args: 'x' }), tool('a', { at: 1, ms: 5, args: 'x' }))).toBe(2);
    expect(steps(mcp({ at: 2, parent: 1 }), mcp({ at: 1, ms: 5 }))).toBe(2);
  });

  test('spans that are their own ancestors do no harm', () => {
    expect(
      steps(
        chat({ at: 1, parent: 2, text: 'A' }),
        chat({ at: 2, parent: 1, ms: 0, text: 'A' }),
        tool('a', { at: 5, parent: 5 }),
      ),
    ).toBeLessThan(4);
  });

  test('a call that pauses for approval and is resumed', () => {
    const paused = tool('a', { at: 2, error: 'wait', attributes: { 'error.type': 'langgraph.errors.GraphInterrupt' } });
    expect(steps(chat({ calls }), paused, tool('a', { at: 4 }))).toBe(1);
  });
});

test.each([
  ['Error: no such order', 'error'],
  [{ isError: true, content: [] }, 'error'],
  [{ status: 'error' }, 'error'],
  ['"Error: quoted"', 'error'],
  ['Errors found: 0', 'result'],
  [{ error: null, rows: [] }, 'result'],
])('under status OK, the result %j is taken as an %s', (result, kind) => {
  expect(scoreEach([1, 2, 3].map((at) => tool('a', { at, args: 'x', result })))[2].reason).toContain(
    `the same ${kind}`,
  );
});

test('message JSON that is cut anywhere still gives the right steps', () => {
  const whole = json([
    {
      role: 'assistant',
      parts: [
        { type: 'text', content: 'Looking.' },
        { type: 'tool_call', id: '1', name: 'find', arguments: { q: 'x' } },
      ],
    },
  ]);
  for (let cut = 4; cut < whole.length; cut++) {
    const attributes = { 'gen_ai.output.messages': whole.slice(0, cut), 'gen_ai.input.messages': whole.slice(0, cut) };
    expect(symbolsOf(scoreEach([chat({ attributes }), tool('find', { at: 2 })]))).toEqual(['tool:find']);
  }
});

test('arguments with a redacted value do not make calls alike', () => {
  const verdicts = scoreEach(
    [1, 2, 3, 4].map((at) => tool('mail', { at, args: { to: '[REDACTED]', body: 'Hi' }, result: 'sent' })),
  );
  expect(verdicts.some(({ loop }) => loop)).toBe(false);
});

test('a model call that lost its kind and its reply to the attribute limit is still followed', () => {
  const attributes = Object.fromEntries(
    Array.from({ length: 128 }, (_, i) => [`llm.input_messages.${i}.message.role`, 'user']),
  );
  expect(symbolsOf(scoreEach([span({ attributes }), tool('a', { at: 2 }), span({ at: 4, attributes })]))).toEqual([
    'tool:a',
    'assistant:text',
  ]);
});
