import { latestCalls } from '../content/history.js';
import { flatMap } from '../content/values.js';
import type { Fact } from '../fact.js';
import { boundedId } from '../hashing/fingerprint.js';
import { type Call, MAX_CALLS } from '../reading.js';
import type { Answer } from '../record.js';

/** The tool results that a model call was given. */
export const results: Fact<Answer[]> = {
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
};
