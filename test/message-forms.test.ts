// The message forms that the check reads, and those that it must refuse because they could hide a call.
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { InputError } from '../src/config/input-error.js';
import { batchesIn } from '../src/files/formats.js';
import { Sessions } from '../src/files/sessions/index.js';
import { spansFromMessages } from '../src/files/transcripts/transcript.js';
import { parsed } from '../src/steps/content/values.js';
import { causeIn } from '../src/steps/failures/outcome.js';

const get = (span, key) => span.attributes.get(`gen_ai.${key}`);
const textOf = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** A line for each turn that reached a model, each reply with calls, and each tool span. */
function linesOf(spans) {
  return spans.flatMap((span) => {
    if (get(span, 'tool.name'))
      return `${get(span, 'tool.name')} ${span.failed ? 'failed' : 'gave'} ${get(span, 'tool.call.result')}`;
    if (!get(span, 'output.messages')) return [];
    const told = parsed(get(span, 'input.messages')).map(({ role, parts }) => `${role}: ${parts[0]?.content}`);
    const calls = parsed(get(span, 'output.messages'))[0].parts.filter(({ name }) => name);
    const asked = calls.map(({ name, arguments: args }) => `${name}(${textOf(args)})`).join(' ');
    return asked ? [...told, asked] : told;
  });
}
const read = (messages) => linesOf(spansFromMessages(messages));

async function readFile(content) {
  const [spans, warnings] = [[], []];
  const warn = (message) => warnings.push(message);
  const position = { line: 0, transcripts: 0, warn, sessions: new Sessions(warn) };
  for await (const batch of batchesIn(Readable.from([Buffer.from(content)]), position)) spans.push(...batch.spans);
  return { lines: linesOf(spans), warnings };
}

const DENIED = 'The tool call was denied.';
const user = { role: 'user', content: 'Go.' };
const reply = (...content) => ({ role: 'assistant', content });
const use = (name, input = {}) => ({ type: 'tool_use', id: name, name, input });
const listedCall = (name, args = '{}') => ({ id: name, type: 'function', function: { name, arguments: args } });
const calling = (...names) => ({ role: 'assistant', tool_calls: names.map((name) => listedCall(name)) });
const ui = (...parts) => ({ role: 'assistant', parts });
const pydantic = (kind, ...parts) => ({ kind, parts });

describe("a framework's own dump", () => {
  const ARGS = '{"orderId":"A7","note":null}';
  const dump = (name) => readFileSync(`test/fixtures/messages/${name}.json`, 'utf8');

  test.each([
    ...['model-dump', 'to-dict', 'dumpd', 'js', 'js-stored'].map((form) => `langchain-${form}`),
    'pydantic-ai',
    'ai-sdk-ui',
    'ai-sdk-model',
  ])('%s is read alike by the check and from a file', async (name) => {
    const lines = read(JSON.parse(dump(name)));
    expect(lines.map((line) => line.replace('Error: ', '').replace(/(?<=":|",) /g, ''))).toEqual([
      'system: Help.',
      'user: Refund A7.',
      `verify({}) lookup(${ARGS})`,
      'verify gave false',
      'lookup failed It broke.',
      'notify({})',
      `notify failed ${DENIED}`,
      'user: Yes.',
      `refund(${ARGS})`,
    ]);
    expect(await readFile(dump(name))).toEqual({ lines, warnings: [] });
  });

  test('OpenAI Agents says only in words that a call failed', () => {
    expect(read(JSON.parse(dump('openai-agents-js')))).toEqual([
      'user: Refund A7.',
      `verify({}) lookup(${ARGS})`,
      'verify gave false',
      'lookup gave An error occurred while running the tool. Please try again.',
      'notify({})',
      'notify gave Tool execution was not approved.',
      `refund(${ARGS})`,
    ]);
  });
});

