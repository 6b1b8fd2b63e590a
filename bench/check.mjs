// Measures ten rules on synthetic conversations: POST /v1/check from the body's text to the decision, without the network,
// and the same conversation as spans, one a request.
import { parseConfig } from '../dist/config/parse.js';
import { Engine } from '../dist/engine/engine.js';
import { spansFromMessages } from '../dist/files/transcripts/transcript.js';
import { checkMessages } from '../dist/service/api/check.js';

const lookup = { step: 'tool:get_order', same: ['order_id'] };
const rules = [
  { step: 'tool:issue_refund', requires: { step: 'tool:verify_identity', when: 'result.verified == true' } },
  { step: 'tool:issue_refund', when: 'args.amount > 500', at_most: 0 },
  { step: 'tool:issue_refund', requires: { ...lookup, when: 'result.status == "delivered"' } },
  { step: 'tool:issue_refund', at_most: 1, per: ['order_id'] },
  { step: 'tool:issue_refund', requires: { user: 'text.matches("(?i)\\\\byes\\\\b")' } },
  { step: 'tool:update_address', requires: lookup },
  { step: 'tool:update_address', at_most: 1, per: ['order_id'] },
  { step: 'tool:send_*', not_after: 'tool:fetch_url' },
  { step: 'tool:fetch_url', when: '!args.url.startsWith("https://")', at_most: 0 },
  { max_steps: 10_000 },
].map((rule, i) => ({ name: `rule-${i}`, ...rule }));

const MIXED = ['get_order', 'search_products', 'fetch_url', 'update_address'];
const NOTE = 'The parcel left the depot on Monday. '.repeat(5);

/** Each reply asks for `together` calls, since the check takes 5,000 messages. The last asks for a refund. */
function conversation(steps, tools, together = 1) {
  const messages = [{ role: 'user', content: 'Yes, please refund my order.' }];
  const callOf = (i) => {
    const name = i === steps - 1 ? 'issue_refund' : tools[i % tools.length];
    const input = name === 'fetch_url' ? { url: `https://example.com/${i}` } : { order_id: `W${1000 + (i >> 2)}` };
    return { type: 'tool_use', id: `c${i}`, name, input };
  };
  const resultOf = ({ id, input }) => {
    return { type: 'tool_result', tool_use_id: id, content: JSON.stringify({ ...input, status: 'open', note: NOTE }) };
  };
  for (let i = 0; i < steps; i += together) {
    const calls = Array.from({ length: together }, (_, k) => callOf(i + k));
    messages.push({ role: 'assistant', content: calls });
    if (i + together < steps) messages.push({ role: 'user', content: calls.map(resultOf) });
  }
  return messages;
}

/** The first half of the rounds warms the compiler up. */
function measure(title, rounds, work) {
  const times = Array.from({ length: 2 * rounds }, () => {
    const began = performance.now();
    work();
    return performance.now() - began;
  });
  const warm = times.slice(rounds).sort((a, b) => a - b);
  const [p50, p99] = [0.5, 0.99].map((share) => warm[Math.floor(share * rounds)].toFixed(1));
  console.log(`${title}: p50 ${p50} ms, p99 ${p99} ms`);
}

const config = parseConfig({ rules });
for (const [steps, together] of [
  [50, 1],
  [500, 4],
  [5000, 4],
]) {
  const body = JSON.stringify({ service: 'shop', messages: conversation(steps, MIXED, together) });
  measure(`A check of ${steps} steps`, 25_000 / steps, () => {
    if (checkMessages(body, undefined, config).rule !== 'rule-0') throw new Error('the refund was not refused');
  });
}

for (const [title, tools, settings] of [
  ['Ten rules', MIXED, config],
  ['One not_after rule, and only fetch_url', ['fetch_url'], parseConfig({ rules: [rules[7]] })],
]) {
  for (const steps of [500, 5000]) {
    const spans = spansFromMessages(conversation(steps, tools));
    measure(`${title}: the spans of ${steps} steps`, 15_000 / steps, () => {
      const engine = new Engine(settings, undefined, {});
      for (const span of spans) engine.process([span], 0);
    });
  }
}
