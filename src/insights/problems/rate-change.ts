// Where the share of runs with a problem has changed: the generalised likelihood ratio for one change in a Bernoulli rate.

/** Among runs in their order, the places of those that have the problem, from 0 and ascending. */
export interface Hits {
  places: readonly number[];
  runs: number;
}

/** Where a run stands among others, in a form that outlasts it: its start, its arrival and a hash of its key. */
export type Position = [start: number, at: number, hash: number];

export interface Rate extends Hits {
  judged: readonly Position[];
  /** How many of the runs are old enough to have shown it. A conversation may do so only after some turns. */
  mature: number;
}

/** How many of some ordered runs come before a position. */
export function placeOf(runs: readonly Position[], [start, at, hash]: Position): number {
  let low = 0;
  for (let high = runs.length; low < high; ) {
    const middle = (low + high) >> 1;
    const run = runs[middle]!;
    if ((run[0] - start || run[1] - at || run[2] - hash) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The rate before the run at `place`, and from there on: `hits` of `runs`. */
export interface RateChange {
  place: number;
  from: number;
  to: number;
  hits: number;
  runs: number;
}

/** The logarithm of the ratio that is needed. It is high because every place is tried, at every look. `npm run bench:rises` measures what it lets through. */
const EVIDENCE = 15;
/** Fewer runs than this are no past. */
const MIN_PAST = 50;
/** One user's retries are not independent, and must not make a rise. */
export const MIN_HITS = 10;
const MIN_CALM = 20;

const term = (count: number, of: number): number => (count > 0 ? count * Math.log(count / of) : 0);
const logLikelihood = (hits: number, runs: number): number => term(hits, runs) + term(runs - hits, runs);

/** The best-supported change that `counts`, among the runs from `start` on. It lies just before a hit, or with `offset` 1 just after. */
function strongest(
  all: Hits,
  start: number,
  offset: 0 | 1,
  counts: (change: RateChange) => boolean,
): RateChange | undefined {
  const places = all.places.filter((place) => place >= start && place < all.runs);
  const steady = logLikelihood(places.length, all.runs - start);
  let [best, most]: [RateChange | undefined, number] = [undefined, EVIDENCE];
  for (const [i, hit] of places.entries()) {
    const [place, before] = [hit + offset, i + offset];
    const [hits, runs] = [places.length - before, all.runs - place];
    const change = { place, from: before / (place - start), to: hits / runs, hits, runs };
    if (!counts(change)) continue;
    const evidence = logLikelihood(before, place - start) + logLikelihood(hits, runs) - steady;
    if (evidence > most) [best, most] = [change, evidence];
  }
  return best;
}

/** Real rates wander with the time of day, so a rate must double or, if it is high already, go half of the way to all runs. */
const isWellBeyond = (to: number, from: number): boolean => to >= Math.min(2 * from, (1 + from) / 2);

/** A rise that began at the place `after` or later. Its past goes back to `start`. */
export const findRise = (all: Hits, after = 0, start = 0): RateChange | undefined =>
  strongest(
    all,
    start,
    0,
    ({ place, from, to, hits }) =>
      place >= Math.max(after, start + MIN_PAST) && hits >= MIN_HITS && isWellBeyond(to, from),
  );

/** Where a rate that rose at a place went back to about what it was. */
export const findFall = (all: Hits, rise: Pick<RateChange, 'place' | 'from'>): RateChange | undefined =>
  strongest(
    all,
    rise.place,
    1,
    ({ from, to, runs }) => runs >= MIN_CALM && to < from && to <= rise.from + (from - rise.from) / 4,
  );
