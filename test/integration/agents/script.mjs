// What the scripted model says, the tools it can call, and a record of what really happened.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

export const INSTRUCTIONS = 'You help the members of a library.';
export const PROMPT = 'Please reserve Dune for me.';
export const USAGE = { input: 40, output: 10 };

// One entry per model reply: a list of [tool, arguments] requests, or plain text.
const book = { title: 'dune' };
const healthy = [
  [['look_up_book', book]],
  [
    ['check_shelf', book],
    ['check_fines', { member: 'ada' }],
  ],
  [['reserve', book]],
  [['reserve', book]],
  'Dune is reserved.',
];
const SCRIPTS = {
  healthy,
  stream: healthy,
  stuck: [...Array(5).fill([['search_catalogue', { query: 'dune' }]]), 'I could not find it.'],
  handoff: [[['look_up_book', book]], [['transfer_to_reservations', {}]], [['reserve', book]], 'Dune is reserved.'],
};

export function createScript(scenario) {
  const replies = [...SCRIPTS[scenario]];
  const truth = { tools: [], failed: [], replies: 0 };
  let callCount = 0;
  let deskBusy = scenario !== 'handoff';

  /** The model's next reply, as `{ text }` or `{ calls }`. */
  async function next() {
    await sleep(5);
    const reply = replies.shift();
    if (reply === undefined) throw new Error('the model was called after its script ended');
    if (typeof reply === 'string') return { text: reply };
    return { calls: reply.map(([name, args]) => ({ id: `call_${++callCount}`, name, args: JSON.stringify(args) })) };
  }

  function tool(name, parameter, work, milliseconds = 5) {
    async function execute(args) {
      const index = truth.tools.push(name) - 1;
      await sleep(milliseconds);
      try {
        return work(args);
      } catch (error) {
        truth.failed.push(index);
        throw error;
      }
    }
    return { name, description: name.replaceAll('_', ' '), schema: z.object({ [parameter]: z.string() }), execute };
  }

  const tools = [
    tool('look_up_book', 'title', ({ title }) => ({ title, author: 'Frank Herbert' })),
    // Slower than check_fines, so the parallel pair ends in the opposite order to the one requested.
    tool('check_shelf', 'title', () => ({ copies: 2 }), 40),
    tool('check_fines', 'member', () => ({ owed: 0 })),
    tool('search_catalogue', 'query', () => 'no matches'),
    tool('reserve', 'title', () => {
      if (!deskBusy) return 'reserved';
      deskBusy = false;
      throw new Error('the reservation desk is busy');
    }),
  ];
  return { next, tools, truth };
}
