import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { BodyReader } from '../src/service/body.js';
import { createMetrics } from '../src/service/metrics.js';
import { createReception } from '../src/service/reception.js';

test('requests are scored in order, one a turn, and newcomers get 503 unread while the queue is slow', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const config = parseConfig({ limits: { queue_seconds: 2.5 } });
  const [read, scored] = [[], []];
  const takeASecond = async (name) => {
    scored.push(name);
    vi.advanceTimersByTime(1000);
    return {};
  };
  const context = { config, metrics: createMetrics(), log: { recurring() {} } };
  const receive = createReception(context, takeASecond, new BodyReader(config.limits));
  const send = (name) => receive(undefined, async () => read.push(name) && [name, 'json']);

  const burst = ['a', 'b', 'c', 'd', 'e'].map(send);
  await burst[0];
  await nextTurn();
  expect(scored).toEqual(['a', 'b']);
  const inTime = send('f');
  await burst[2];
  expect(await send('refused')).toMatchObject({
    status: 503,
    retryAfter: '1',
    message: expect.stringContaining('limits.queue_seconds'),
  });
  expect([await inTime, await send('g')]).toEqual([{}, {}]);
  expect([read.join(''), scored.join('')]).toEqual(['abcdefg', 'abcdefg']);
});
