import type { Fact } from '../fact.js';
import { causeIn } from '../outcome.js';
import type { Answer } from '../record.js';
import { RANK } from '../symbols.js';
import { flatText } from '../values.js';
import { doneAlready } from '../verbs.js';

/** What a tool span returned, or else its error. */
export const result: Fact<Answer> = {
  tag: 14,
  content: true,
  tool({ digester, record }, call, status) {
    if (!status) return undefined;
    const command = record.actions[0]!.rank === RANK.command;
    const answer = digester.ofResult(call.result, command);
    if (!answer) return status.error ? digester.ofError(status.error, command) : undefined;
    if (!status.failed || command) return answer;
    const [error, text] = [status.error ?? '', flatText(call.result)];
    const stated = causeIn(error);
    const already = doneAlready(`${error} ${text}`);
    return {
      ...answer,
      cause: (stated === 'redacted' ? undefined : stated) ?? causeIn(text) ?? answer.cause,
      ...(already && { already }),
    };
  },
};
