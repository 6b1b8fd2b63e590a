// One contract for every dialect, on synthetic spans. Spans from the real libraries are in captures.test.ts.
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { Recorder } from '../src/steps/recorder.js';
import { scoreEach, scoreTogether, symbolsOf } from './support/engine.js';
import { chat, pairs, request, span, tool } from './support/spans.js';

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

const HIDDEN = 'HIDDEN:non-empty';
const monocle = (type, attributes) => ({ 'monocle_apptrace.version': '0.6.0', 'span.type': type, ...attributes });
const spring = (name) => ({
  model: (reply) => ({
    attributes: operation('chat', { 'gen_ai.response.finish_reasons': reply?.call ? '["TOOL_CALLS"]' : '["STOP"]' }),
  }),
  tool: ({ name: tool, args, result, failed }) => ({
    attributes: operation(name, {
      'spring.ai.kind': 'tool_call',
      'spring.ai.tool.definition.name': tool,
      'spring.ai.tool.call.arguments': json(args),
      'spring.ai.tool.call.result': json(result),
    }),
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
  'Gemini CLI': {
    model: (reply) => ({
      attributes: operation('llm_call', {
        'gen_ai.agent.name': 'gemini-cli',
        'gen_ai.output.messages':
          reply && json([{ role: 'model', parts: [{ text: reply.text, functionCall: reply.call }] }, null]),
      }),
    }),
    tool: ({ name, args, result, failed, id = 'made-up' }) => ({
      attributes: operation('tool_call', {
        'gen_ai.tool.name': name,
        'gen_ai.agent.name': 'gemini-cli',
        'gen_ai.tool.call_id': id,
        'gen_ai.input.messages': args && json({ callId: id, name, args }),
        'gen_ai.output.messages':
          result &&
          json({
            status: failed ? 'error' : 'success',
            response: { callId: id, responseParts: [{ functionResponse: { id, response: { output: result } } }] },
          }),
      }),
    }),
  },
  LiteLLM: {
    model: (reply) => ({
      attributes: {
        'llm.request.type': 'acompletion',
        hidden_params: '{}',
        'gen_ai.output.messages': json([openAi(reply ?? { text: 'redacted-by-litellm' })]),
      },
    }),
    tool: (call) => DIALECTS.GenAI.tool(call),
  },
  'Spring AI 1.1': spring('framework'),
  'Spring AI 2.0': spring('execute_tool'),
  Koog: {
    model: (reply = { text: HIDDEN }) => ({
      name: 'llm.chat',
      attributes: operation('chat', {
        'gen_ai.prompt.0.role': 'system',
        'gen_ai.completion.0.role': 'assistant',
        'gen_ai.completion.0.content': reply.text ?? json(openAi(reply).tool_calls),
      }),
    }),
    tool: ({ name, args, result = HIDDEN, failed }) => ({
      name: `tool.${name}`,
      attributes: { 'gen_ai.tool.name': name, 'input.value': json(args) ?? HIDDEN, 'output.value': result },
      ...(failed && ERROR),
    }),
  },
  Monocle: {
    model: ({ text, call } = {}) => ({
      attributes: monocle('inference'),
      events: [
        event('data.input', { input: [json({ user: 'Find it.' })] }),
        event('data.output', {
          response: json(
            call
              ? { tools: [{ tool_id: call.id, tool_name: call.name, tool_arguments: json(call.args) }] }
              : { assistant: text ?? null },
          ),
        }),
      ],
    }),
    tool: ({ name, args, result, failed }) => ({
      attributes: monocle('agentic.tool.invocation', { 'entity.1.name': name }),
      events: [
        event('data.input', { input: json(args) }),
        event('data.output', { response: failed ? `{'status': 'error', 'message': '${result}'}` : result }),
      ],
      children: [{ attributes: monocle('agentic.mcp.invocation', { 'entity.1.name': name }) }],
    }),
  },
  'any-agent': {
    model: ({ text, call } = {}) => ({
      attributes: operation('call_llm', {
        'gen_ai.output': call
          ? json([{ 'tool.name': call.name, 'tool.args': json(call.args) }])
          : (text ?? '[REDACTED]'),
      }),
    }),
    tool: ({ name, args, result, failed }) => ({
      attributes: operation('execute_tool', {
        'gen_ai.tool.name': name,
        'gen_ai.tool.args': json(args),
        'gen_ai.output': result ?? '[REDACTED]',
      }),
      ...(failed && ERROR),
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

function read(given, config = settings) {
  const [one] = new JsonBatch(request([span(given)])).spans;
  const { dialect, role } = new Recorder(parseConfig(config)).recognise(one);
  return role === 'model' ? dialect.model(one) : dialect.tool(one, role);
}

describe.each(Object.entries(DIALECTS))('%s', (title, dialect) => {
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

  test('tells an empty reply from one that was not captured', () => {
    expect(read(dialect.model(undefined)).output).toBeUndefined();
    // These spans do not show an empty reply, or show it just as they do a request.
    const blind = /^(?:Claude Code|Spring AI|Monocle)/.test(title);
    expect(read(dialect.model({ text: '' })).output).toEqual(blind ? undefined : []);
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
          four(() => ['find', 'a', 'refused', true]),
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

const ROLE_ONLY = { 'openinference.span.kind': 'LLM', 'llm.output_messages.0.message.role': 'assistant' };
const AI_SDK = {
  'ai.operationId': 'ai.generateText.doGenerate',
  'ai.prompt.messages': '[]',
  'ai.usage.inputTokens': 9,
};
const GEMINI = operation('llm_call', { 'gen_ai.agent.name': 'gemini-cli' });
const crowd = Object.fromEntries(
  Array.from({ length: 126 }, (_, i) => [`llm.input_messages.${i}.message.role`, 'user']),
);

test.each([
  ['only a role', ROLE_ONLY, []],
  ['a role and many tokens', { ...ROLE_ONLY, 'llm.token_count.completion': 80 }, undefined],
  ['a role and a hidden output', { ...ROLE_ONLY, 'output.value': '__REDACTED__' }, undefined],
  ['a role at the attribute limit', { ...crowd, ...ROLE_ONLY }, undefined],
  ['no text and no tokens', { ...AI_SDK, 'ai.usage.outputTokens': 0 }, []],
  ['no text but tokens', { ...AI_SDK, 'ai.usage.outputTokens': 8 }, undefined],
  ['calls that were cut', { ...AI_SDK, 'ai.response.text': '', 'ai.response.toolCalls': '[{"toolC' }, undefined],
  ['a null chunk', { ...GEMINI, 'gen_ai.output.messages': '[null]' }, []],
  ['a list of calls that was cut', operation('call_llm', { 'gen_ai.output': '[{"tool.name": "a' }), undefined],
])('a reply with %s is read rightly', (_, attributes, output) => {
  expect(read({ attributes }).output).toEqual(output);
});

test('a choice event without content is not an empty reply', () => {
  const events = [event('gen_ai.choice', { finish_reason: 'stop' })];
  expect(read({ attributes: operation('chat'), events })).toMatchObject({ output: undefined, finish: 'stop' });
});

test.each([
  operation('chat', {
    'gen_ai.provider.name': 'openai',
    'gen_ai.output.messages': '[{"role":"assistant","parts":[],"finish_reason":"length"}]',
    'gen_ai.usage.cache_read.input_tokens': 7,
    'gen_ai.usage.cache_creation.input_tokens': 3,
    'gen_ai.usage.input_cost': 0.125,
    'gen_ai.usage.output_cost': 0.125,
  }),
  {
    ...ROLE_ONLY,
    'llm.system': 'openai',
    'output.value': '{"choices":[{"finish_reason":"length","mess',
    'llm.token_count.prompt_details.cache_read': 7,
    'llm.token_count.prompt_details.cache_write': 3,
    'llm.cost.total': 0.25,
  },
  {
    'llm.request.type': 'aresponses',
    'gen_ai.system': 'openai',
    'gen_ai.response.finish_reasons': '["length"]',
    'gen_ai.usage.cache_read_input_tokens': 7,
    'gen_ai.usage.cache_creation_input_tokens': 3,
    hidden_params: '{"response_cost":0.25}',
  },
])('reads the provider, finish reason, cache and cost: %#', (attributes) => {
  expect(read({ attributes })).toMatchObject({
    provider: 'openai',
    finish: 'length',
    cacheReadTokens: 7,
    cacheWriteTokens: 3,
    cost: 0.25,
  });
});

test("Gemini CLI's chunks are one reply, and a call that it refuses has failed", () => {
  const model = (...parts) => parts.map((part) => ({ role: 'model', parts: [part] }));
  const chunks = json(model({ text: 'Hm', thought: true }, { text: 'I ' }, { text: 'see.' }));
  expect(read({ attributes: { ...GEMINI, 'gen_ai.output.messages': chunks } }).output[0].text).toBe('I see.');
  const call = model({ functionCall: { name: 'find', args: { q: 'a' } } });
  const spans = [1, 2, 3, 4, 5].map((at) => {
    const refusal = { role: 'user', parts: [{ functionResponse: { id: `find_${at}`, response: { error: 'No.' } } }] };
    const attributes = {
      ...GEMINI,
      'gen_ai.input.messages': json([...call, refusal]),
      'gen_ai.output.messages': json(call),
    };
    return span({ at: 10 * at, attributes });
  });
  expect(scoreEach(spans).findLast(({ loop }) => loop).reason).toMatch(/same error/);
});

test("Koog's requests, which have the role of a tool, end the history", () => {
  const history = [
    { role: 'User', parts: [{ type: 'text', content: 'Find it.' }] },
    { role: 'Tool', parts: [{ type: 'tool_call', id: '1', name: 'find' }] },
    { role: 'Tool', parts: [{ type: 'tool_call_response', id: '1', result: 'here' }] },
  ];
  expect(read({ attributes: operation('chat', { 'gen_ai.input.messages': json(history) }) }).input).toEqual([
    { role: 'tool', text: '', calls: [], results: [{ id: '1', content: 'here' }] },
  ]);
});

test('a mapping reads events, paths and alternatives, and leaves other spans alone', () => {
  const config = {
    dialects: [
      {
        detect: 'acme.id',
        kind: 'gen_ai.operation.name',
        tool: 'act',
        tool_name: ['acme.tool', '$name'],
        result: '@done/body#rows.1.x',
      },
    ],
  };
  const events = [event('done', { body: '{"rows":[{},{"x":5}]}' })];
  expect(read({ name: 'find', attributes: operation('act', { 'acme.id': 1 }), events }, config)).toMatchObject({
    name: 'find',
    result: 5,
  });
  expect(
    symbolsOf(
      scoreEach([span({ attributes: operation('act') }), tool('a', { at: 2, attributes: { 'acme.id': 1 } })], {
        settings: config,
      }),
    ),
  ).toEqual(['tool:a']);
});

describe('Anthropic SDK', () => {
  const TRUNCATED = { 'anthropic.content.truncated': true };
  const reply = (parts, more) =>
    operation('chat', {
      'anthropic.message.stop_reason': 'max_tokens',
      'gen_ai.output.messages': json([{ role: 'assistant', parts }]),
      ...more,
    });
  const ran = (content, more) =>
    read({ attributes: operation('execute_tool', { 'anthropic.tool_result.content': content, ...more }) });

  test('reads the stop reason, the tokens of a compaction and a result', () => {
    const usage = { 'gen_ai.usage.input_tokens': 5, 'anthropic.usage.compaction.input_tokens': 90 };
    expect(read({ attributes: reply([], usage) })).toMatchObject({ finish: 'max_tokens', output: [], inputTokens: 95 });
    expect(ran('[{"type":"text","text":"24 C"}]').result).toContain('24 C');
  });

  test('content that it dropped is unknown, not empty', () => {
    expect(read({ attributes: reply([], TRUNCATED) }).output).toBeUndefined();
    expect(ran('[]', TRUNCATED).result).toBeUndefined();
  });

  test('a stream that broke is no reply', () => {
    expect(read({ attributes: reply([{ type: 'text', content: 'It is' }]), ...ERROR }).output).toBeUndefined();
  });
});
