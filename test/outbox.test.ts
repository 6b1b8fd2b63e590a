import { afterEach, expect, test, vi } from 'vitest';
import { call } from '../src/config/http-client.js';
import { parseConfig } from '../src/config/parse.js';
import { messagesOf } from '../src/service/notify/messages.js';
import { Outbox } from '../src/service/notify/outbox.js';
import { times } from './support/scripts.js';

vi.mock('../src/config/http-client.js');
afterEach(() => vi.useRealTimers());

/** The second and the key of each request that a target gets, on a clock of the test's own. */
async function attempts(target, keys, statusOf, seconds) {
  vi.useFakeTimers({ now: 0 });
  const config = parseConfig({
    notify: { to: [{ url: 'https://hook.invalid', events: ['problem', 'alarm'], ...target }] },
  });
  const seen = [];
  vi.mocked(call).mockImplementation(async (_, { headers }) => {
    seen.push([Date.now() / 1000, headers['idempotency-key']]);
    return { statusCode: statusOf(...seen.at(-1)), headers: {} };
  });
  const outbox = new Outbox({ config, metrics: { webhooks_total: { inc() {} } }, log: { recurring() {} } });
  for (const key of keys) {
    const kind = key.startsWith('alarm') ? 'alarm' : 'problem';
    const notice = { key, kind, labels: { service: 'shop' }, title: '', lines: [''], links: [], json: { key } };
    outbox.add(messagesOf(config, notice)[0]);
  }
  await vi.advanceTimersByTimeAsync(1000 * seconds);
  await outbox.close(0);
  return seen;
}

test.each([
  [{ format: 'slack' }, 60],
  [{ format: 'pagerduty', routing_key: 'k' }, 120],
])('%o gets no more than %i messages a minute', async (target, most) => {
  expect(await attempts(target, times(200, String), () => 200, 59.9)).toHaveLength(most);
});

test('a target that is down is backed off from as a whole, and then gets everything', async () => {
  const seen = await attempts({}, times(200, String), (second) => (second < 100 ? 503 : 200), 200);
  expect(seen.filter(([second]) => second > 0 && second < 100)).toHaveLength(7);
  expect(new Set(seen.filter(([second]) => second >= 100).map(([, key]) => key)).size).toBe(200);
});

test('problems go before alarms, and a message that the target cannot take holds up no other', async () => {
  const seen = await attempts(
    { format: 'slack' },
    ['alarm', 'bad', 'good'],
    (_, key) => (key === 'bad' ? 500 : 200),
    3.5,
  );
  expect(seen.map(([, key]) => key)).toEqual(['bad', 'good', 'alarm', 'bad']);
});
