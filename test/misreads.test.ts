// Transcripts that could be taken for something that they are not.
import { describe, expect, test } from 'vitest';
import { spansFromMessages } from '../src/files/transcripts/transcript.js';
import { folderOf, runsIn } from './support/files.js';
import { cli } from './support/processes.js';
import { lines } from './support/spans.js';

const user = { role: 'user', content: 'Where is order 7?' };
const reply = { role: 'assistant', content: 'It is on its way.' };
const read = (...transcripts) => runsIn({ 'a.jsonl': lines(transcripts) });
const steps = async (messages) => (await read({ messages })).runs[0].spelt;

describe('a call', () => {
  const call = { function: 'get_order', args: { id: 7 }, id: 'c1' };

  test.each([
    ['AgentDojo', call, { content: [{ type: 'text', content: 'Error: no' }], tool_call: call, error: null }],
    [
      'Inspect',
      { id: 'c1', function: 'get_order', arguments: { id: 7 } },
      { content: 'Error: no', function: 'get_order' },
    ],
    ['ATIF', { tool_call_id: 'c1', function_name: 'get_order', arguments: { id: 7 } }, { content: 'Error: no' }],
    [
      'AutoGen',
      { id: 'c1', function: { name: 'get_order', arguments: { id: 7 } } },
      { tool_responses: [{ role: 'tool', tool_call_id: 'c1', content: 'Error: no' }] },
    ],
  ])("in %s's form is read from a file and by the check", async (_, asked, result) => {
    const messages = [
      user,
      { role: 'assistant', content: null, tool_calls: [asked] },
      { role: 'tool', ...result },
      reply,
    ];
    expect(await steps(messages)).toBe('get_order! text');
    const { attributes } = spansFromMessages(messages)[1];
    expect(['name', 'call.arguments', 'call.result'].map((key) => attributes.get(`gen_ai.tool.${key}`))).toEqual([
      'get_order',
      { id: 7 },
      'Error: no',
    ]);
  });

  test.each([
    [{ role: 'assistant', tool_calls: [{ fn: 'pay' }] }, 'a tool call has no name'],
    [{ role: 'assistant', tool_calls: [{ name: 'pay', function: 'look' }] }, 'a tool call has more than one name'],
    [{ role: 'assistant', content: [{ type: 'novel', data: 'x' }] }, 'a part of the kind "novel" is not read'],
    [{ ...reply, toolInvocations: [call] }, 'the field "tool_invocations" is not read'],
    [{ ...reply, plan: [call] }, 'the field "plan" is not read'],
    [{ role: 'assistant', content: '', moves: [{ go: 'pay' }] }, 'the field "moves" is not read'],
  ])('that could be in %j refuses the file at its line, as it does the check', async (message, cause) => {
    await expect(read(user, message, reply)).rejects.toThrow(`a.jsonl:2: message 2: ${cause}`);
    expect(() => spansFromMessages([user, message, reply])).toThrow('message 2: ');
  });

  test('of which only the result is left is a step, with a warning', async () => {
    const { runs, warnings } = await read({ messages: [{ role: 'tool', name: 'pay', content: 'Error: no' }, reply] });
    expect([runs[0].spelt, warnings]).toEqual(['pay! text', ['a.jsonl:1: a tool result answers no call']]);
  });

  test('that an unknown field only repeats is read, and the field is named', async () => {
    const messages = [
      user,
      { role: 'assistant', tool_calls: [call], raw: { tool_calls: [call] } },
      { role: 'tool', content: 'ok' },
      { ...reply, timing: { ms: 3 } },
    ];
    const { runs, warnings } = await read({ messages });
    expect(runs[0].spelt).toBe('get_order text');
    expect(warnings).toEqual(['a.jsonl:1: the field "raw" is not read', 'a.jsonl:1: the field "timing" is not read']);
  });
});

describe('a group chat', () => {
  const said = (name, content, role = 'user') => ({ role, name, content });
  const task = said('Ann', 'Write the report.');

  test("has a step for each agent's message, and names the agent that is stuck", async () => {
    const round = [
      said('Writer', 'Please send me the figures for the report.'),
      said('Analyst', 'Please send me the draft of the report first.'),
    ];
    const [run] = (await read({ messages: [task, ...round, ...round, ...round] })).runs;
    expect([run.steps, run.found, run.findings[0].agentAtFault]).toEqual([6, ['loop'], 'Analyst']);
  });

  test("shares one conversation, in which a person's words stay the user's", async () => {
    const calling = { ...said('Clerk', null, 'assistant'), tool_calls: [{ id: '1', name: 'send_report' }] };
    const messages = [
      task,
      said('Clerk', 'Shall I send it?'),
      said('user_proxy', 'Yes.'),
      calling,
      { role: 'tool', content: 'Error: no address' },
      said('Writer', 'The report has been sent.'),
    ];
    expect((await read({ messages })).runs).toMatchObject([
      { spelt: 'text send_report! text', found: ['false_success'] },
    ]);
  });

  test('is not assumed where people with names talk to an assistant, and a warning says so', async () => {
    const { runs, warnings } = await read({ messages: [task, said('Bo', 'And a summary.'), reply] });
    expect([runs[0].spelt, warnings]).toEqual(['text', [expect.stringContaining('are read as people')]]);
  });
});

describe('times', () => {
  const failing = [user, { role: 'assistant', error: 'Error: 503' }];
  const problems = (transcripts, ...flags) =>
    cli(['problems', folderOf({ 'a.jsonl': lines(transcripts) }), ...flags]).stdout;

  test('that a transcript lacks are not shown, and neither is a trend', () => {
    const transcripts = Array.from({ length: 40 }, (_, i) => ({ messages: i < 30 ? [user, reply] : failing }));
    const [problem] = JSON.parse(problems(transcripts, '--json')).problems;
    expect([problem.runs, problem.firstSeen, problem.lastSeen, problem.errorSince, problem.trend]).toEqual([
      10,
      null,
      null,
      undefined,
      undefined,
    ]);
    expect(problems(transcripts)).not.toMatch(/seen|since|rising|19\d\d|20\d\d-/);
  });

  test.each([
    [
      'on its messages',
      { messages: failing.map((each, i) => ({ ...each, timestamp: `2026-03-02T10:00:0${5 * i}Z` })) },
      5e6,
    ],
    ['in seconds', { messages: failing.map((each, i) => ({ ...each, created_at: 1772445600 + 5 * i })) }, 5e6],
    ['on itself', { timestamp: '2026-03-02 10:00:00', messages: failing }, 1000],
  ])('that it has %s are kept', async (_, transcript, micros) => {
    const [{ start, end }] = (await read(transcript)).runs;
    expect([start, end - start]).toEqual([1000 * Date.UTC(2026, 2, 2, 10), micros + 1000]);
  });
});

test('no-break spaces hide neither an outage nor a claim', async () => {
  const [error, claim] = ['Error: the service is down', 'Your refund has been issued.'].map((text) =>
    text.replaceAll(' ', '\u00a0'),
  );
  const calling = { role: 'assistant', tool_calls: [{ name: 'issue_refund' }] };
  const { runs } = await read({
    messages: [user, calling, { role: 'tool', content: error }, { ...reply, content: claim }],
  });
  expect(runs[0].found).toEqual(['false_success', 'ended_on_error']);
});
