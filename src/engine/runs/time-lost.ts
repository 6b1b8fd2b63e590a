import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import { handlerOf } from '../../steps/facts/origin.js';
import type { SpanRecord } from '../../steps/record.js';
import { duration, type Interval } from '../../steps/timeline/overlap.js';

/** A transcript has no times, so those of its spans are made up. */
const UNTIMED = handlerOf(TRANSCRIPT.scope);

/** Whether the agent has nothing to do after this call until a person answers. */
const handsBack = ({ kind, actions, failed, paused }: SpanRecord): boolean =>
  Boolean(paused) || (kind === 'model' && !failed && actions.at(-1)?.kind === 'reply');

/** When the agent was at work. A wait within a turn, as before a retry, is part of that. */
function workOf(calls: readonly SpanRecord[]): Interval[] {
  const work: { start: number; end: number }[] = [];
  let previous: SpanRecord | undefined;
  let asked: number | undefined;
  for (const call of calls.toSorted((a, b) => a.start - b.start)) {
    const { start, end, trace, prompt } = call;
    const last = work.at(-1);
    const sameTurn = previous?.trace === trace && !handsBack(previous) && (!prompt || prompt.hash === asked);
    if (last && (sameTurn || start <= last.end)) last.end = Math.max(last.end, end);
    else work.push({ start, end });
    [previous, asked] = [call, prompt?.hash ?? asked];
  }
  return work;
}

/** Given a run's calls, gives the seconds that its agent worked from a time on. Nothing, where spans do not show that. */
export function timeLostIn(calls: readonly SpanRecord[]): (from: number) => number | undefined {
  const work = workOf(calls.filter((call) => call.handler !== UNTIMED));
  return (from) => {
    const micros = work.reduce((sum, each) => sum + Math.max(0, Math.min(duration(each), each.end - from)), 0);
    return Math.round(micros / 1000) / 1000 || undefined;
  };
}
