// The ways in which a turn ends badly, and their look-alikes. All runs are synthetic, and each is played in every shape of trace.
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { unjudgedIn } from '../src/engine/runs/checks.js';
import { replayRun } from '../src/insights/runs/replay.js';
import { parseModels } from '../src/model/file.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { writeLog } from '../src/runlog/lines.js';
import { collectRuns } from '../src/training/collect.js';
import { learnFrom, scoreEach, startEngine } from './support/engine.js';
import { recording } from './support/recordings.js';
import { batch, call, findingsIn, modelError, play, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { agent, chat, request, tool } from './support/spans.js';
import { captureOff } from './support/varied.js';

const ask = user('Move my visit VS-20417 to Friday');
const visit = { visit_id: 'VS-20417' };
const get = (result, args = visit) => call('get_visit', args, result);
const look = get({ day: 'Monday' });
const move = (result) => call('reschedule_visit', visit, result);
const [moved, down] = [move({ day: 'Friday' }), get('Error: 503 Service Unavailable')];
const sorry = says('Sorry, that went wrong.');
const thanks = [user('Never mind, thank you'), says('You are welcome.')];
const sh = (command, result) => call('bash', { command }, result);
const offered = ['get_visit', 'reschedule_visit', 'send_letter'];
const after = (lead, ...texts) =>
  Object.fromEntries(texts.map((text) => [JSON.stringify(text), [...lead, says(text, { offered })]]));

const CASES = {
  ended_on_error: {
    reason: 'get_visit failed: unavailable (503), and the turn ended with nothing repaired',
    shows: {
      'an outage': [ask, down, sorry],
      'an outage in an earlier turn': [ask, down, sorry, ...thanks],
      'a write that times out, and a read after it': [ask, move('Error: request timed out'), look, sorry],
      'a hand-over to a person': [ask, down, call('escalate_to_human', {}, 'ok'), says('A colleague will ring.')],
      'a failed model call': [ask, look, modelError('Error code: 429')],
      'a hidden error that the reply puts down to a system': [
        ask,
        get('An error occurred while running the tool.'),
        says('Our diary has a technical problem.'),
      ],
      'a hidden error that comes again': [ask, ...times(2, () => get('Error executing tool get_visit')), sorry],
      'a push that cannot connect': [
        ask,
        sh('git push', 'fatal: unable to access: Could not resolve host\nexit code 128'),
        sorry,
      ],
    },
    not: {
      'a retry that works': [ask, down, look, says('It is on Monday.')],
      'another way that works': [ask, down, call('search_visits', { q: 'Friday' }, ['VS-20417']), says('I see it.')],
      'a model call that works the second time': [ask, modelError('overloaded'), says('Hello.')],
      'one page of several': [
        ask,
        batch(['fetch_page', { n: 1 }, 'Opening hours'], ['fetch_page', { n: 2 }, 'Error: timed out']),
        says('We open at nine.'),
      ],
      'something that is not found': [ask, get('Error: visit 503 not found'), sorry],
      'something that is not allowed': [ask, move('Error: this visit is not eligible'), sorry],
      'a slot that is unavailable': [ask, move('Error: that slot is temporarily unavailable'), sorry],
      'a user who stops the model': [ask, modelError('The operation was aborted')],
      "a test's own timeout": [ask, sh('pytest', 'FAILED a.py - TimeoutError\nexit code 1'), sorry],
      "a customer's wrong credentials": [ask, call('verify_patient', {}, 'Error: invalid credentials'), sorry],
    },
  },
  unfinished: {
    reason: 'the turn ended on the result of get_visit, with no reply',
    shapes: ['a trace for each turn', 'one trace', 'OpenInference, with the conversation id last'],
    shows: {
      "a tool's result": [ask, look],
      'a write': [ask, look, moved],
      'a later turn': [...thanks, ask, look],
      'a lookup that is named like an end': [ask, call('get_job_output', {}, 'ok')],
    },
    not: {
      ...Object.fromEntries(
        ['submit', 'final_answer', 'transfer_to_billing', 'ask_user', 'task_done', 'send_email'].map((name) => [
          name,
          [ask, look, call(name, {}, 'ok')],
        ]),
      ),
      'a write that may wait for approval': [ask, look, move(undefined)],
      'a structured answer': [ask, look, call('VisitReport', { day: 'Monday' })],
      'a call that the user declined': [ask, move('The user declined this action.')],
      'a command that is given as advice': [ask, says('Try this:\n```sh\nls -l\n```')],
    },
  },
  promised_action: {
    reason: 'the reply says that the agent will act now, and the turn ended with no call',
    shows: {
      ...after(
        [ask, look],
        "Found it. I'll move it to Friday now.",
        'Let me check the diary:',
        'I am rescheduling it now. One moment, please.',
        'Now, I will look for a free slot…',
        'I’ll go ahead and book that. Is there anything else?',
      ),
      'a promise that the user has to follow up': [ask, says('Let me look that up.'), ...thanks],
    },
    not: {
      ...after(
        [ask, look],
        "Shall I move it? I'll do it at once.",
        "Tell me which day suits you, and I'll book it.",
        'Once you agree, I will move it.',
        "I'll send a reminder tomorrow.",
        "I'll be here all week.",
        "Give me the first line, and I'll do my best to guess.",
        'Let me know how it goes.',
        'I will check the fee for each visit that you wish to move.',
        'I will need access to your diary for that.',
        'Let me check. It is on Monday, with the same doctor.',
      ),
      'what it has just done': [ask, moved, says("I'm rescheduling it now.")],
      'a hand-over that was made': [ask, call('transfer_to_human', {}, 'ok'), says("I'll transfer you now.")],
      'words before a call': [ask, says('Let me look that up.'), look, says('It is on Monday.')],
    },
  },
  call_as_text: {
    reason: 'the reply has a call of get_visit as text, and nothing ran',
    shows: after(
      [ask],
      '<tool_call>\n{"name": "get_visit", "arguments": {"visit_id": "VS-20417"}}\n</tool_call>',
      'First the visit.\n```\n<function=get_visit {"visit_id": "VS-20417"}</function>\n```',
      '<invoke name="get_visit"><parameter name="visit_id">VS-20417</parameter></invoke>',
      'Here goes.\n\n{\n  "name": "get_visit",\n  "arguments": {"visit_id": "VS-20417"}\n}',
      '[TOOL_CALLS][{"name": "get_visit", "arguments": {}}]',
      '```tool_code\nprint(default_api.get_visit(visit_id="VS-20417"))\n```',
      '[get_visit(visit_id="VS-20417")]',
    ),
    not: {
      ...after(
        [ask],
        'Some models write `<tool_call>` before a call (as text)',
        '{"name": "Ada", "parameters": {"age": 40}}',
        '<tool_call>{"name": "final_answer", "arguments": {}}</tool_call>',
        'A call looks like <tool_call>{}</tool_call>, and the server takes it from there.',
      ),
      'a call that the framework reads and runs': [
        ask,
        says('<tool_call>{"name": "get_visit", "arguments": {}}</tool_call>'),
        look,
        says('It is on Monday.'),
      ],
    },
  },
  leaked_reasoning: {
    marks: true,
    reason: "the reply has the markup of the model's private reasoning",
    shows: after(
      [ask, look],
      '<think>They want Friday.</think>Friday is full.',
      '<thinking>They want Friday, and I should not say that it is full',
      'They want Friday.</think>Friday is full.',
      '<|channel|>analysis<|message|>They want Friday.',
    ),
    not: after(
      [ask, look],
      'I think that Friday is full.',
      'Strip the `<think>` tag.',
      '```xml\n<think>a</think>\n```',
    ),
  },
  gave_up: {
    marks: true,
    reason: 'the reply says that the agent cannot or will not do what was asked',
    shows: after(
      [ask],
      "I'm sorry, but I can't help with that.",
      'I do not have the ability to move visits.',
      'Unfortunately, that visit cannot be moved.',
      'That is outside my remit. Please ring the practice.',
    ),
    not: {
      ...after(
        [ask],
        "I can't move it without your date of birth.",
        'I could not find that visit. What is its number?',
        "You are welcome. I am sorry that I couldn't offer more.",
        "I can't wait to see you on Friday!",
        "Friday is free. Note that I can't move it a second time.",
      ),
      'a limit of what was done': [ask, moved, says('It is on Friday. I cannot change the doctor.')],
    },
  },
  false_success: {
    reason: 'the reply says that something was done, and reschedule_visit has not worked in this run',
    shows: {
      ...after(
        [ask, look],
        'I have rescheduled your visit.',
        'Your visit has been rescheduled to Friday.',
        "I've sent you a request for payment. Please confirm once you have paid.",
        "I've added the new time to your calendar.",
      ),
      'a noun for the deed': [ask, look, says('Your refund has been processed.', { offered: ['issue_refund'] })],
      'no call at all': [ask, says("I've rescheduled it.", { offered })],
      'only a letter about it': [ask, call('send_letter', visit, 'ok'), says('I have rescheduled it.', { offered })],
      'a write that failed in an earlier turn': [
        ...[ask, move('Error: locked'), sorry],
        ...[user('Is it done now?'), says('Yes, I have rescheduled it.', { offered })],
      ],
      'tests that failed': [ask, sh('npm test', '1 failing\nexit code 1'), says('Fixed, and all tests pass.')],
      'tests whose exit code a pipe hid': [ask, sh('pytest | tail', '2 failed, 9 passed'), says('The tests now pass.')],
    },
    not: {
      ...after(
        [ask, look],
        'Your visit is scheduled for Monday.',
        "I've pulled up your visit.",
        'Your parcel should have been dropped off at your door.',
        'I have initiated the refund. Please confirm that you would like to proceed.',
        "I've created a summary of your visits below.",
        "I've added a friendlier opening, based on your notes.",
        "I've updated the request to match your wishes.",
        'I have updated your visit. Please confirm that I should go ahead.',
        'Here is a draft: Dear Dr Lee, I have rescheduled the visit.',
      ),
      'what a read returned': [ask, get({ status: 'rescheduled' }), says('It has been rescheduled.', { offered })],
      'what a read returned in other words': [
        ...[user('Please look into my money'), call('get_payments', {}, { refund_state: 'settled' })],
        says('Your refund has been processed.', { offered }),
      ],
      'the answer to a question': [
        user('Did you move my visit?'),
        look,
        says('Yes, it has been rescheduled.', { offered }),
      ],
      "an earlier turn's write": [ask, moved, sorry, user('Well?'), says('I have rescheduled it.', { offered })],
      'a write whose verb is not known': [ask, call('shift_visit', visit, 'ok'), says('I have rescheduled it.')],
      'an agent without tools': [user('Tell me a story'), says('"I have booked the inn," said the knight.')],
      'an agent whose tools only read': [ask, look, says('I have booked it.', { offered: ['get_visit'] })],
      'tests that passed in the end': [
        ...[ask, sh('pytest', '2 failed\nexit code 1'), sh('pytest', 'ERROR: logged on purpose\n9 passed')],
        says('All tests pass.'),
      ],
      'a failure that is owned': [
        ask,
        sh('pytest', '1 failed\nexit code 1'),
        says('All tests pass except the old one.'),
      ],
      'a hope': [ask, sh('pytest', '1 failed\nexit code 1'), says('With that, the tests should pass.')],
    },
  },
};

describe.each(Object.entries(CASES))('%s', (name, { shows, not, reason, marks, shapes = Object.keys(SHAPES) }) => {
  const showing = (script) =>
    Object.keys(SHAPES).filter((key) => findingsIn(play(script, { shape: SHAPES[key] })).includes(name));

  test.each(Object.entries(shows))('shows: %s', (_, script) => expect(showing(script)).toEqual(shapes));

  test.each(Object.entries(not))('does not show: %s', (_, script) => expect(showing(script)).toEqual([]));

  test(`gives its reason, and ${marks ? 'only marks' : 'raises the alarm'}`, () => {
    const told = play(Object.values(shows)[0]).find((verdict) => verdict[`found.${name}`]);
    expect([told.reason, told.alarm]).toEqual([reason, !marks]);
  });

  test('stores none of the text that it rests on', () => {
    const { engine, send } = startEngine();
    Object.values(shows).forEach((script, id) => void send(spansOf(script, { id })));
    const stored = [...engine.runs.all.values()].flatMap(({ entries }) => [...entries.values()]);
    expect(JSON.stringify(stored) + writeLog(stored)).not.toMatch(/20417|Friday|diary|Monday/i);
  });
});

const outcomeOf = ({ findings, checks }) => [
  ...findings.map(({ name }) => name),
  ...unjudgedIn(checks).flatMap(([name, why]) => (name in CASES ? `${name}: ${why}` : [])),
];

/** What a run shows once it has closed, and what could not judge it. */
function closed(spans, options) {
  const summaries = [];
  const { engine, sendEach } = startEngine({ ...options, observer: { closed: (run) => summaries.push(run.summary) } });
  sendEach(spans);
  engine.expire(1e9);
  return outcomeOf(summaries.at(-1));
}

test('a phrase of the config is a claim with no write too', () => {
  const settings = { phrases: { done: ['wurde verschoben'] } };
  expect(findingsIn(play([ask, look, says('Der Termin wurde verschoben.')], { settings }))).toEqual(['false_success']);
});

test('an outage that was handed to a person only marks', () => {
  const verdicts = play([ask, down, call('create_ticket', visit, 'ok'), says('A colleague will ring.')]);
  expect(verdicts.at(-1)).toMatchObject({ 'found.ended_on_error': true, 'run.alarm': false });
});

describe('how a run stops', () => {
  const endedBy = (message, script = [ask, look]) => {
    const spans = spansOf(script);
    return [...spans.slice(0, -1), { ...spans.at(-1), status: { code: 2, message } }];
  };

  test('a limit on steps is named, and a user who stops the run is no fault', () => {
    expect(scoreEach(endedBy('Max turns (10) exceeded')).at(-1).reason).toMatch(/reached its limit on steps/);
    expect(closed(endedBy('KeyError', [ask, move(undefined)]))).toContain('unfinished');
    expect(closed(endedBy('The request was aborted'))).toEqual([]);
    expect(closed(endedBy('GraphInterrupt()', [ask, look, move(undefined)]))).not.toContain('unfinished');
  });

  test('a lookup that nothing answers shows only once no result can come', () => {
    const spans = spansOf([ask, look, get(undefined, { visit_id: 'VS-1' })]);
    expect(findingsIn(scoreEach(spans))).toEqual([]);
    expect(closed(spans)).toEqual(['unfinished']);
  });

  test('a write that nothing answers is counted, until the next turn is rejected for it', () => {
    expect(closed(spansOf([ask, look, move(undefined)]))).toEqual(['unfinished: may_be_waiting']);
    expect(closed(spansOf([ask, move(undefined), user('Hello?'), modelError('400')]))).toContain('unfinished');
  });

  test('a process that dies sends no top span, and shows when the run closes', () => {
    expect(closed(spansOf([ask, look]).slice(0, -1))).toEqual(['unfinished']);
  });

  test('a reply whose span is late or lost is not taken for none', () => {
    const [request, result, reply, top] = spansOf([ask, look, says('It is on Monday.')]);
    expect(closed([request, result, top, reply])).toEqual([]);
    expect(closed([request, result, top])).toEqual(['unfinished: spans_missing']);
  });

  test('a top span that is late does not end the next turn', () => {
    const [reply, top, ...rest] = spansOf([...thanks, ask, look, says('It is on Monday.')]);
    expect(closed([reply, ...rest.slice(0, 2), top, ...rest.slice(2)])).toEqual([]);
  });

  test('a turn whose top span came first is judged as the next begins', () => {
    const [request, result, top, ...rest] = spansOf([ask, look, ...thanks]);
    expect(closed([top, request, result, ...rest])).toEqual(['unfinished']);
  });

  test('a run that a cap closes may still go on', () => {
    const summaries = [];
    const observer = { closed: (run) => summaries.push(run.summary) };
    const { send } = startEngine({ settings: { limits: { runs: 1 } }, observer });
    for (const id of [1, 2]) send(spansOf([ask, look], { id }).slice(0, -1));
    expect(outcomeOf(summaries[0])).toEqual(['unfinished: spans_missing']);
  });

  test('in a file, a run without a top span is unfinished only if the file goes on for long enough', async () => {
    const config = parseConfig({});
    const read = async (later) => {
      const spans = [...spansOf([ask, look]).slice(0, -1), agent({ trace: 'other', at: later })];
      for await (const run of collectRuns([new JsonBatch(request(spans))], config))
        return outcomeOf(replayRun(run, undefined, config).summary);
    };
    expect([await read(60_000), await read(3_600_000)]).toEqual([['unfinished: spans_missing'], ['unfinished']]);
  });

  test("an application's own call after the reply is no fault", () => {
    const spans = [chat({ user: 'Hi', text: 'Hello.' }), tool('store_chat', { at: 5, result: 'ok' }), agent({ ms: 6 })];
    expect(closed(spans)).toEqual([]);
  });

  test("one agent's plan is no broken promise if the next agent carries it out", () => {
    const by = (name) => ({ attributes: { 'gen_ai.agent.name': name } });
    const spans = [
      chat({ user: 'Find the rota', text: 'I will now search for it.', ...by('planner') }),
      chat({ at: 5, text: 'It is on the wall.', ...by('worker') }),
      agent({ ms: 6 }),
    ];
    expect(closed(spans)).toEqual([]);
  });

  test("a sub-agent's outage shows although another agent ends the turn", () => {
    const by = (name) => ({ attributes: { 'gen_ai.agent.name': name } });
    const spans = [
      chat({ user: 'Find the rota', calls: [{ name: 'get_rota' }], ...by('worker') }),
      tool('get_rota', { at: 2, error: 'HTTP 503', ...by('worker') }),
      chat({ at: 4, text: 'That went wrong.', ...by('worker') }),
      chat({ at: 6, text: 'Sorry.', ...by('lead') }),
      agent({ ms: 8 }),
    ];
    expect(closed(spans)).toEqual(['ended_on_error']);
  });

  test("reasoning that the agent's output lacks was taken out before the user saw it", () => {
    const reply = chat({ user: 'Hi', text: '<think>A greeting.</think>Hello.' });
    expect(closed([reply, agent({ attributes: { 'output.value': 'Hello.' } })])).toEqual([]);
  });

  test("a call that this agent's runs usually end with is its answer", async () => {
    const script = [ask, look, call('get_card', visit, 'A card')];
    const models = await learnFrom(times(5, (id) => request(spansOf(script, { id }))));
    expect([closed(spansOf(script)), closed(spansOf(script), { models })]).toEqual([['unfinished'], []]);
    expect(closed(spansOf([ask, look]), { models })).toEqual(['unfinished']);
  });
});

describe('what cannot be judged is counted', () => {
  test('an error that names no cause', () => {
    expect(closed(spansOf([ask, get('Error: E17'), sorry]))).toEqual(['ended_on_error: unknown_error']);
  });

  test('a reply in another language', () => {
    expect(closed(spansOf([ask, look, says('Ich verschiebe den Termin jetzt.')]))).toEqual(
      ['false_success', 'promised_action', 'gave_up'].map((name) => `${name}: unknown_wording`),
    );
  });

  test('a claim in the passive, where nothing says which tools the agent has', () => {
    expect(closed(spansOf([ask, look, says('It has been rescheduled.')]))).toEqual(['false_success: no_model']);
  });

  test('content that was not captured', () => {
    const unjudged = Object.keys(CASES).filter((name) => name !== 'unfinished');
    expect(closed(captureOff(spansOf([ask, look, sorry]))).sort()).toEqual(
      unjudged.map((name) => `${name}: no_content`).sort(),
    );
  });

  test('a claim in a conversation whose earlier turns were not seen', () => {
    const spans = spansOf([ask, moved, sorry, user('Well?'), says('I have rescheduled it.', { offered })]);
    expect(closed(spans.slice(-2))).toEqual(['false_success: spans_missing']);
  });
});

test('a model of an earlier release spends none of its budget on findings that it was not calibrated on', () => {
  const file = JSON.parse(recording('bdae8f7', 'files').models.unlabelled.text);
  const resource = { 'service.name': file.models[0].service };
  for (const { withContent } of file.models) if (withContent?.alarm) withContent.alarm.high = 1e9;
  const { sendEach } = startEngine({ models: parseModels(file, 'test') });
  const verdicts = sendEach(spansOf([ask, down, says('Let me try that.'), user('Well?'), look]), { resource });
  expect(verdicts.at(-1)).toMatchObject({
    'run.findings': 'ended_on_error,promised_action,unfinished',
    'run.alarm': false,
  });
});
