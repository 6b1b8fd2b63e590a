import type { Fact } from '../fact.js';
import { errorOf, exceptionTypeOf } from '../failures/failure.js';

const AT_LIMIT =
  /(?:^|[._-])(?:length|max[_-]?(?:output|completion|new)?[_-]?tokens?|token[_-]limit|context[_-]?(?:window|length)\w{0,12})$/i;
/** OpenAI's Agents SDK and its client turn such a reply into an error. */
const RAISED_AT_LIMIT = /incomplete.{0,100}max_output_tokens|LengthFinishReason|length limit was reached/;
const NO_REASON = /^(?:unknown|none|null|undefined|\w{0,20}unspecified)$/i;

/** Whether the model stopped at a limit on tokens: its reply's, or its context window's. Nothing, without a finish reason. */
export const cutOff: Fact<boolean> = {
  tag: 32,
  content: false,
  model({ record, span }, { finish }) {
    if (record.failed)
      return RAISED_AT_LIMIT.test(`${exceptionTypeOf(span)} ${errorOf(span)?.slice(0, 1000)}`) || undefined;
    return finish && !NO_REASON.test(finish) ? AT_LIMIT.test(finish) : undefined;
  },
};
