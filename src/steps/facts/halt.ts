import type { Fact } from '../fact.js';
import { errorOf, errorTextOf, isPause } from '../failure.js';
import { wasStopped } from '../outcome.js';
import { isCall } from '../record.js';

const STEP_LIMIT =
  /max(?:imum)?.?(?:number of )?(?:turns|steps|iter|llm.?calls)|(?:recursion|usage|request|step|turn|iteration|calls?).?limit|GraphRecursion/i;

/** Why a span above the steps ended early: at its framework's limit on steps, to wait for a person, because its caller stopped it, or on another error. */
export type Halt = 'limit' | 'paused' | 'stopped' | 'error';

export const halt: Fact<Halt> = {
  tag: 55,
  content: false,
  span({ record, span }) {
    if (isCall(record)) return undefined;
    if (errorOf(span) === undefined) return span.failed && isPause(span) ? 'paused' : undefined;
    const text = errorTextOf(span);
    return STEP_LIMIT.test(text) ? 'limit' : wasStopped(text) ? 'stopped' : 'error';
  },
};
