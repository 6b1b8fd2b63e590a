import { z } from 'zod';
import { problemKey } from '../../archive/registry-triage.js';
import { isMuted } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import type { Problem } from '../../insights/problem-schema.js';
import { findFall, findRise, type RateChange } from '../../insights/rate-change.js';
import { placeOf, positionOf, type Rate, ratesIn } from '../../insights/rates.js';
import type { IndexedRun } from '../../insights/run-index.js';
import type { Work } from '../../otlp/work.js';

/** A rise that is over by the first look at it is still news for this long. */
const FRESH_MS = 300_000;

const position = z.tuple([z.number(), z.number(), z.string()]);

/** A rise that is going on: when it was seen, the run that it began with, and its shares and counts at that time. */
const riseSchema = z.object({
  at: z.number(),
  since: position,
  from: z.number(),
  to: z.number(),
  hits: z.int(),
  runs: z.int(),
});
export type Rise = z.infer<typeof riseSchema>;

/** For each problem's key: its rise, if it has one now. Another must begin `after` this run. */
export const risesSchema = z.record(z.string(), z.object({ after: position, rise: riseSchema.optional() }));
export type Rises = z.infer<typeof risesSchema>;
type Watched = Rises[string];

function begun({ judged }: Rate, { place, ...counts }: RateChange, at: number): Watched {
  return {
    after: positionOf(judged[place + counts.runs - 1]!),
    rise: { ...counts, at, since: positionOf(judged[place]!) },
  };
}

/** What is known of a problem's rate after one more look. While it is `silenced`, a rise ends and none begins. */
export function watchRate(known: Watched | undefined, rate: Rate, silenced: boolean, now: number): Watched | undefined {
  const { judged, places, mature } = rate;
  if (silenced) return known?.rise ? { after: positionOf(judged.at(-1)!) } : known;
  const after = known ? placeOf(judged, known.after) + 1 : 0;
  const rise = known?.rise ? { ...known.rise, place: placeOf(judged, known.rise.since) } : findRise(rate, after);
  if (!rise) return known;
  const fall = findFall({ places, runs: mature }, rise);
  const last = fall && judged[fall.place - 1]!;
  if (last && (known?.rise || now - last.at > FRESH_MS)) return { after: positionOf(last) };
  if (!known?.rise) {
    const runs = fall ? fall.place - rise.place : rise.runs;
    const to = fall?.from ?? rise.to;
    return begun(rate, { place: rise.place, from: rise.from, to, runs, hits: Math.round(to * runs) }, now);
  }
  // A rate that stays high must not hide a further rise.
  const further = findRise(rate, after, rise.place);
  return further && further.to >= 2 * rise.to ? begun(rate, further, now) : known;
}

/** The same for every problem that has a rate. The others are forgotten. */
export function* watchingRates(
  known: Rises,
  problems: readonly Problem[],
  runs: readonly IndexedRun[],
  config: Config,
  now: number,
): Work<Rises> {
  const rates = yield* ratesIn(runs);
  const next: Rises = {};
  for (const problem of problems) {
    const key = problemKey(problem);
    const rate = rates.get(key);
    if (!rate) continue;
    const { status, resolvedAt = '' } = problem;
    const silenced =
      status === 'muted' ||
      status === 'resolved' ||
      Date.parse(resolvedAt) > (known[key]?.rise?.at ?? now) ||
      isMuted(config, problem, now) ||
      now - rate.judged[rate.places.at(-1)!]!.at > 1000 * config.notify.quiet_seconds;
    const watched = watchRate(known[key], rate, silenced, now);
    if (watched) next[key] = watched;
    yield;
  }
  return next;
}
