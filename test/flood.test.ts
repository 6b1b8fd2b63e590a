import { expect, test } from 'vitest';
import { corpus } from './support/corpus.js';
import { learning } from './support/learning.js';
import { agent, request, tool } from './support/spans.js';

test('a flood of trace ids, tool names, agents and services stays within the caps, and costs no real agent its model', async () => {
  const it = await learning({
    limits: { runs: 500, spans: 2000 },
    learn: { max_agents: 5, max_symbols: 20 },
    rebuild: { min_runs: 20, max_spans: 8000 },
  });
  await it.send(corpus(120));
  await it.rebuild();
  const before = await it.probe();
  const noise = (trace, service, name) => {
    const attributes = { 'gen_ai.agent.name': name, [`key ${trace}`]: 1 };
    return {
      request: request([tool(`tool ${trace}`, { trace, attributes }), agent({ trace, attributes })], {
        'service.name': service,
      }),
    };
  };
  await it.send([
    ...Array.from({ length: 2000 }, (_, n) => noise(n, `service ${n}`, `agent ${n}`)),
    // These have the runs for a model each, and more of them than the real agent.
    ...Array.from({ length: 1600 }, (_, n) => noise(`busy ${n}`, 'noisy', `agent ${n % 10}`)),
  ]);
  const { metric, url } = it.service;
  expect(it.destination.spans).toHaveLength(it.sent);
  expect(await metric('runs_open')).toBeLessThanOrEqual(500);
  expect(await metric('limit_hits_total{limit="runs"}')).toBeGreaterThan(3000);

  await it.rebuild({ force: true });
  const { agents } = await it.api('GET /v1/models');
  expect(agents.length).toBeLessThanOrEqual(5);
  expect(Math.max(...agents.map(({ states }) => states))).toBeLessThanOrEqual(21);
  expect(await it.probe()).toMatchObject({
    model: expect.stringMatching(/^shop@/),
    next_activity: before.next_activity,
    unseen_transition: false,
  });
  expect(new Set((await (await fetch(`${url}/metrics`)).text()).match(/service="[^"]*"/g)).size).toBe(101);
});
