import { expect, test } from 'vitest';
import { shows, useBrowser } from '../support/browser.js';
import { jaeger } from '../support/jaeger.js';
import { learning } from '../support/learning.js';
import { captured, FRAMEWORKS } from '../support/matrix.mjs';
import { postSpans, scratch, serve, until } from '../support/processes.js';
import { releaseRuns } from '../support/releases.js';
import { call, says, spansOf, user } from '../support/scripts.js';
import { request, stuckRun } from '../support/spans.js';

const open = useBrowser();
const HOSTILE = '<img src=x onerror=alert(1)>';

test("through a real Jaeger, each framework's run shows its conversation with the evidence, as text", async () => {
  const backend = await jaeger();
  const settings = { traces: backend.traces, export: { url: `http://${backend.http}` } };
  const service = await serve(['--config', scratch().file('config.yaml', JSON.stringify(settings))]);
  const get = async (path) => (await fetch(`${service.url}/v1/${path}`)).json();
  const whole = (id, name) =>
    until(async () => {
      const answer = await get(`conversation/${id}?service=${name}`);
      return answer.missing?.length === 0 && answer;
    });
  for (const framework of Object.keys(FRAMEWORKS)) {
    const { false_success: given } = captured(framework);
    for (const { resource } of given.resourceSpans)
      resource.attributes.find(({ key }) => key === 'service.name').value = { stringValue: framework };
    await service.post(given);
    const [{ id }] = (await get(`runs?service=${framework}`)).runs;
    const { messages, evidence } = await whole(id, framework);
    const [claim, failure] = evidence.find(({ finding }) => finding === 'false_success').marks;
    expect([claim.quotes, messages[failure.message].name], framework).toEqual([
      ['I have refunded $39.50 to your card.'],
      'issue_refund',
    ]);
  }

  const script = [
    user(`Cancel my order ${HOSTILE}`),
    call('cancel_order', { order_id: 'W7654321' }, HOSTILE),
    says('Is there more?'),
  ];
  await service.post(request(spansOf(script)));
  await whole('talk', 'shop');
  const page = await open(`${service.url}/#/problems?service=shop`);
  await page.click('.problem:has-text("ungrounded_argument") .examples a');
  await shows(page, '.part.evidence[aria-current] mark', /^W7654321$/);
  await shows(page, '.messages .user', HOSTILE);
  await shows(page, '.messages .tool', HOSTILE);
  expect(await page.locator('img').count()).toBe(0);

  await page.click('nav >> text=Labelling');
  await page.selectOption('[name=service]', 'shop');
  await shows(page, '.question .messages', 'Is there more?');
  expect(await page.locator('mark, .evidence, .found').count()).toBe(0);

  // This run reaches the service, and only later its Jaeger.
  const apart = await learning({ traces: backend.traces });
  await apart.service.post(request(stuckRun('late')));
  const waiting = await open(`${apart.service.url}/#/runs`, { refusal: 404 });
  await waiting.click('.list a.id');
  await shows(waiting, '.conversation', 'Jaeger does not have its trace yet');
  await postSpans(`http://${backend.http}`, request(stuckRun('late')));
  await waiting.click('text=Fetch it again');
  await shows(waiting, '.messages .evidence', 'the repeat');
  expect(await waiting.textContent('.conversation')).not.toContain('yet');
});

test('without a backend the page says how to get one, a label is removed, and a button rebuilds', async () => {
  const it = await learning({ rebuild: { min_runs: 20 } });
  await it.service.post(releaseRuns('1', 30));
  const page = await open(`${it.service.url}/#/labelling`);
  await shows(page, '.conversation', 'set traces.api to jaeger or tempo');
  const id = await page.textContent('.question .id');
  await page.keyboard.press('f');
  await shows(page, '.count', '0 good and 1 failed');
  await page.keyboard.press('b');
  await shows(page, '.question', 'It is labelled failed.');
  await page.keyboard.press('r');
  await shows(page, '.count', '0 good and 0 failed');
  await page.click('text=Rebuild now');
  await shows(page, '.rebuild', 'The new model is in use.');

  await it.label([{ id, outcome: 'success' }]);
  await page.goto(`${it.service.url}/#/run?id=${id}`);
  await page.click('text=Remove its label');
  await until(async () => (await it.api('GET /v1/runs?label=none')).total === 30);
});
