import { flatText } from '../content/values.js';
import type { Fact, Source } from '../fact.js';
import { errorIn } from '../failures/error-text.js';
import { causeIn } from '../failures/outcome.js';
import type { ToolStatus } from '../hashing/digester.js';
import { doneAlready } from '../language/verbs.js';
import type { ToolReading } from '../reading.js';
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

/** What a tool span returned, or else its error. */
export const result: Fact<Answer> = {
  tag: 14,
  content: true,
  tool(source, call, status) {
    const answer = status && answerOf(source, call, status);
    if (!answer) return undefined;
    const given = call.result ?? status.error ?? null;
    const outcomes = source.digester.conditions.ofResult(source.record.actions[0], given, () => call.args);
    return outcomes ? { ...answer, outcomes } : answer;
  },
};
