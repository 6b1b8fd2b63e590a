/** When something began and ended, in microseconds. */
export interface Interval {
  readonly start: number;
  readonly end: number;
}

/** An SDK's clock can put a child's end this many microseconds after its parent's, or after the next span's start. */
export const CLOCK_SLACK = 2000;

export const duration = ({ start, end }: Interval): number => end - start;

/** The time that two spans share. It is negative if there is a gap between them. */
export const overlap = (a: Interval, b: Interval): number => Math.min(a.end, b.end) - Math.max(a.start, b.start);

/** The part of the longer span that the other shares. */
export const sharedPart = (a: Interval, b: Interval): number => overlap(a, b) / Math.max(duration(a), duration(b), 1);

export const contains = (outer: Interval, inner: Interval, slack = 0): boolean =>
  outer.start - slack <= inner.start && inner.end <= outer.end + slack;

/** Two spans disagree only on what both of them know. */
export const differ = <Value>(a: Value | undefined, b: Value | undefined): boolean =>
  a !== undefined && b !== undefined && a !== b;

export const agree = <Value>(a: Value | undefined, b: Value | undefined): boolean => a !== undefined && a === b;