describe('calls and results', () => {
  const request = { type: 'mcp_approval_request', id: 'r', name: 'pay', arguments: '{"a":1}', server_label: 's' };
  const verdict = (approve) => ({ type: 'mcp_approval_response', approval_request_id: 'r', approve });
  const mcp = { type: 'mcp_call', id: 'm', name: 'pay', arguments: '{"a":1}', output: 'paid', error: null };
  const agents = ({ output, ...providerData }) => ({
    type: 'hosted_tool_call',
    name: providerData.type,
    status: 'completed',
    output,
    providerData,
  });
  const search = { type: 'web_search_call', id: 'w', status: 'completed', action: { query: 'q' } };
  const uiTool = (state, more) => ui({ type: 'tool-pay', toolCallId: 'p', state, input: {}, ...more });
  const asked = reply(
    { type: 'tool-call', toolCallId: 'p', toolName: 'pay', input: {} },
    { type: 'tool-approval-request', approvalId: 'r', toolCallId: 'p' },
  );
  const decided = (approved) => ({
    role: 'tool',
    content: [{ type: 'tool-approval-response', approvalId: 'r', approved }],
  });
  const paid = { type: 'tool-result', toolCallId: 'p', toolName: 'pay', output: { type: 'text', value: 'paid' } };
  const pay = { tool_name: 'pay', tool_call_id: 'p' };
  const [PAY, PAID] = ['pay({"a":1})', 'pay gave paid'];

  test.each([
    ['an MCP request waits', [{ type: 'mcp_list_tools', tools: [{ name: 'pay' }] }, request], [PAY]],
    ['an approved MCP request still waits', [request, verdict(true)], [PAY]],
    ['a denied MCP request has failed', [request, verdict(false)], [PAY, `pay failed ${DENIED}`]],
    ['an MCP call that names its request', [request, verdict(true), { ...mcp, approval_request_id: 'r' }], [PAY, PAID]],
    ['an MCP call that does not', [request, verdict(true), mcp, { ...mcp, id: 'n' }], [PAY, PAID, PAY, PAID]],
    ['an MCP call answers no request that is not approved', [request, mcp], [`${PAY} ${PAY}`, PAID]],
    ['an MCP call that failed', [{ ...mcp, output: null, error: 'Down.' }], [PAY, 'pay failed Down.']],
    ['the same in OpenAI Agents', [request, verdict(true), mcp].map(agents), [PAY, PAID]],
    ['a request in OpenAI Agents, whose status is "completed"', [agents(request)], [PAY]],
    [
      'a search with no output has run',
      [search, agents(search)],
      Array(2).fill(['web_search({"query":"q"})', 'web_search gave ']).flat(),
    ],
    [
      'a completed call of a local tool has not',
      [{ type: 'shell_call', id: 's', status: 'completed', action: {} }],
      ['shell({})'],
    ],
    ['an item that states a role', [{ role: 'assistant', type: 'function_call', name: 'pay' }], ['pay({})']],
    ...['input-streaming', 'input-available', 'approval-requested'].map((state) => [
      state,
      [uiTool(state)],
      ['pay({})'],
    ]),
    ['approved in the UI', [uiTool('approval-responded', { approval: { approved: true } })], ['pay({})']],
    [
      'denied in the UI',
      [uiTool('approval-responded', { approval: { approved: false, reason: 'Later.' } })],
      ['pay({})', `pay failed ${DENIED} Later.`],
    ],
    ['a UI tool named "result"', [uiTool('input-available', { type: 'tool-result' })], ['result({})']],
    ['approved in the AI SDK', [asked, decided(true)], ['pay({})']],
    ['denied in the AI SDK', [asked, decided(false)], ['pay({})', `pay failed ${DENIED}`]],
    ['denied, and run all the same', [asked, decided(false), { role: 'tool', content: [paid] }], ['pay({})', PAID]],
    [
      "a user's words within a UI reply",
      [ui({ type: 'steering-message', parts: [{ type: 'text', text: 'No.' }] }, ...uiTool('input-available').parts)],
      ['user: No.', 'pay({})'],
    ],
    [
      "LangChain's invalid calls",
      [{ type: 'ai', content: '', tool_calls: [], invalid_tool_calls: [{ name: 'pay', args: '{"a', error: 'Bad.' }] }],
      ['pay({"a)'],
    ],
    [
      "LangChain's older fields",
      [
        { type: 'ai', content: '', additional_kwargs: { function_call: { name: 'pay', arguments: '' } } },
        { type: 'function', name: 'pay', content: 'paid' },
        { type: 'ai', content: '', tool_calls: [], additional_kwargs: { tool_calls: [listedCall('mail')] } },
      ],
      ['pay({})', PAID, 'mail({})'],
    ],
    [
      "LangChain's blocks, with a provider's tool beside the list",
      [
        {
          type: 'ai',
          content: [
            { type: 'server_tool_call', id: 's', name: 'find', args: {} },
            { type: 'server_tool_result', tool_call_id: 's', status: 'error', output: 'Down.' },
            { type: 'tool_call', id: 'p', name: 'pay', args: {} },
          ],
          tool_calls: [{ id: 'p', name: 'pay', args: {} }],
        },
      ],
      ['find({})', 'find failed Down.', 'pay({})'],
    ],
    [
      "Pydantic AI's built-in tools",
      [
        pydantic(
          'response',
          { ...pay, part_kind: 'builtin-tool-call' },
          { ...pay, part_kind: 'builtin-tool-return', content: 'paid' },
        ),
      ],
      ['pay({})', PAID],
    ],
    [
      "Pydantic AI's retry prompts, which are not the user's words",
      [
        pydantic('response', { ...pay, part_kind: 'tool-call' }),
        pydantic(
          'request',
          { ...pay, part_kind: 'retry-prompt', content: [{ msg: 'Bad' }] },
          { part_kind: 'retry-prompt', content: 'Say yes.' },
        ),
        pydantic('response', { part_kind: 'text', content: 'No.' }),
      ],
      ['pay({})', 'pay failed [{"msg":"Bad"}]', 'system: Say yes.'],
    ],
    [
      "Gemini's Interactions",
      [
        { type: 'user_input', content: [{ type: 'text', text: 'Go.' }] },
        { type: 'thought', signature: 'x' },
        { type: 'google_search_call', id: 'g', arguments: { queries: ['q'] } },
        { type: 'google_search_result', call_id: 'g', result: [{ url: 'u' }] },
        { type: 'function_call', id: 'p', name: 'pay', arguments: { a: 1 } },
        { type: 'function_result', call_id: 'p', is_error: true, result: [{ type: 'text', text: 'Down.' }] },
        { type: 'model_output', content: [{ type: 'text', text: 'Sorry.' }] },
      ],
      ['user: Go.', 'google_search({"queries":["q"]})', 'google_search gave [{"url":"u"}]', PAY, 'pay failed Down.'],
    ],
    ['the same call as a part and in the list', [{ ...calling('pay'), content: [use('pay')] }], ['pay({})']],
    ['content that is one known part', [{ role: 'assistant', content: use('pay') }], ['pay({})']],
    [
      'a result that looks like the result of another call',
      [calling('a', 'b'), { role: 'tool', tool_call_id: 'a', content: [{ type: 'tool_result', tool_use_id: 'b' }] }],
      ['a({}) b({})', 'a gave [{"type":"tool_result","tool_use_id":"b"}]'],
    ],
  ])('%s', (_name, messages, lines) => expect(read(messages)).toEqual(lines));

  test('a denial is read as declined', () => expect(causeIn(DENIED)).toBe('declined'));

  const own = { type: 'text', text: 'x', orderId: null, output: { isPaid: false } };
  const FORMS = {
    UI: (output) => [uiTool('output-available', { input: own, output })],
    'AI SDK': (value) => [
      reply({ ...asked.content[0], input: own }),
      { role: 'tool', content: [{ ...paid, output: { type: 'json', value } }] },
    ],
    'Pydantic AI': (content) => [
      pydantic('response', { ...pay, part_kind: 'tool-call', args: JSON.stringify(own) }),
      pydantic('request', { ...pay, part_kind: 'tool-return', content }),
    ],
    Gemini: (output) => [
      { role: 'model', parts: [{ functionCall: { name: 'pay', args: own } }] },
      { parts: [{ functionResponse: { name: 'pay', response: { output } } }] },
    ],
  };

  test.each(Object.keys(FORMS))("%s: arguments and results are the tool's own values", (form) => {
    for (const value of [false, 0, '', null, [], own, [own], { type: 'error-text', value: 'x' }]) {
      const span = spansFromMessages(FORMS[form](value))[1];
      expect([textOf(get(span, 'tool.call.arguments')), get(span, 'tool.call.result'), span.failed]).toEqual([
        JSON.stringify(own),
        textOf(value),
        false,
      ]);
    }
  });
});

