import { z } from 'zod';
import type { Signal, Symptom } from '../signals/signal.js';
import type { SignalState } from '../signals/state.js';

export type Symptoms = [name: string, symptom: Symptom][];

/** The symptoms of some signals: those that are scored first, and the most telling first among them. */
export const symptomsOf = (signals: readonly Signal[], states: readonly string[]): Symptoms =>
  signals
    .flatMap(({ symptoms }) => Object.entries(symptoms?.(states) ?? {}))
    .sort(([, a], [, b]) => Number(a.unscored ?? 0) - Number(b.unscored ?? 0) || a.priority - b.priority);

/** For each symptom: [extent, runs whose peak it was], from the largest extent down. */
export const raritySchema = z.record(z.string(), z.array(z.tuple([z.number(), z.int().positive()])));

export type RarityTables = z.infer<typeof raritySchema>;

export const peaksOf = (symptoms: Symptoms, state: SignalState): number[] =>
  symptoms.map(([, { now, peak = now }]) => peak(state));

/** How rare a run's symptoms are among the reference runs. */
export class Rarity {
  private readonly scored: Symptoms;

  constructor(
    private readonly tables: RarityTables,
    private readonly runs: number,
    private readonly symptoms: Symptoms,
  ) {
    this.scored = symptoms.filter(([, { unscored }]) => !unscored);
  }

  /** Fisher's sum of −log(share of runs that go as far). It never falls during a run. */
  score(state: SignalState, withSurprise: boolean): number {
    return this.scorePeaks(peaksOf(this.scored, state), false, withSurprise);
  }

  /** The rarest thing that the run is doing, and the share of reference runs that do it. */
  rarest(state: SignalState, withSurprise: boolean): { name: string; fact: string; share: number } {
    let best = { name: '', fact: '', share: 1, rank: Number.POSITIVE_INFINITY };
    for (const [name, symptom] of this.symptoms) {
      const extent = symptom.now(state);
      if (extent === 0 || (symptom.surprise && !withSurprise)) continue;
      const share = this.reaching(name, extent) / this.runs;
      const rank = (share + 0.01) * (symptom.handicap ?? 1);
      if (rank < best.rank) best = { name, fact: symptom.say(extent, state), share, rank };
    }
    return best;
  }

  /** A run that is itself among the reference runs is scored as if it were not. */
  scorePeaks(peaks: readonly number[], included: boolean, withSurprise: boolean): number {
    const own = Number(included);
    let score = 0;
    this.scored.forEach(([name, { surprise }], i) => {
      if (surprise && !withSurprise) return;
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
