import type { Fact } from '../fact.js';
import { harmOfTurn } from '../harm/read.js';
import { spelledIds } from '../hashing/spelled-ids.js';
import { closes, inquires, intentOf } from '../language/phrases.js';
import type { Prompt } from '../record.js';

/** A longer turn is a document or a command's output, in which nobody dictates. */
const LONGEST_DICTATION = 1000;

/** The user's turn that a model call answers, or the output of its last command. */
export const prompt: Fact<Prompt> = {
  tag: 10,
  content: true,
  model(source, { input }) {
    const { digester, config } = source;
    const { conditions } = digester;
    // A picture without words takes back an earlier "yes".
    const text = input?.findLast(
      ({ role, text, media }) => role === 'user' && (text || (media && conditions.readsTurns)),
    )?.text;
    if (text === undefined) return undefined;
    const { words, numbers, scheduled, continues, again } = intentOf(text, config.phrases);
    const [gist, figures] = [words && digester.sketchOf(words), numbers ? digester.hash(numbers) : undefined];
    const answer = digester.ofAnswer(text, true);
    const spelled = answer.ids !== undefined && text.length <= LONGEST_DICTATION && spelledIds(text);
    if (spelled) answer.ids = digester.idsIn(`${text} ${spelled}`);
    if (answer.words && closes(text)) answer.words = '';
    const said = input!.filter(({ role }) => role === 'user').map((message) => message.text);
    const harm = harmOfTurn(source, said.join('\n'), answer.harm);
    if (harm) answer.harm = harm;
    const outcomes = conditions.ofTurn(text);
    // A spread with further fields would give every prompt a hidden class of its own, at 700 bytes each.
    return Object.assign(
      answer,
      { gist, figures, scheduled, continues },
      again && { again },
      inquires(text) && { inquires: true as const },
      outcomes && { outcomes },
    );
  },
};