test.each([
  { type: 'redacted_thinking', data: 'x' },
  { type: 'reasoning', text: 'x', providerMetadata: { openai: { itemId: 'x' } } },
  { reasoningContent: { reasoningText: { text: 'x' } } },
  { thoughtSignature: 'x' },
  { cachePoint: { type: 'default' } },
  { type: 'text', text: 'x', cache_control: { type: 'ephemeral' }, citations: [{ type: 'char_location' }] },
  { type: 'output_text', text: 'x', annotations: [{ type: 'url_citation' }], logprobs: [{ token: 'x' }] },
  { citationsContent: { content: [{ text: 'x' }], citations: [{}] } },
  { type: 'refusal', refusal: 'No.' },
  { type: 'image_url', image_url: { url: 'x' } },
  { type: 'document', source: { type: 'text', data: 'x' } },
  { image: { format: 'png', source: { bytes: 'x' } } },
  { fileData: { fileUri: 'x' }, videoMetadata: { fps: 1 } },
  { type: 'source-url', url: 'x' },
  { type: 'data-weather', data: { toolName: 'x' } },
  { type: 'custom', kind: 'openai.compaction', providerOptions: { openai: {} } },
  { type: 'compaction', content: 'x' },
  { part_kind: 'file', content: { kind: 'binary', data: 'x' } },
])('the harmless part %j is passed over', (part) => {
  expect(read([reply(part, use('pay'))])).toEqual(['pay({})']);
});

