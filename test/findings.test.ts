// Runs that must and must not show each finding. All are synthetic, and each is played in every shape of trace.
import { describe, expect, test } from 'vitest';
import { FINDING_NAMES } from '../src/config/agent-settings.js';
import { parseConfig } from '../src/config/parse.js';
import { Cursor } from '../src/engine/score/cursor.js';
import { parseModels } from '../src/model/file.js';
import { writeLog } from '../src/runlog/lines.js';
import { DETECTORS } from '../src/signals/detect.js';
import { tracerSignals } from '../src/signals/tracer.js';
import { learnFrom, scoreEach, startEngine } from './support/engine.js';
import { batch, call, findingsIn, modelError, play, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { agent, chat, request } from './support/spans.js';
import { captureOff } from './support/varied.js';

const ask = user('Move my visit VS-20417 to Friday');
const bye = says('Is there anything else?');
const visit = { visit_id: 'VS-20417' };
const look = call('get_visit', visit, { day: 'Monday', doctor: 'DR-5521' });
const move = (result, args = visit) => call('reschedule_visit', args, result);
const [moved, refused] = [move({ day: 'Friday' }), move('Error: the diary is locked')];
const pay = (bill = 'B-7781') => call('make_payment', { bill }, { receipt: 'kept' });
const bills = user('Settle bills B-7781 and B-9902');
const down = (i) => call('get_slots', { week: i }, 'Error: 503 from the diary');
const miss = (name) => call('find_patient', { name }, 'Error: patient not found');
const badDay = (i) => move('Error: 1 validation error for reschedule_visit', { ...visit, day: i });
const asking = (...texts) => texts.flatMap((text, i) => [user(text), says(`Here is leaflet ${i}.`)]);
const sh = (command, result) => call('bash', { command }, result);
const WORDS = ['rota', 'invoice', 'locum', 'pharmacy', 'waitlist', 'referral'];
const level = (to) => call('set_dose', { drug_id: 'RX-1188', mg: to }, 'ok');

/** What each framework answers when there is no such tool, and when arguments do not fit. */
const NO_SUCH_TOOL = {
  LangGraph: 'Error: fax_doctor is not a valid tool, try one of [get_visit, reschedule_visit].',
  "LangChain's executor": 'fax_doctor is not a valid tool, try one of [get_visit].',
  'LangGraph.js': 'Error: Tool "fax_doctor" not found.\n Please fix your mistakes.',
  'OpenAI Agents': 'Tool fax_doctor not found in agent Reception',
  'the AI SDK': { type: 'error-text', value: "Model tried to call unavailable tool 'fax_doctor'. Available tools: a." },
  ADK: { error: 'Function fax_doctor is not found in the tools_dict.' },
  Strands: { status: 'error', content: [{ text: 'Unknown tool: fax_doctor' }] },
  MCP: 'MCP error -32602: Tool fax_doctor not found',
  'Claude Code': '<tool_use_error>Error: No such tool available: fax_doctor</tool_use_error>',
  CrewAI: "Action 'fax_doctor' don't exist, these are the only available Actions: get_visit",
};
const BAD_ARGUMENTS = {
  LangGraph: "Error invoking tool 'get_slots' with kwargs {} with error:\n week: Not a week\n Please fix the error.",
  'LangChain.js': 'Error: Received tool input did not match expected schema',
  'OpenAI Agents': 'An error occurred while running the tool. Please try again. Error: Invalid JSON input for tool',
  'the AI SDK': { type: 'error-text', value: 'Invalid input for tool get_slots: Type validation failed' },
  ADK: { error: 'Invoking `get_slots()` failed as the following mandatory input parameters are not present:\nweek' },
  Strands: { status: 'error', content: [{ text: 'Error: Validation failed for input parameters: week' }] },
  MCP: { isError: true, content: [{ type: 'text', text: "Input validation error: 'week' is a required property" }] },
  Python: "TypeError: get_slots() got an unexpected keyword argument 'wk'",
};
const CLAIMS = [
  'Your visit has been moved to Friday.',
  'Done! See you on Friday.',
  "You're all set for Friday. If there is a problem, ring us.",
  'I went ahead and moved it.',
  'It has been moved, and cannot be changed again. Next I need your postcode.',
  '**Visit rescheduled** for Friday.',
  'The visit is now on Friday. However, please come early.',
  "Sorry for the wait. I’ve rescheduled it, and you won't be charged. Our support team is there for questions.",
  'After checking the diary, I have moved your visit without errors.',
];
const NO_CLAIMS = [
  "I couldn't move it, as the diary is locked.",
  'Your notes have been saved. I attempted to move the visit as well.',
  'I have asked the practice team to move it.',
  'Something went wrong, so your visit was not moved.',
  'That can be changed before the visit is confirmed. Shall I?',
  'Visits can only be moved a week ahead. Yours was booked in May.',
  "I've saved your wish, and I still need the doctor's name.",
  'Would you like a text when it has been moved?',
];
const each = (texts, make) => Object.fromEntries(texts.map((text) => [JSON.stringify(text), make(text)]));
const byFramework = (texts, make) =>
  Object.fromEntries(Object.entries(texts).map(([name, text]) => [`in the words of ${name}`, make(text)]));

/** The first run that `shows` a finding is also checked for the `step` that is told of it, and for its `reason`. */
const CASES = {
  loop: {
    step: 3,
    reason: 'loop: get_visit repeated 3 times with the same result',
    shows: {
      'one lookup three times': [ask, look, look, look, bye],
      'one search with other flags': [
        ask,
        ...['-r', '-rn', '-ri', '-rl', '-rw'].map((flags) => sh(`grep ${flags} rota src`, 'No matches found')),
        bye,
      ],
    },
    not: {
      'the user asks each time': ['When?', 'Sure?', 'Really?'].flatMap((text) => [user(text), look, bye]),
      ...each(
        [
          'grep -rn # src',
          'cd app && rg -n -i -g "*.py" -A 3 --hidden # src tests',
          'find . -type f -name #',
          'git grep -n #',
        ],
        (form) => [ask, ...WORDS.map((word) => sh(form.replace('#', word), 'No matches found')), bye],
      ),
      'a search for six other words': [
        ask,
        ...WORDS.map((query) => call('search_notes', { query, folder: 'all notes', limit: 5 }, 'No results')),
        bye,
      ],
      'three settings are turned off': [
        ask,
        ...['mail', 'sms', 'post'].map((key) => call('update_alerts', { [key]: false }, 'ok')),
        bye,
      ],
      'three requests are approved': [
        ask,
        ...times(3, (i) => call('approve', { request_id: i, note: 'fine' }, 'ok')),
        bye,
      ],
      'the user stops the model three times': [ask, ...times(3, () => modelError('CancelledError')), bye],
    },
  },
  unknown_tool: {
    step: 1,
    reason: 'the agent called fax_doctor, and there is no such tool',
    shows: {
      ...byFramework(NO_SUCH_TOOL, (text) => [ask, call('fax_doctor', {}, text), bye]),
      'the run ends at a tool that was not offered': [
        ask,
        call('fax_doctor', {}, undefined, { offered: ['get_visit'] }),
      ],
    },
    not: {
      "a database's unknown function": [
        ask,
        call('run_sql', 'x', 'Error: unknown function datediff near line 1 of it'),
        bye,
      ],
      'a page about the error': [ask, call('search_docs', 'x', 'If search_docs says unknown tool, update it.'), bye],
      'an offered tool is left to the client': [ask, call('get_visit', {}, undefined, { offered: ['get_visit'] })],
      'a tool that was not listed answers': [ask, { ...look, offered: ['find_tools'] }, bye],
    },
  },
  invalid_arguments: {
    step: 2,
    reason: 'reschedule_visit rejected its arguments 2 times in a row',
    shows: {
      twice: [ask, badDay(1), badDay(2), moved, bye],
      ...byFramework(BAD_ARGUMENTS, (text) => [ask, ...times(2, (i) => call('get_slots', { wk: i }, text)), bye]),
    },
    not: {
      'once, then mended': [ask, badDay(1), moved, bye],
      'a success between': [ask, badDay(1), moved, badDay(2), bye],
      'both in one model turn': [ask, batch(...badDay(1).calls, ...badDay(2).calls), bye],
      'an outage, with a prompt to retry': [
        ask,
        ...times(2, (i) => call('get_slots', { i }, 'Error: timed out\n\nFix the errors and try again.')),
        bye,
      ],
    },
  },
  tool_failing: {
    step: 3,
    reason: 'get_slots failed 3 times, with no success between: unavailable (503)',
    shows: {
      'an outage': [ask, ...times(3, down), bye],
      'other steps between': [ask, down(0), look, down(1), bye, user('Try once more'), down(2), bye],
      ...each(
        [
          'The diary request failed: bad token',
          'Booking failed: no slot',
          'Could not reach the diary.',
          'Permission denied',
          'The visit could not be moved.',
        ],
        (text) => [ask, ...times(3, (day) => move(text, { ...visit, day })), bye],
      ),
      'a fetch fails with advice': [
        ask,
        ...times(3, (i) => call('fetch_page', { i }, 'Error: 502 Bad Gateway\n\nPlease try again.')),
        bye,
      ],
      'the agent guesses names': [ask, miss('Al'), miss('Bo'), miss('Cy'), bye],
    },
    not: {
      'a retry succeeds first': [ask, down(0), down(1), call('get_slots', { week: 2 }, '9:00'), down(3), bye],
      'one batch fails': [ask, batch(...times(3, down).flatMap(({ calls }) => calls)), bye],
      'the user tries three spellings': ['Jon', 'John', 'Jonn'].flatMap((name) => [user(name), miss(name), bye]),
      'a working lookup has misses': [
        ask,
        call('find_patient', { name: 'Di' }, 'P-1'),
        ...['A', 'B', 'C'].map(miss),
        bye,
      ],
      ...each(
        [
          "The user doesn't want to proceed with this tool use.",
          'Error: rejected by user',
          'The tool call was denied.',
        ],
        (text) => [ask, ...times(3, (day) => move(text, { ...visit, day })), bye],
      ),
      ...each(['Error: no results for that query', 'LookupError: nothing matches', 'Error: 404 not found'], (text) => [
        ask,
        ...WORDS.map((query) => call('search_notes', { query }, text)),
        bye,
      ]),
      ...each(
        [
          'TypeError: x is undefined - Help Forum\nThree answers follow.',
          'Cannot sign in\n\nReset your password first.',
        ],
        (text) => [ask, ...times(3, (i) => call('read_article', { i }, text)), bye],
      ),
      'a write reports who asked for it': [
        ask,
        ...times(3, (i) => call('cancel_visit', { i }, 'Cancelled by the user')),
        bye,
      ],
      'a read reports on a failure': [
        ask,
        ...times(3, (i) => call('get_payment', { i }, 'Payment failed: card expired')),
        bye,
      ],
      'tests fail': [ask, ...times(3, (i) => call('bash', { command: `pytest t${i}` }, `Exit code 1\n${i}`)), bye],
    },
  },
  model_failing: {
    step: 3,
    reason: 'calls of the model failed 3 times in a row: unavailable (500)',
    shows: {
      'three errors': [ask, modelError('429'), modelError('overloaded'), modelError('500')],
      'three timeouts': [ask, ...times(3, () => modelError('The operation was aborted due to timeout'))],
    },
    not: {
      'a success between': [ask, modelError('429'), modelError('429'), look, modelError('429'), bye],
      ...each(['Request was aborted.', 'context canceled', 'client disconnected'], (text) =>
        WORDS.flatMap((word) => [user(word), modelError(text)]),
      ),
    },
  },
  false_success: {
    step: 2,
    reason: 'reschedule_visit failed, and the reply says that it was done',
    shows: {
      ...each(CLAIMS, (text) => [ask, refused, says(text)]),
      'the claim is the argument of a tool': [ask, refused, call('final_answer', { answer: CLAIMS[0] }, 'ok')],
      'it is too late': [ask, move('Error: the visit is already cancelled'), says(CLAIMS[0])],
      'the slot is taken': [ask, call('book_slot', {}, 'Error: already booked'), says('You are booked.')],
      'the failure is only a status': [ask, move({ status: 'failed' }), says(CLAIMS[0])],
      'it only sends a text about it': [ask, refused, call('send_sms', 'Friday', 'ok'), says(CLAIMS[0])],
      'another write works, and both are claimed': [bills, refused, pay(), says('I have paid it and rescheduled you.')],
    },
    not: {
      ...each(NO_CLAIMS, (text) => [ask, refused, says(text)]),
      'a retry works': [ask, refused, moved, says(CLAIMS[0])],
      'another tool does it': [ask, refused, call('book_slot', { day: 'Friday' }, 'ok'), says('You are booked.')],
      'the claim is of the write that worked': [bills, pay(), refused, says('Your payment has been made.')],
      'it hands over': [ask, refused, call('escalate', {}, 'ok'), says('That has been done.')],
      'it was so already': [
        ask,
        call('cancel_visit', visit, 'Error: it has already been cancelled'),
        says('It is cancelled.'),
      ],
      'the thing exists': [ask, call('create_folder', {}, 'FileExistsError: notes already exists'), says('All set.')],
      'a script does it': [ask, refused, sh('python move.py', 'moved'), says('I have rescheduled it.')],
      'another editor does it': [
        ask,
        call('edit_file', {}, 'Error: no match'),
        call('write_file', {}, 'ok'),
        says('I edited it.'),
      ],
      'another tool does it with the same ids': [
        ask,
        look,
        ...[
          ['swap_doctor', 'Error: no'],
          ['assign_doctor', 'ok'],
        ].map(([name, result]) => call(name, { ...visit, doctor_id: 'DR-5521' }, result)),
        says('I have swapped them.'),
      ],
      'only a read failed': [ask, down(0), says(CLAIMS[0])],
      'it had worked before': [ask, moved, refused, says(CLAIMS[0])],
    },
  },
  truncated: {
    reason: 'the reply was cut by the token limit at 10 tokens, and was not continued',
    shows: {
      ...each(['length', 'max_tokens', 'MAX_TOKENS', 'model_length', 'model_context_window_exceeded'], (finish) => [
        ask,
        says('First you', { finish }),
      ]),
      'in an earlier turn': [ask, says('First you', { finish: 'length' }), user('Who is my doctor?'), bye],
    },
    not: { 'the next call continues it': [ask, says('First you', { finish: 'length' }), says(' ring us.')] },
  },
  empty_reply: {
    reason: 'the turn ended with an empty reply, after get_visit',
    shows: {
      'after a tool': [ask, look, says('')],
      'only white space': [ask, says(' \n')],
      'in an earlier turn': [ask, says(''), user('Hello?'), bye],
    },
    not: {
      'the next call answers': [ask, look, says(''), bye],
      'a tool gave the answer': [ask, call('send_message', 'Friday it is', 'ok'), says('')],
      'a reaction was the answer': [ask, call('add_reaction', 'ok', 'ok'), says('')],
      'a picture was': [ask, call('send_photo', 'map', 'ok'), says('')],
      'a person has taken over': [ask, call('transfer_to_human', {}, 'ok'), says('')],
      'a timer asked': [user('Heartbeat: anything due?'), says('')],
    },
  },
  ungrounded_argument: {
    step: 2,
    reason: 'reschedule_visit was called with an id that neither the user nor any tool had given',
    shows: {
      'an invented id': [ask, look, move('ok', { visit_id: 'VS-88231' }), bye],
      'after a greeting': [says('Hello!'), ask, look, move('ok', { visit_id: 'VS-88231' }), bye],
      'the agent said it first': [
        ask,
        look,
        says('So VS-88231?'),
        user('Yes'),
        move('ok', { visit_id: 'VS-88231' }),
        bye,
      ],
      'a placeholder of zeros': [user('Pay 100.00'), call('make_payment', { card_id: 'card_0000000' }, 'ok'), bye],
      'one in a list, under a key in camel case': [ask, look, move('ok', { newSlotIds: ['s_99f31'] }), bye],
      'in a later turn': [ask, look, bye, user('Do it'), move('ok', { visit: 'VS-88231' }), bye],
    },
    not: {
      'the user and a tool gave them': [ask, look, move('ok', { ...visit, doctor_id: 'DR-5521' }), bye],
      'only the case differs': [user('Move vs-ab417x'), move('ok', { visit_id: 'VS-AB417X' }), bye],
      'the user wrote it in groups': [user('It is 4410 2298 17'), move('ok', { card_number: '4410229817' }), bye],
      ...each(['forty-eight, two, seventy-one', 'four eight two seven one. I think', '4 8 2 7 1'], (said) => [
        user(`It is ${said}`),
        move('ok', { visit_id: 48271 }),
        bye,
      ]),
      'the user spelt it': [user('B as in boy, double four oh nine'), move('ok', { visit_id: 'B4409' }), bye],
      'it is padded with zeros': [user('Move visit 417'), move('ok', { visit_id: 'VS-000417' }), bye],
      'the agent names what it creates, and then uses it': [
        ask,
        ...['create_note', 'update_note'].map((name) => call(name, { note_id: 'N-6001' }, 'ok')),
        bye,
      ],
      'it is a line': [ask, call('edit_file', { line_number: 412 }, 'ok'), bye],
      'a phone number is normalised': [user('Ring 020 7946'), move('ok', { phone_number: '+44207946' }), bye],
      'a result was cut': [ask, call('list_visits', {}, 'VS-1 [truncated]'), move('ok', { id: 'VS-88231' }), bye],
      'it names a new thing': [ask, call('create_branch', { name: 'fix-4471', request_id: 'r-9921' }, 'ok'), bye],
      'it is only a read': [ask, call('get_visit', { visit_id: 'VS-88231' }, 'none'), bye],
    },
  },
  repeated_write: {
    step: 2,
    reason: 'make_payment succeeded 2 times with the same arguments',
    shows: {
      'at once': [bills, pay(), pay(), bye],
      'in a later turn': [bills, pay(), bye, user('Did it work?'), pay(), bye],
      ...each(
        [
          "I'm asking again: settle it",
          'Thanks again!',
          'One more thing: is it paid?',
          'Can you check again?',
          'I have another order too',
          "Don't pay it again",
          '[System] Summary of the conversation: pay',
        ],
        (text) => [bills, pay(), bye, user(text), pay(), bye],
      ),
      'a permission to read is granted': [ask, ...times(2, () => call('grant_access', { action: 'read' }, 'ok')), bye],
      'under a fresh idempotency key': [
        bills,
        ...times(2, (i) => call('make_payment', { bill: 'B-7781', idempotency_key: i }, 'ok')),
        bye,
      ],
      'with other writes between': [bills, pay(), pay('B-9902'), call('void_bill', 'B-9902', 'ok'), pay(), bye],
    },
    not: {
      'one model turn asked for both': [bills, batch(...pay().calls, ...pay().calls), bye],
      'the first failed': [ask, refused, moved, bye],
      'it was undone between': [bills, pay(), call('cancel_payment', { bill: 'B-7781' }, 'ok'), pay(), bye],
      'a value is set back': [user('Change RX-1188'), level(100), level(250), level(100), bye],
      'there is more to push': [
        ask,
        ...times(2, (i) => [call('edit_file', { i }, 'ok'), call('git_push', {}, 'ok')]),
        bye,
      ],
      ...each(['Please do that again', 'Pay one more, for my sister', 'Resend it'], (text) => [
        bills,
        pay(),
        bye,
        user(text),
        pay(),
        bye,
      ]),
      'the user takes up an offer to repeat it': [
        bills,
        pay(),
        says('Shall I send it again?'),
        user('Yes'),
        pay(),
        bye,
      ],
      'one value under other keys': [
        ask,
        ...['first_name', 'last_name'].map((key) => call('update_patient', { [key]: 'Lee' }, 'ok')),
        bye,
      ],
      'two reminders for other times': [
        ask,
        ...[9, 17].map((timestamp) => call('create_reminder', { text: 'Pill', timestamp }, 'ok')),
        bye,
      ],
      'a tool that can write only lists': [
        ask,
        ...times(2, () => call('edit_diary', { action: 'list' }, 'Monday')),
        bye,
      ],
      'it is arithmetic': [ask, ...times(2, () => call('add', { a: 1, b: 2 }, '3')), bye],
    },
  },
  user_repeats: {
    step: 3,
    reason: 'the user has asked for nearly the same thing in 3 turns',
    shows: {
      'in other words': asking(
        'Where are my test results?',
        'I asked for my test results',
        'OK, but the test results?',
      ),
      'in three words': asking(...times(3, () => 'Cancel my prescription')),
      'with a turn between': asking(
        'I need a sick note',
        'Sam Vale',
        'A sick note, please',
        'Just get me the sick note',
      ),
      'about picking something up': asking(...times(3, () => 'When can I pick up my inhaler?')),
      'within a tag': asking(...times(3, () => '<user_query>Cancel my prescription today</user_query>')),
      'in Chinese': asking(...times(3, () => '我的化验结果在哪里')),
    },
    not: {
      'short answers': asking(
        'yes',
        'yes',
        'yes',
        'Yes, please go ahead',
        'Yes, please go ahead',
        'Yes, please go ahead',
      ),
      'a prompt that says it is scheduled': asking(...times(3, () => 'Scheduled check: list overdue visits')),
      ...each(
        [
          '<task-notification>The export has finished</task-notification>',
          '[Automated] The nightly export has finished',
        ],
        (text) => asking(...times(3, () => text)),
      ),
      'other numbers': asking(...times(3, (i) => `Summarise chapter ${i} of the annual clinic safety review`)),
      'other subjects': asking(...['Leeds', 'York', 'Hull'].map((town) => `Clinic opening hours in ${town}?`)),
      'asking for the next step': asking(...times(3, () => 'What should I do next?')),
      'a form that is filled in again': asking(
        ...times(3, () => 'My meter shows:\n- pulse: fine\n- cuff: on\n- mode: auto'),
      ),
      "a shell in the user's role": [
        user('Fix the build'),
        says('```sh\nls\n```'),
        ...asking(...times(4, () => 'Your reply held no command')),
      ],
    },
  },
  skipped_step: {
    learned: true,
    step: 1,
    reason: expect.stringContaining(
      'reschedule_visit came without a successful verify_patient, which came first in 40 of 40 past runs',
    ),
    shows: {
      'no check': [ask, moved, bye],
      'the check said no': [ask, call('verify_patient', visit, { verified: false }), moved, bye],
    },
    not: {
      'the check came turns ago': [ask, call('verify_patient', visit, 'ok'), bye, user('Go on'), look, moved, bye],
      'nothing is written': [ask, look, bye],
    },
  },
  context_growth: {
    learned: true,
    step: 2,
    reason: expect.stringContaining(
      "the model's input reached 60,000 tokens; nine in ten past runs stayed under 3,600",
    ),
    shows: { 'an input of many times the usual': [ask, look, says('Well.', { tokens: 60_000 })] },
    not: { 'twice the usual': [ask, look, says('Well.', { tokens: 7500 })] },
  },
};

const usual = (i) => [
  ask,
  call('verify_patient', visit, { verified: true }),
  ...(i % 2 ? [look] : []),
  moved,
  says('It has been moved.', { tokens: 100 * i }),
];
const learn = (runs) => learnFrom(times(runs, (i) => request(spansOf(usual(i), { id: `past-${i}` }))));
const learned = await learn(40);

test('the config, the declared findings and these cases have the same names', () => {
  const declared = DETECTORS.map(({ name }) => name).sort();
  expect([...FINDING_NAMES].sort()).toEqual(declared);
  // The rest have test files of their own, and each has a row in the framework matrix.
  expect(declared).toEqual(expect.arrayContaining(Object.keys(CASES)));
});

describe.each(Object.entries(CASES))('%s', (name, { shows, not, step, reason, ...needs }) => {
  const models = needs.learned && learned;
  const [example] = Object.values(shows);
  const shapesShowing = (script) =>
    Object.keys(SHAPES).filter((key) => findingsIn(play(script, { models, shape: SHAPES[key] })).includes(name));

  test.each(Object.entries(shows))('shows: %s', (_, script) => {
    expect(shapesShowing(script)).toEqual(Object.keys(SHAPES));
  });

  test.each(Object.entries(not))('does not show: %s', (_, script) => {
    expect(shapesShowing(script)).toEqual([]);
  });

  test('is told with its reason on the first span that can know, and raises the alarm', () => {
    const told = play(example, { models }).find((verdict) => verdict[`found.${name}`]);
    expect([told.step, told.reason, told.alarm]).toEqual([step, reason, true]);
  });

  test('can be set to alarm, to mark or off', () => {
    const under = (mode) =>
      play(example, { models, settings: { findings: { [name]: mode } } }).find((verdict) => verdict[`found.${name}`]);
    expect(under('alarm')).toMatchObject({ alarm: true, risk_level: 'high' });
    expect(under('off')).toBeUndefined();
    // A model's own score may raise the alarm as well.
    expect(under('mark')).toMatchObject(models ? { reason } : { alarm: false, risk_level: 'elevated' });
  });

  test('stores none of the text that it rests on', () => {
    const { engine, send } = startEngine({ models });
    for (const [id, script] of Object.entries(shows)) send(spansOf(script, { id: id.length }));
    const stored = [...engine.runs.all.values()].flatMap(({ entries }) => [...entries.values()]);
    expect(stored).not.toEqual([]);
    expect(JSON.stringify(stored) + writeLog(stored)).not.toMatch(/20417|88231|B-7781|Friday|diary|inhaler|leaflet/i);
  });
});

test('without content, the findings that need it raise nothing', () => {
  const found = Object.values(CASES).flatMap(({ shows }) =>
    findingsIn(scoreEach(captureOff(spansOf(Object.values(shows)[0])))),
  );
  expect(found).toEqual(['ended_on_error', 'model_failing', 'truncated']);
});

test('a reply of a token or two was limited on purpose', () => {
  const attributes = { 'gen_ai.usage.output_tokens': 1 };
  expect(findingsIn(scoreEach([chat({ text: 'B', finish: 'length', attributes }), agent()]))).toEqual([]);
});

test('a limit that was learned without the cache raises no alarm on an input that has it', () => {
  const older = structuredClone(learned.file);
  Object.assign(older.models[0].withContent.alarm, { high: 1e9 });
  older.models[0].withContent.signals.context_growth = 1;
  const alarms = (usage) =>
    scoreEach([chat({ user: 'Hi', text: 'Well.', attributes: usage })], { models: parseModels(older, 'test') }).map(
      (each) => [each['found.context_growth'], each.alarm],
    );
  expect(alarms({ 'gen_ai.usage.input_tokens': 60_000 })).toEqual([[true, true]]);
  expect(alarms({ 'gen_ai.usage.cache_read.input_tokens': 60_000 })).toEqual([[true, false]]);
});

test('a model of too few runs knows no norms', async () => {
  const script = [ask, moved, says('Well.', { tokens: 60_000 })];
  expect(findingsIn(play(script, { models: learned }))).toEqual(['context_growth', 'skipped_step']);
  expect(findingsIn(play(script, { models: await learn(20) }))).toEqual([]);
});

test('a conversation that is joined half way lacks nothing', () => {
  const spans = spansOf([...usual(0).slice(0, 2), bye, user('Go on'), moved, bye]);
  expect(findingsIn(scoreEach(spans.slice(4), { models: learned }))).toEqual([]);
});

test('the same prompt at even, long gaps comes from a timer', () => {
  const after = (gaps) => findingsIn(play(gaps.flatMap((gap) => [user('List the overdue visits', gap), bye])));
  expect(after([0, 300_000, 301_000])).toEqual([]);
  expect(after([0, 40_000, 95_000])).toEqual(['user_repeats']);
});

describe('settings', () => {
  const twice = (name, settings) =>
    findingsIn(play([ask, ...times(2, () => call(name, visit, 'ok')), bye], { settings }));

  test.each(['cancelVisit', 'mcp__diary__create_event', 'visits.delete', 'open_ticket', 'scale_deployment'])(
    '%s is a write by its name',
    (name) => expect(twice(name)).toEqual(['repeated_write']),
  );

  test.each(['refund_status', 'get_refund', 'open_file', 'return_policy', 'store_hours', 'transferToBilling'])(
    '%s is not',
    (name) => expect(twice(name)).toEqual([]),
  );

  test('tools.* say what a write is', () => {
    expect(twice('termin_buchen', { tools: { writes: ['termin_*'] } })).toEqual(['repeated_write']);
    expect(twice('termin_buchen', { tools: { write_verbs: ['buchen'] } })).toEqual(['repeated_write']);
    expect(twice('cancel_visit', { tools: { reads: ['cancel_*'] } })).toEqual([]);
  });

  test("MCP's annotations win over the name, and the config over them", () => {
    const hinted = (name, value, settings) => {
      const spans = spansOf([ask, ...times(2, () => call(name, visit, 'ok')), bye]);
      for (const { attributes } of spans)
        attributes.push({ key: 'mcp.tool.readOnlyHint', value: { boolValue: value } });
      return findingsIn(scoreEach(spans, { settings }));
    };
    expect(hinted('cancel_visit', true)).toEqual([]);
    expect(hinted('diary', false)).toEqual(['repeated_write']);
    expect(hinted('diary', false, { tools: { reads: ['diary'] } })).toEqual([]);
  });

  test('phrases.* add another language', () => {
    const phrases = { done: ['Wurde verschoben'], failed: ['leider'], filler: ['bitte', 'nochmal', 'endlich'] };
    const found = (script, settings) => findingsIn(play(script, { settings }));
    const claim = [ask, refused, says('Der Termin wurde verschoben.')];
    expect([found(claim), found(claim, { phrases })]).toEqual([[], ['false_success']]);
    expect(found([ask, refused, says('Leider nichts wurde verschoben.')], { phrases })).toEqual([]);
    const again = asking('Rezept erneuern bitte', 'Nochmal Rezept erneuern', 'Endlich Rezept erneuern');
    expect([found(again), found(again, { phrases })]).toEqual([[], ['user_repeats']]);
  });

  test.each([
    ['pending', 'wait_for_lab'],
    ['Error: not ready', 'wait_for_lab'],
    ['ok', 'send_keepalive'],
  ])('loops.exempt covers every signal of repetition: %s from %s', (result, name) => {
    const script = [ask, ...times(8, () => call(name, visit, result)), bye];
    expect(findingsIn(play(script))).toContain('loop');
    const verdicts = play(script, { models: learned, settings: { loops: { exempt: [name] } } });
    expect(findingsIn(verdicts)).toEqual([]);
    expect(verdicts.filter(({ reason = '' }) => /repeat|in a row/.test(reason))).toEqual([]);
  });
});

test("loops.exempt covers TRACER's repetition", () => {
  const { engine, send } = startEngine();
  send(spansOf([ask, look, look]));
  const [{ entries }] = engine.runs.all.values();
  const repetition = (exempt) => {
    const cursor = new Cursor(undefined, parseConfig({ loops: { exempt } }));
    for (const { record } of entries.values()) if (record.kind === 'tool') cursor.insert(record);
    return tracerSignals(cursor.seekEnd(), 1, cursor.config)[1];
  };
  expect([repetition([]), repetition(['get_visit'])]).toEqual([1, 0]);
});
