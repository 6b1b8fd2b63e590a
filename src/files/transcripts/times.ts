// When the spans of a transcript began and ended.
import type { JsonObject } from '../../otlp/json-document.js';
import { isDated } from '../../otlp/transcript-keys.js';
import type { Interval } from '../../steps/timeline/overlap.js';
import { microseconds } from '../exports/exported.js';

/** The least that a step lasts, in microseconds. Calls that begin within one millisecond count as parallel. */
export const TICK = 1000;
/** When a run without times begins. The nth transcript begins at n times this. */
export const UNDATED = 60e6;

/** The time that a message or a transcript states, if it is one that a clock could have shown. */
export function statedTime(source: JsonObject): number | undefined {
  const given =
    source.timestamp ?? source.created_at ?? source.createdAt ?? source.created ?? source.start_time ?? source.time;
  try {
    const time = given ? microseconds(given) : 0;
    return isDated(time) ? time : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Steps keep their order, and such times as are stated. A transcript with none gets a minute of its own in 1970, which
 * no clock shows and nothing prints. Durations are `real` only if every step states its end.
 */
export function timesOf(
  steps: readonly Record<keyof Interval, number | undefined>[],
  stated: number | undefined,
  ordinal: number,
): { whole: Interval; times: Interval[]; real: boolean } {
  const first = steps.find(({ start, end }) => start ?? end);
  const origin = first?.start ?? first?.end ?? stated ?? UNDATED * (ordinal + 1);
  let now = origin;
  const times = steps.map((step) => {
    const start = Math.max(now, step.start ?? step.end ?? 0);
    now = Math.max(start + TICK, step.end ?? 0);
    return { start, end: now };
  });
  return { whole: { start: origin, end: now + TICK }, times, real: steps.every(({ end }) => end) };
}