describe('what could hide a call', () => {
  const call = { name: 'pay', arguments: '{"card":"secret"}' };
  const result = (more) => ({ role: 'tool', content: 'secret', ...more });

  test.each([
    [reply({ type: 'novel', ...call }), '2: a part of the kind "novel"'],
    [reply({ type: 'a secret sentence' }), '2: a part of an unknown kind'],
    [reply(call), '2: a part of the kind "name"'],
    [reply([use('pay')]), '2: a part is a list'],
    [reply({ type: 'tool-invocation', toolInvocation: call }), '2: a part of the kind "tool-invocation"'],
    [reply({ type: 'non_standard', value: { type: 'novel' } }), '2: a part of the kind "novel"'],
    [reply({ type: 'text', text: 'x', functionCall: call }), '2: a part of the kind "text" also has "function_call"'],
    [reply({ text: 'x', toolUse: call }), '2: a part of the kind "text" also has "tool_use"'],
    [reply({ type: 'text', text: 'x', next: call }), '2: the field "next"'],
    [reply({ type: 'reasoning', tool_calls: [call] }), '2: the field "tool_calls"'],
    [reply({ image: {}, next: call }), '2: the field "next"'],
    [reply({ functionCall: call, toolUse: call }), '2: the field "tool_use"'],
    [reply({ type: 'tool_use', name: 'pay', parameters: { a: 1 } }), '2: the field "parameters"'],
    [reply({ ...use('pay', { a: 1 }), ...call }), '2: a tool call has more than one of'],
    [ui({ type: 'tool-pay', toolCallId: 'p', state: 'novel' }), '2: a tool part in the state "novel"'],
    [ui({ type: 'dynamic-tool', toolCallId: 'p', state: 'input-available' }), '2: a tool call has no name'],
    [pydantic('response', { part_kind: 'novel' }), '2: a part of the kind "novel"'],
    [{ type: 'item_reference', id: 'x' }, '2: a part of the kind "item_reference"'],
    [{ type: 'novel_call', tool: 'pay' }, '2: a call of the kind "novel_call"'],
    [{ type: 'mcp_approval_response', approval_request_id: 'x', approve: true }, '2: an approval answers no request'],
    [{ role: 'assistant', content: { tool_calls: [call] } }, '2: a part of the kind "tool_calls"'],
    [{ role: 'assistant', toolInvocations: [call] }, '2: the field "tool_invocations"'],
    [{ role: 'assistant', plan: { first: call } }, '2: the field "plan"'],
    [{ role: 'assistant', action: 'pay' }, '2: the field "action"'],
    [{ role: 'assistant', tool_calls: [{ function: { arguments: '{}' } }] }, '2: a tool call has no name'],
    [{ role: 'assistant', tool_calls: [{ name: 'look', function: call }] }, '2: a tool call differs from its'],
    [{ ...calling('look'), toolCalls: [call] }, '2: the field "toolCalls"'],
    [{ ...calling('look'), content: [use('pay')] }, '2: the calls in "content" differ'],
    [{ ...calling('pay'), content: [use('pay', { a: 1 })] }, '2: the calls in "content" differ'],
    [{ ...calling('look'), function_call: call }, '2: the calls in "function_call" differ'],
    [
      { type: 'ai', tool_calls: [use('look')], additional_kwargs: { tool_calls: [call] } },
      '2: the calls in "additional_kwargs',
    ],
    [{ ...ui({ text: 'x' }), content: [use('pay')] }, '2: it has both "parts" and "content"'],
    [{ choices: [{ message: reply('x') }, { message: calling('pay') }] }, '2: only the first of its "choices"'],
    [{ candidates: [{ content: ui('x') }, { content: ui(use('pay')) }] }, '2: only the first of its "candidates"'],
    [{ message: reply('x'), output: [calling('pay')] }, '2: it has both "message" and "output"'],
    [{ message: reply('x'), tool_calls: [call] }, '2: the field "tool_calls"'],
    [{ ...calling('pay'), requestor: 'user' }, '2: its "requestor"'],
    [{ ...calling('pay'), role: 'user' }, "2: a tool call is in a message that is not the assistant's"],
    [{ ...calling('pay'), role: 'tool' }, '2: the field "tool_calls"'],
    [[calling('pay'), { ...user, tool_call_id: 'pay' }], '3: the field "tool_call_id"'],
    [[calling('pay'), result({ tool_call_id: 'other' })], '3: the id of a tool result fits no unanswered call'],
    [[calling('a', 'pay'), ...Array(2).fill(result({ tool_call_id: 'a' }))], '4: the id of a tool result fits no'],
    [[calling('pay'), result({ name: 'other' })], '3: the name of a tool result fits no unanswered call'],
    [[calling('pay', 'look'), result()], '3: a tool result could answer several calls'],
    [[calling('pay'), result({ content: [{ type: 'novel', toolCallId: 'x' }] })], '3: a part that names a call'],
  ])('%j is refused', (more, cause) => {
    const attempt = () => spansFromMessages({ system: 'Help.', messages: [user, more].flat() });
    expect(attempt).toThrow(InputError);
    expect(attempt).toThrow(`message ${cause}`);
    expect(attempt).not.toThrow(/secret/);
  });

  test.each([
    [{ input: [calling('pay')] }, 'it has more than one list of messages'],
    [{ tool_calls: [call] }, 'the field "tool_calls" is not read'],
    [{ response: { novel: call } }, 'its "response" is not read'],
    [{ output: [{ type: 'novel' }] }, 'its "output" is not read'],
    [{ messages: [user, reply('x')], output: [calling('pay')] }, 'its "output" is not read'],
  ])('a request with %j is refused', (more, cause) => {
    expect(() => spansFromMessages({ messages: [user], ...more })).toThrow(`the request: ${cause}`);
  });

  test('parts that are nested without end are refused', () => {
    const nested = Array(50)
      .fill(0)
      .reduce((value) => ({ type: 'non_standard', value }), use('pay'));
    expect(() => spansFromMessages([reply(nested)])).toThrow('nested too deeply');
  });

  test("a request's own settings are no calls", () => {
    const settings = { tools: [{ name: 'pay' }], tool_choice: { type: 'auto' }, response_format: { type: 'text' } };
    expect(read({ ...settings, messages: [calling('pay')] })).toEqual(['pay({})']);
  });

  test('a file takes the likely reading, and warns that it does', async () => {
    const messages = [{ ...calling('toggle'), requestor: 'user' }, calling('pay'), result({ tool_call_id: 'other' })];
    expect(await readFile(JSON.stringify({ messages }))).toEqual({
      lines: ['pay({})', 'pay gave secret'],
      warnings: ['its "requestor" says that the user calls tools', 'the id of a tool result fits no unanswered call'],
    });
  });
});
