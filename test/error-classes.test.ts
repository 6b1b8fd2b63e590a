// The class of each error, in the words of real clients and servers. The runs are synthetic.
import { describe, expect, test } from 'vitest';
import { scoreEach } from './support/engine.js';
import { call, play, SHAPES, says, user } from './support/scripts.js';
import { chat, tool } from './support/spans.js';

const ERRORS = {
  timeout: ['httpx.ReadTimeout', 'connect ETIMEDOUT 10.0.0.1:443', 'context deadline exceeded', 'HTTP 504'],
  rate_limit: ['Error code: 429', 'ThrottlingException', '403: API rate limit exceeded', 'RESOURCE_EXHAUSTED'],
  unavailable: [
    '503 Service Unavailable',
    "Server error '502 Bad Gateway' for url",
    'Request failed with status code 500',
    'connect ECONNREFUSED',
    'The payment service is temporarily unavailable',
    'TypeError: fetch failed',
    'Fehler 503',
  ],
  auth: ['401 Unauthorized', 'Incorrect API key provided', 'The security token included in the request is expired'],
  not_found: ['Order 503 not found', 'HTTP 404', 'No flights found for 429 Main Street'],
  invalid: ['1 validation error: timeout must be a number', 'status 422', 'Unknown tool: get_order', 'Invalid date'],
  refused: ['Seat 12A is unavailable', 'This order cannot be cancelled', 'Insufficient funds: 500.00', 'HTTP 409'],
  other: ["KeyError: 'sku'", 'Room 503 smells'],
};
const cases = Object.entries(ERRORS).flatMap(([name, texts]) => texts.map((text) => [text, name]));
const classOf = (span) => scoreEach([span])[0].error_class;

describe.each(cases)('%s is %s', (text, name) => {
  test("in a span's status, with content off", () => {
    expect(classOf(tool('get_order', { error: text }))).toBe(name);
    expect(classOf(chat({ status: { code: 2, message: text } }))).toBe(name);
  });

  test('in a result', () => {
    for (const result of [`Error: ${text}`, { error: text }]) expect(classOf(tool('get_order', { result }))).toBe(name);
  });
});

test("a type or a status among a span's attributes is enough", () => {
  const failing = (attributes) => classOf(tool('get_order', { status: { code: 2 }, attributes }));
  expect(failing({ 'error.type': 'openai.RateLimitError' })).toBe('rate_limit');
  expect(failing({ 'error.type': '503' })).toBe('unavailable');
  expect(failing({ 'http.response.status_code': 401 })).toBe('auth');
});

test('a step that worked has no class, and a check that says no is refused', () => {
  expect(
    classOf(tool('get_status', { result: 'The service is unavailable on Sundays from 503 Main St' })),
  ).toBeUndefined();
  expect(classOf(tool('verify_identity', { result: { verified: false } }))).toBe('refused');
});

const text = 'Error executing tool get_order: 503 Service Unavailable';
const block = { type: 'text', text };

test.each([
  [{ content: [block], isError: false }],
  [{ content: [block], structuredContent: null, _meta: null }],
  [[{ ...block, annotations: null }]],
  [{ ...block, annotations: null, meta: null }],
  [{ result: text }],
  [`[{'type': 'text', 'text': '${text}', 'id': 'lc_1'}]`],
  [`meta=None content=[TextContent(type='text', text='${text}', annotations=None)] isError=False`],
])("an MCP server's error is a failure within %j", (result) => {
  expect(classOf(tool('get_order', { result }))).toBe('unavailable');
  const script = [user('Where is it?'), call('get_order', {}, result), says('Sorry.')];
  expect(play(script, { shape: SHAPES['no tool spans'] }).at(-1).reason).toMatch(
    /get_order failed: unavailable \(503\)/,
  );
});
