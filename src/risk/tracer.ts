import { z } from 'zod';
import { likeness } from '../activity/fingerprint.js';
import type { Step } from '../activity/timeline.js';
import { copyInto, zeros } from '../learners/data.js';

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

const WINDOW = 4;

/** Each is NaN where the spans do not show it. */
export type TracerSignals = [uncertainty: number, repetition: number, resultGap: number, userGap: number];

export function tracerSignals(steps: readonly Step[], index: number): TracerSignals {
  const { action, result, user, source } = steps[index]!;
  const { content } = action;
  let repetition = content ? 0 : Number.NaN;
  for (let i = Math.max(0, index - WINDOW); content && i < index; i++) {
    const other = steps[i]!.action.content;
    if (!other) continue;
    const { cosine, jaccard } = likeness(content, other);
    repetition = Math.max(repetition, cosine * jaccard);
  }
  const asked = index > 0 ? steps[index - 1]!.said : undefined;
  return [
    source.uncertainty ?? Number.NaN,
    repetition,
    content && result ? 1 - likeness(content, result).cosine : Number.NaN,
    asked && user ? 1 - likeness(asked, user).cosine : Number.NaN,
  ];
}

/** max(U, α·repetition, β·action-result gap, γ·user gap), over the signals that are there. */
export function stepRisk(signals: TracerSignals, weights: TracerWeights): number | undefined {
  const { 0: uncertainty, 1: repetition, 2: resultGap, 3: userGap } = signals;
  // A missing signal is NaN, which is never the larger.
  let risk = -1;
  if (uncertainty >= 0) risk = uncertainty;
  if (weights.repetition * repetition >= Math.max(0, risk)) risk = weights.repetition * repetition;
  if (weights.resultGap * resultGap >= Math.max(0, risk)) risk = weights.resultGap * resultGap;
  if (weights.userGap * userGap >= Math.max(0, risk)) risk = weights.userGap * userGap;
  return risk < 0 ? undefined : risk;
}

const PER_UNIT = 10;
const LEVELS = 64;

/** Step risks in a histogram, so that the top share costs the same however long the run. Exact to within 0.1. */
export class Trajectory {
  private steps = 0;
  private largest = 0;
  /** For each level: how many risks, and their sum. */
  private levels: number[] | undefined;

  add(risk: number | undefined): void {
    if (risk === undefined) return;
    const level = 2 * Math.min(LEVELS - 1, Math.floor(risk * PER_UNIT));
    this.histogram[level]!++;
    this.histogram[level + 1]! += risk;
    this.steps++;
    this.largest = Math.max(this.largest, risk);
  }

  /** (1−w)·the mean of the top max(1, ⌊kN⌋) step risks + w·the largest. */
  risk({ k, w }: TracerWeights): number | undefined {
    const { levels } = this;
    if (!levels) return undefined;
    const top = Math.max(1, Math.floor(k * this.steps));
    let total = 0;
    for (let level = 2 * (LEVELS - 1), wanted = top; wanted > 0; level -= 2) {
      const taken = Math.min(wanted, levels[level]!);
      if (taken > 0) total += (levels[level + 1]! * taken) / levels[level]!;
      wanted -= taken;
    }
    return ((1 - w) * total) / top + w * this.largest;
  }

  become(other: Trajectory): void {
    if (other.levels) copyInto(this.histogram, other.levels);
    else this.levels = undefined;
    this.steps = other.steps;
    this.largest = other.largest;
  }

  private get histogram(): number[] {
    this.levels ??= zeros(2 * LEVELS);
    return this.levels;
  }
}
