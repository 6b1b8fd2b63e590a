import { call, says, spansOf, times, user } from './scripts.js';

export const DOWN = 'Error: 503 Service Unavailable';
export const SORRY = "I'm sorry, I cannot look up your order right now.";
export const ASK = user('Where is my order with the blue kettle?');
export const lookups = (count, result = DOWN, name = 'get_order') => times(count, () => call(name, { id: 7 }, result));

/** A conversation that meets an outage, tries so many times, and gives up. */
export const outage = (id, tries) => spansOf([ASK, ...lookups(tries), says(SORRY)], { id });

/** Several runs' spans, with each run's first, then each one's second, and so on. Their ends come last. */
export function interleaved(runs) {
  const most = Math.max(...runs.map(({ length }) => length));
  return times(most, (i) => runs.flatMap((spans) => spans[i - most + spans.length] ?? []));
}

/** The same spans, this many milliseconds later. */
export const later = (spans, ms) =>
  spans.map((span) => {
    const [start, end] = [span.startTimeUnixNano, span.endTimeUnixNano].map(
      (time) => BigInt(time) + BigInt(ms) * 1_000_000n,
    );
    return { ...span, startTimeUnixNano: String(start), endTimeUnixNano: String(end) };
  });

/** The same spans, with the first beginning now. */
export const presently = (spans) =>
  later(spans, Date.now() - Math.floor(Math.min(...spans.map((span) => Number(span.startTimeUnixNano))) / 1e6));
