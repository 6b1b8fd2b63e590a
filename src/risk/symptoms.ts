import { z } from 'zod';
import { spoken } from './loop.js';
import { TOTAL } from './profile.js';
import type { Tally } from './tally.js';

interface Symptom {
  /** Its extent now, and the most that it has been in this run. */
  now(tally: Tally): number;
  peak?(tally: Tally): number;
  say(extent: number, tally: Tally): string;
}

const times = (count: number): string => (count === 1 ? 'once' : `${count} times`);

/** Things that an engineer can see in a trace, the most telling first. They explain alarms, and score runs without labels. */
const SYMPTOMS: Record<string, Symptom> = {
  error_streak: {
    now: ({ habits }) => (habits.errorStreak > 1 ? habits.errorStreak : 0),
    peak: ({ habits }) => (habits.longestErrorStreak > 1 ? habits.longestErrorStreak : 0),
    say: (count, { symbol }) => `${spoken(symbol)} failed ${count} times in a row`,
  },
  idle_repeats: {
    now: ({ habits }) => habits.idleRepeats,
    say: (count) => `an earlier call was repeated with the same result ${times(count)}`,
  },
  stay: {
    now: ({ habits }) => (habits.stay > 1 ? habits.stay : 0),
    peak: ({ habits }) => (habits.longestStay > 1 ? habits.longestStay : 0),
    say: (count, { symbol }) => `${spoken(symbol)} came ${count} times in a row`,
  },
  errors: {
    now: ({ habits }) => habits.errors,
    say: (count, { steps }) => `${count} of ${steps} steps failed`,
  },
  odd_transitions: {
    now: ({ profile }) => profile!.highSurprises,
    say: (count, { profile }) =>
      `the run took an unusual turn ${times(count)}, ${count > 1 ? 'last ' : ''}at ${profile!.oddTransition!.map(spoken).join(' → ')}`,
  },
  steps: { now: ({ steps }) => steps, say: (count) => `the run has reached step ${count}` },
};

const SURPRISE = 'odd_transitions';
const SCORED = Object.keys(SYMPTOMS);

export function symptomsOf(states: readonly string[]): [string, Symptom][] {
  const visits = states.map((symbol, state): [string, Symptom] => [
    `visits of ${symbol}`,
    {
      now: ({ profile }) => profile!.total(state, TOTAL.visits),
      say: (count) => `${spoken(symbol)} has come up ${times(count)}`,
    },
  ]);
  return [...Object.entries(SYMPTOMS), ...visits];
}

/** For each symptom: [extent, runs whose peak it was], from the largest extent down. */
export const raritySchema = z.record(z.string(), z.array(z.tuple([z.number(), z.int().positive()])));

export type RarityTables = z.infer<typeof raritySchema>;

/** The peak of every symptom, in the order of `symptomsOf`. */
export const peaksOf = (symptoms: [string, Symptom][], tally: Tally): number[] =>
  symptoms.map(([, { now, peak = now }]) => peak(tally));

/** How rare a run's symptoms are among the reference runs. */
export class Rarity {
  private readonly symptoms: [string, Symptom][];
  private readonly scored: [string, Symptom][];

  constructor(
    private readonly tables: RarityTables,
    private readonly runs: number,
    states: readonly string[],
  ) {
    this.symptoms = symptomsOf(states);
    this.scored = this.symptoms.slice(0, SCORED.length);
  }

  /** Fisher's sum of −log(share of runs that go as far). It never falls during a run. */
  score(tally: Tally, withSurprise: boolean): number {
    return this.scorePeaks(peaksOf(this.scored, tally), false, withSurprise);
  }

  /** The rarest thing that the run is doing, and the share of reference runs that do it. */
  rarest(tally: Tally, withSurprise: boolean): { fact: string; share: number } {
    let best = { fact: '', share: 1, rank: Number.POSITIVE_INFINITY };
    for (const [name, symptom] of this.symptoms) {
      const extent = symptom.now(tally);
      if (extent === 0 || (name === SURPRISE && !withSurprise)) continue;
      const share = this.reaching(name, extent) / this.runs;
      // Length and plain counts say the least about what to fix, so they have to be clearly rarer to win.
      const rank = (share + 0.01) * (name === 'steps' ? 4 : SCORED.includes(name) ? 1 : 2);
      if (rank < best.rank) best = { fact: symptom.say(extent, tally), share, rank };
    }
    return best;
  }

  /** A run that is itself among the reference runs is scored as if it were not. */
  scorePeaks(peaks: readonly number[], included: boolean, withSurprise: boolean): number {
    const own = Number(included);
    let score = 0;
    SCORED.forEach((name, i) => {
      if (name === SURPRISE && !withSurprise) return;
      const others = this.reaching(name, peaks[i]!) - own;
      // Beyond every other run the share cannot fall, so the score goes on with the distance.
      const furthest = others > 0 ? peaks[i]! : (this.tables[name]?.[own]?.[0] ?? 0);
      score += Math.log((this.runs + 1 - own) / (others + 1)) + 3 * Math.log((peaks[i]! + 1) / (furthest + 1));
    });
    return score;
  }

  private reaching(name: string, extent: number): number {
    let runs = 0;
    for (const [peak, count] of this.tables[name] ?? []) {
      if (peak < extent) break;
      runs += count;
    }
    return runs;
  }
}
