import { expect, test } from 'vitest';
import { scoreEach } from './support/engine.js';
import { chat, stuckRun, tool } from './support/spans.js';

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const firstLoop = (calls, settings) =>
  scoreEach(
    calls.map(([name, args, result], at) => tool(name, { at, args, result })),
    { settings },
  ).find(({ loop }) => loop)?.step;
const QUERY = 'what is the refund policy for a damaged item that was bought online last week';

test.each([1, 2, 3, 4, 5])('a cycle of %i calls is a loop when it completes for the third time', (period) => {
  expect(firstLoop(times(20, (i) => [`t${i % period}`, 'x', 'same']))).toBe(3 * period);
});

test.each([
  ['reordered keys', (i) => ['a', i % 2 ? '{"a":1,"b":2}' : '{ "b": 2, "a": 1 }', 'no']],
  ['case and spacing', (i) => ['a', { q: i % 2 ? 'Refund  policy' : `refund policy${' '.repeat(i)}` }, 'no']],
  ['one word of a long query', (i) => ['a', { q: `${QUERY} ${['please', 'now', 'again'][i % 3]}` }, 'no']],
  ['a fresh request id', (i) => ['a', { q: 'x', request_id: `r${i}` }, 'no']],
  ['a fresh id in the envelope', (i) => ['a', 'x', { type: 'tool', data: { id: i, content: 'no' } }]],
])('%s does not hide a loop', (_, make) => {
  expect(firstLoop(times(6, make))).toBe(3);
});

test.each([
  ['polling with changing results', (i) => ['status', { job: 1 }, `${i}% done`]],
  ['a batch', (i) => ['ship', `order ${123 + i}`, 'ok']],
  ['a batch with long arguments', (i) => ['mail', { to: 'abcdefghijklmnopqrst'[i], body: QUERY }, 'sent']],
  ['a batch with an id inside long text', (i) => ['note', `${QUERY} for order ${i}`, 'ok']],
  ['content off', () => ['search']],
  ['results that are not captured', () => ['status', { job: 1 }]],
  ['a cycle of six', (i) => [`t${i % 6}`, 'x', 'same']],
])('%s is not a loop', (_, make) => {
  expect(firstLoop(times(20, make))).toBeUndefined();
});

test('a canned reply is not a loop', () => {
  expect(scoreEach(times(9, (at) => chat({ at, text: 'Please hold.' }))).some(({ loop }) => loop)).toBe(false);
});

test('tools can be exempt', () => {
  expect(
    firstLoop(
      times(9, () => ['wait', 'x', 'pending']),
      { loops: { exempt: ['wait'] } },
    ),
  ).toBeUndefined();
});

test('a poll is not flagged while its next result is awaited', () => {
  const spans = ['pending', 'pending', 'done'].flatMap((result, i) => [
    chat({ at: 2 * i, calls: [{ name: 'poll', arguments: 'x' }] }),
    tool('poll', { at: 2 * i + 1, args: 'x', result }),
  ]);
  expect(scoreEach(spans).filter(({ loop, alarm }) => loop || alarm)).toEqual([]);
});

test("without tool spans, results are read from the next model call's input", () => {
  const commands = times(5, (at) =>
    chat({ at, user: 'bash: x: command not found', text: `Try ${at}\n\`\`\`sh\nx\n\`\`\`` }),
  );
  expect(scoreEach(commands)[3].reason).toBe('loop: execute repeated 3 times with the same error');
  const input = (id) => [{ role: 'tool', parts: [{ type: 'tool_call_response', id, response: 'none' }] }];
  const calls = times(5, (at) =>
    chat({ at, input: input(`c${at - 1}`), calls: [{ id: `c${at}`, name: 'a', arguments: 'x' }] }),
  );
  expect(scoreEach(calls).map(({ loop }) => loop)).toEqual([false, false, false, true, true]);
});

test('without a model a loop raises the alarm, once, and the alarm outlasts the loop', () => {
  const [, before, raising, next, after, top] = scoreEach(stuckRun('t', 4).toSpliced(4, 0, tool('other', { at: 50 })));
  expect(before).toMatchObject({ loop: false, alarm: false });
  expect(raising).toMatchObject({ loop: true, alarm: true, alarm_raised: true, risk_level: 'high' });
  expect(raising.reason).toBe('loop: search repeated 3 times with the same result');
  expect(next.alarm_raised).toBeUndefined();
  expect(after).toMatchObject({ loop: false, alarm: true, reason: raising.reason });
  expect(top).toMatchObject({ 'run.alarm': true, 'run.reason': raising.reason });
});
