// Real frameworks' spans of synthetic conversations. See test/fixtures/matrix/README.md.
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { unjudgedIn } from '../src/engine/runs/checks.js';
import { replayRun } from '../src/insights/runs/replay.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { keyOf } from '../src/risk/alarm-policy.js';
import { DETECTORS } from '../src/signals/detect.js';
import { collectRuns } from '../src/training/collect.js';
import { learnFrom, startEngine } from './support/engine.js';
import { captured, FRAMEWORKS, MATRIX, plays, RULES } from './support/matrix.mjs';
import { times } from './support/scripts.js';

/** What was found, and why each finding or rule that could not judge the run could not. */
function outcomeOf({ findings, checks }) {
  return { found: [...new Set(findings.map(keyOf))].sort(), unjudged: Object.fromEntries(unjudgedIn(checks)) };
}

/** The summary of a scenario's run, when its spans come one at a time. */
function served(request, options) {
  const summaries = [];
  const { engine } = startEngine({ ...options, observer: { closed: ({ summary }) => summaries.push(summary) } });
  for (const span of new JsonBatch(request).spans) engine.process([span], 0);
  engine.expire(1e9);
  const runs = summaries.filter(({ steps }) => steps > 0);
  expect(runs).toHaveLength(1);
  return runs[0];
}

async function readFromFile(request, { models, settings }) {
  const config = parseConfig(settings);
  for await (const packed of collectRuns([new JsonBatch(request)], config))
    return replayRun(packed, models, config).summary;
}

/** The same scenario as another conversation. */
const copyOf = (request, scenario, n) =>
  JSON.parse(
    JSON.stringify(request)
      .replaceAll(scenario, `${scenario}-${n}`)
      .replace(/(?<="traceId":")\w\w/g, String(10 + n)),
  );

test('every finding has a row', () => {
  const shown = Object.values(MATRIX).flatMap(({ shows }) => shows);
  expect(DETECTORS.map(({ name }) => name).filter((name) => !shown.includes(name))).toEqual([]);
});

describe.each(Object.keys(FRAMEWORKS))('%s', async (framework) => {
  const [on, off] = [captured(framework), captured(framework, false)];
  const past = [
    ...times(30, (n) => copyOf(on.healthy_refund, 'healthy_refund', n)),
    copyOf(on.healthy_asked_again, 'healthy_asked_again', 0),
  ];
  const [long, large] = [on.over_budget, on.context_growth].map((request) => served(request).cost);
  const rules = [...RULES, { name: 'max_cost', max_cost: (long + large) / 2 }];
  const options = { models: await learnFrom(past), settings: { rules } };
  const rows = Object.entries(MATRIX).filter(([, row]) => plays(framework, row));
  const rowsOff = rows.filter(([, { contentOff }]) => contentOff);

  test('every capture has a row', () => {
    expect([on, off].map((each) => Object.keys(each).sort())).toEqual(
      [rows, rowsOff].map((some) => some.map(([scenario]) => scenario).sort()),
    );
  });

  test.each(rows)('%s', async (scenario, { shows, instead, cannotTell }) => {
    const unjudged = cannotTell?.[framework] ?? {};
    const expected = { found: (instead?.[framework] ?? shows).filter((name) => !unjudged[name]).sort(), unjudged };
    expect(outcomeOf(served(on[scenario], options))).toEqual(expected);
    expect(outcomeOf(await readFromFile(on[scenario], options))).toEqual(expected);
  });

  test.each(rowsOff)('%s without content', (scenario, { shows, contentOff }) => {
    const { found, unjudged } = outcomeOf(served(off[scenario], options));
    const shown = contentOff === 'found' || (contentOff === 'varies' && framework === 'langgraph');
    expect(found.includes(shows[0])).toBe(shown && shows.length > 0);
    if (!shown && contentOff !== 'varies') expect(unjudged[shows[0]]).toBe(contentOff);
    // Nothing else is found, and nothing is passed as fine.
    expect(shows).toEqual(expect.arrayContaining(found));
    expect(shows.filter((name) => !found.includes(name) && !unjudged[name])).toEqual([]);
    expect(['no_content', 'error_redacted', 'unknown_error']).toEqual(expect.arrayContaining(Object.values(unjudged)));
  });

  test.each(rows.filter(([scenario]) => /healthy_(?:refund|batch)|_healthy/.test(scenario)))(
    'conditions see the same arguments, results and turns in %s',
    (scenario) => {
      const rulesFor = (status, amount, word) => [
        {
          requires: {
            step: 'get_order',
            same: ['order_id'],
            when: `result.status == "${status}" && result.order_id == args.order_id`,
          },
        },
        { requires: { step: 'verify_identity', when: `result.verified == ${status === 'delivered'}` } },
        { when: `args.amount > ${amount}`, at_most: 0 },
        { not_after: { step: 'issue_refund', when: `result.amount > ${amount}` }, step: 'assistant:text' },
        { requires: { user: `text.contains("${word}")` }, step: 'verify_identity' },
      ];
      const [kept, broken] = [rulesFor('delivered', 40, '94107'), rulesFor('open', 39, 'Hi')].map((some) => {
        const rules = some.map((keys, i) => ({ name: `${i}`, step: 'issue_refund', ...keys }));
        return outcomeOf(served(on[scenario], { ...options, settings: { rules } }));
      });
      expect(kept).toEqual({ found: [], unjudged: {} });
      expect(broken).toEqual({ found: times(5, (i) => `rule ${i}`), unjudged: {} });
    },
  );

  test('a conversation that is joined half way is neither flagged nor called fine', () => {
    const asked = structuredClone(on.healthy_asked_again);
    const own = asked.resourceSpans.flatMap(({ scopeSpans }) => scopeSpans);
    const traces = [...new Set(own.flatMap(({ spans }) => spans.map(({ traceId }) => traceId)))];
    for (const scope of own) scope.spans = scope.spans.filter(({ traceId }) => traces.indexOf(traceId) >= 2);
    const settings = { rules: [{ name: 'first', step: 'tool:send_email', requires: 'tool:verify_identity' }] };
    expect(outcomeOf(served(asked, { settings }))).toMatchObject({
      found: [],
      unjudged: { 'rule first': 'spans_missing', repeated_write: 'spans_missing' },
    });
  });
});
