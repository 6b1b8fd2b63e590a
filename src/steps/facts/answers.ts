// What came back to the agent: a tool's result, or its user's turn.

import { latestCalls } from '../content/history.js';
import { flatMap, flatText } from '../content/values.js';
import type { FactTable, Source } from '../fact.js';
import { errorIn } from '../failures/error-text.js';
import { causeIn } from '../failures/outcome.js';
import { harmOfTurn } from '../harm/read.js';
import type { ToolStatus } from '../hashing/digester.js';
import { boundedId } from '../hashing/fingerprint.js';
import { spelledIds } from '../hashing/spelled-ids.js';
import { closes, inquires, intentOf } from '../language/phrases.js';
import { doneAlready } from '../language/verbs.js';
import type { ToolReading } from '../reading.js';
import { type Call, MAX_CALLS } from '../reading.js';
import type { Answer } from '../record.js';
import { RANK } from '../symbols/symbols.js';

function answerOf({ digester, record }: Source, call: ToolReading, status: ToolStatus): Answer | undefined {
  const command = record.actions[0]!.rank === RANK.command;
  const answer = digester.ofResult(call.result, command);
  if (!answer) return status.error ? digester.ofError(status.error, command) : undefined;
  if (!status.failed || command) return answer;
  const [error, text] = [status.error ?? '', flatText(call.result)];
  const stated = causeIn(error);
  const already = doneAlready(`${error} ${text}`);
  return {
    ...answer,
    error: answer.error ?? errorIn(text),
    cause: (stated === 'redacted' ? undefined : stated) ?? causeIn(text) ?? answer.cause,
    ...(already && { already }),
  };
}

/** A longer turn is a document or a command's output, in which nobody dictates. */
const LONGEST_DICTATION = 1000;

export const ANSWERS = {
  result: {
    tag: 14,
    content: true,
    tool(source, call, status) {
      const answer = status && answerOf(source, call, status);
      if (!answer) return undefined;
      const given = call.result ?? status.error ?? null;
      const outcomes = source.digester.conditions.ofResult(source.record.actions[0], given, () => call.args);
      return outcomes ? { ...answer, outcomes } : answer;
    },
  },
  prompt: {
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
      const harm = harmOfTurn(digester, said.join('\n'), answer.harm);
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
  },
  results: {
    tag: 15,
    content: true,
    model({ digester, span }, { input = [] }) {
      const given = flatMap(input, (message) => message.results).filter(({ content }) => content !== undefined);
      if (given.length === 0) return undefined;
      let calls: Call[] | undefined;
      return given.slice(-MAX_CALLS).map(({ id, content }, i): Answer => {
        const answer = {
          ...(digester.ofResult(content) ?? digester.ofAnswer(undefined, false)),
          callId: id && boundedId(id),
        };
        const outcomes = digester.conditions.ofResult(undefined, content!, () => {
          calls ??= latestCalls(span);
          const own = calls.filter((call) => call.id === id);
          return (own.length === 1 ? own[0] : calls.length === given.length ? calls[i] : undefined)?.args;
        });
        return outcomes ? { ...answer, outcomes } : answer;
      });
    },
  },
} satisfies FactTable;
