// Real spans of the OpenAI Agents SDK, from a scripted model: a triage agent hands off to a billing agent, which refunds.
import { expect, test } from 'vitest';
import { suggestedRules } from '../src/insights/rules/suggested.js';
import { learnFrom } from './support/engine.js';
import { cli, scratch } from './support/processes.js';
import { call, says, spansOf, times, user } from './support/scripts.js';
import { request } from './support/spans.js';

const script = [
  user('Refund ORD-1001'),
  call('verify_identity', { n: 1 }, { verified: true }),
  call('transfer_to_billing', {}, 'ok'),
  call('issue_refund', { order_id: 'ORD-1001' }, 'ok'),
  says('Done.'),
];
const models = await learnFrom(times(30, (id) => request(spansOf(script, { id }), { 'service.name': 'acme-support' })));

test('a refund after a failed check, or with none, breaks the rule and skips a step', () => {
  const { file } = scratch();
  const rules = [{ name: 'verify', step: 'tool:issue_refund', requires: 'tool:verify_identity' }];
  const config = file('config.yaml', JSON.stringify({ rules, model: file('model.json', JSON.stringify(models.file)) }));
  const { problems, runs } = JSON.parse(
    cli(['problems', 'test/fixtures/handoffs', '--json', '--config', config]).stdout,
  );
  expect([runs, ...problems.map(({ finding, runs }) => `${finding} ${runs}`).sort()]).toEqual([
    2,
    'rule 2',
    'skipped_step 2',
  ]);
});

test('a hand-off is not suggested as a rule', () => {
  expect(suggestedRules(models).match(/(?<=requires: ).*/g)).toEqual(['"tool:verify_identity"']);
});
