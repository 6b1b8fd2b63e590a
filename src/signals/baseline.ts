import { z } from 'zod';
import type { Automaton } from '../automaton/automaton.js';

/** TRACER (Tayebati et al.): α, β and γ weigh repetition and the two gaps; k and w shape the trajectory risk. */
export const tracerSchema = z.object({
  repetition: z.number().min(0).max(6),
  resultGap: z.number().min(0).max(6),
  userGap: z.number().min(0).max(6),
  k: z.number().min(0).max(1),
  w: z.number().min(0).max(1),
});

export type TracerWeights = z.infer<typeof tracerSchema>;

export const PUBLISHED_WEIGHTS: TracerWeights = { repetition: 4, resultGap: 4, userGap: 5, k: 0.26, w: 0.2 };

/** What a model has learned of words: a weight for each bit of each block, in both vectors. */
export interface WordWeights {
  seen: ArrayLike<number>;
  recent: ArrayLike<number>;
  /** The LLMs that it was learned on, and `keyCheck` of its `hash_key`. */
  llms: readonly string[];
  key: number;
}

/** What a run is measured against. */
export interface Baseline {
  /** The symbols that have features of their own, and their places. */
  states: ReadonlyMap<string, number>;
  /** The automaton of good runs, or of all where there are no labels. */
  reference: Automaton;
  tracer: TracerWeights;
  words?: WordWeights | undefined;
}
