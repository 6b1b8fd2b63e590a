import { z } from 'zod';
import { Automaton } from '../automaton/automaton.js';
import { countsSchema } from '../automaton/counts.js';
import { sigmoid } from '../learners/data.js';
import { calibrated, classifierSchema, rawScore } from './classifier.js';
import { featureReader, featureTable } from './features.js';
import type { Loop } from './loop.js';
import type { Yardstick } from './profile.js';
import { Rarity, raritySchema } from './symptoms.js';
import type { Tally } from './tally.js';
import { tracerSchema } from './tracer.js';

const share = z.number().min(0).max(1);

const alarmSchema = z.object({
  /** The score that is watched: the classifier's, the count of steps, or the rarity of the run's symptoms. */
  by: z.enum(['risk', 'steps', 'rarity']),
  budget: share,
  /** The scores above which a run alarms, and is elevated. */
  high: z.number(),
  elevated: z.number(),
  /** The repeats at which a loop raises the alarm. */
  loopRepeats: z.int().positive(),
  /** Among held-out runs: the share of all that alarmed, and of failures. */
  rate: share,
  caught: share.optional(),
});

/** Everything that judges an agent's runs, either with content capture on or with it off. */
export const predictorSchema = z
  .object({
    states: z.array(z.string()),
    /** The runs that others are compared with: the good ones, or all where too few are labelled. */
    reference: z.object({
      of: z.enum(['good', 'all']),
      runs: z.int().positive(),
      automaton: countsSchema,
      rarity: raritySchema,
    }),
    tracer: tracerSchema,
    /** During drift an alarm also needs the run's symptoms, surprise aside, to score above this. */
    driftThreshold: z.number().optional(),
    /** One classifier for runs in progress, and one for finished runs. */
    risk: z.object({ features: z.array(z.string()), prefix: classifierSchema, final: classifierSchema }).optional(),
    alarm: alarmSchema.optional(),
  })
  .refine(({ states, risk, alarm }) => {
    if (!risk) return alarm?.by !== 'risk';
    const [known, { length }] = [featureTable(states, 'extended'), risk.features];
    return (
      risk.features.every((name) => known.has(name)) &&
      [risk.prefix, risk.final].every(
        ({ linear, forest }) => linear.weights.length <= length && forest.features.every((i) => i < length),
      )
    );
  }, 'its classifiers use features that this release does not have');

export type PredictorData = z.infer<typeof predictorSchema>;
export type AlarmData = z.infer<typeof alarmSchema>;

export interface Assessment {
  risk: number | undefined;
  /** Whether the watched score is above each threshold. */
  elevated: boolean;
  high: boolean;
}

/**
 * What the alarm watches: the odds of failure times the steps taken, as a logarithm. Risk alone spends the budget on
 * noise in the first steps, when a run has cost little and may yet recover.
 */
export const urgency = (risk: number, steps: number): number => Math.log((steps * (risk + 1e-12)) / (1 - risk + 1e-12));

export const placesOf = (states: readonly string[]): Map<string, number> =>
  new Map(states.map((symbol, i) => [symbol, i]));

function percent(value: number): string {
  return value < 0.005 ? 'under 1%' : value >= 0.995 ? 'over 99%' : `${Math.round(100 * value)}%`;
}

export class Predictor {
  readonly yardstick: Yardstick;
  readonly features: (tally: Tally) => Float32Array;
  private readonly rarity: Rarity;

  constructor(readonly data: PredictorData) {
    const { states, reference, tracer, risk } = data;
    this.yardstick = { states: placesOf(states), reference: new Automaton(reference.automaton), tracer };
    this.features = featureReader(risk?.features ?? [], states);
    this.rarity = new Rarity(reference.rarity, reference.runs, states);
  }

  /** The chance that the run fails. */
  risk(tally: Tally, stage: 'prefix' | 'final'): number | undefined {
    const classifier = this.data.risk?.[stage];
    return classifier && sigmoid(calibrated(classifier, rawScore(classifier, this.features(tally)), tally.steps));
  }

  assess(tally: Tally, drifting: boolean): Assessment {
    const { alarm } = this.data;
    const risk = this.risk(tally, 'prefix');
    if (!alarm) return { risk, elevated: false, high: false };
    const score =
      alarm.by === 'risk'
        ? urgency(risk!, tally.steps)
        : alarm.by === 'steps'
          ? tally.steps
          : this.rarity.score(tally, true);
    const muted =
      drifting && alarm.by !== 'steps' && !(this.rarity.score(tally, false) > (this.data.driftThreshold ?? 0));
    return { risk, elevated: !muted && score > alarm.elevated, high: !muted && score > alarm.high };
  }

  /** Until there is a learned alarm any loop raises it; after that, only one that the budget can afford. */
  alarmsOn(loop: Loop): boolean {
    return loop.repeats >= (this.data.alarm?.loopRepeats ?? 0);
  }

  /** Why the run stands out, in a sentence. */
  explain(tally: Tally, risk: number | undefined, drifting: boolean): string {
    const { fact, share: common } = this.rarity.rarest(tally, !drifting);
    const runs = this.data.reference.of === 'good' ? 'good runs' : 'runs';
    const sentence = `${fact}; ${common === 0 ? `none of ${this.data.reference.runs} past ${runs} did` : `${percent(common)} of ${runs} do`} that`;
    return risk !== undefined && common > 0.1 ? `${percent(risk)} of runs like this fail: ${sentence}` : sentence;
  }
}
