import type { Kind } from '../../archive/state.js';
import {
  findFall,
  findRise,
  type Position,
  placeOf,
  type Rate,
  type RateChange,
} from '../../insights/problems/rate-change.js';

/** A rise that is over by the first scan of it is still news for this long. */
const FRESH_MS = 300_000;

/** A rise that is going on: when it was seen, the run that it began with, and its shares and counts at that time. */
export interface Rise extends Omit<RateChange, 'place'> {
  at: number;
  since: Position;
}

/** A problem's rise, if it has one now. Another must begin `after` this run. */
export interface RateState {
  after: Position;
  rise?: Rise | undefined;
}

/** By the problem's key. */
export const RISES: Kind<RateState> = { name: 'rise' };

function begun({ judged }: Rate, { place, ...counts }: RateChange, at: number): RateState {
  return { after: judged[place + counts.runs - 1]!, rise: { ...counts, at, since: judged[place]! } };
}

/** What is known of a problem's rate after one more scan. While it is `silenced`, a rise ends and none begins. */
export function watchRate(
  known: RateState | undefined,
  rate: Rate,
  silenced: boolean,
  now: number,
): RateState | undefined {
  const { judged, places, mature } = rate;
  if (silenced) return known?.rise ? { after: judged.at(-1)! } : known;
  const after = known ? placeOf(judged, known.after) + 1 : 0;
  const rise = known?.rise ? { ...known.rise, place: placeOf(judged, known.rise.since) } : findRise(rate, after);
  if (!rise) return known;
  const fall = findFall({ places, runs: mature }, rise);
  const last = fall && judged[fall.place - 1]!;
  if (last && (known?.rise || now - last[1] > FRESH_MS)) return { after: last };
  if (!known?.rise) {
    const runs = fall ? fall.place - rise.place : rise.runs;
    const to = fall?.from ?? rise.to;
    return begun(rate, { place: rise.place, from: rise.from, to, runs, hits: Math.round(to * runs) }, now);
  }
  // A rate that stays high must not hide a further rise.
  const further = findRise(rate, after, rise.place);
  return further && further.to >= 2 * rise.to ? begun(rate, further, now) : known;
}
