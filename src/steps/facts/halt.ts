import type { Fact } from '../fact.js';
import { errorOf, errorTextOf, isPause } from '../failures/failure.js';
import { wasStopped } from '../failures/outcome.js';
import { isCall } from '../record.js';

const STEP_LIMIT =
  /max(?:imum)?.?(?:number of )?(?:turns|steps|iter|llm.?calls)|(?:recursion|usage|request|step|turn|iteration|calls?).?limit|GraphRecursion/i;

/** These frameworks raise an error at their limit on steps. If one of their agents stops on a tool's result without, it was set to. */
const RAISES_AT_LIMIT = /openai_agents|^pydantic-ai$|^gcp\.vertex\.agent$/;

/**
 * How a span above the steps ended: at its framework's limit on steps, to wait for a person, because its caller stopped
 * it, on another error, or as it was meant to. Nothing, where it does not show.
 */
export type Halt = 'limit' | 'paused' | 'stopped' | 'error' | 'returned';

export const halt: Fact<Halt> = {
  tag: 55,
  content: false,
  span({ record, span }) {
    if (isCall(record)) return undefined;
    if (isPause(span)) return 'paused';
    if (errorOf(span) === undefined)
      return record.kind === 'agent' && RAISES_AT_LIMIT.test(span.scope) ? 'returned' : undefined;
    const text = errorTextOf(span);
    return STEP_LIMIT.test(text) ? 'limit' : wasStopped(text) ? 'stopped' : 'error';
  },
};
