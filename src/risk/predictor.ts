import { z } from 'zod';
import { Automaton } from '../automaton/automaton.js';
import { countsSchema } from '../automaton/counts.js';
import { sigmoid } from '../ml/data.js';
import type { Baseline } from '../signals/baseline.js';
import { tracerSchema } from '../signals/baseline.js';
import type { Evidence, Finding } from '../signals/finding.js';
import { ALL_SIGNALS } from '../signals/fold.js';
import { normsSchema } from '../signals/norms.js';
import type { SignalState } from '../signals/state.js';
import { readsWords, wordScore, words as wordSignal } from '../signals/words.js';
import { spoken } from '../steps/symbols/symbols.js';
import { calibrated, calibrationSchema, classifierSchema, rawScore } from './classifier.js';
import { featureReader, featureTable } from './features.js';
import { Rarity, raritySchema, symptomsOf } from './rarity.js';
import { type Explanation, placedSymptom, signOf } from './unusual.js';
import { blended, ridgeScore, wordRidgeSchema } from './word-classifier.js';

/** A model that lists no signals was calibrated on revision 1 of these. */
const FIRST_SIGNALS =
  'baseline_surprise path errors stay repeats sizes user_turns loop machine tracer last_step visits declared'.split(
    ' ',
  );

/** A symptom that more of the reference runs have than this explains nothing. */
const UNUSUAL = 0.3;

const share = z.number().min(0).max(1);

const alarmSchema = z.object({
  /** The score that is watched: the classifier's, the count of steps, or the rarity of the run's symptoms. */
  by: z.enum(['risk', 'steps', 'rarity']),
  budget: share,
  /** The scores above which a run alarms, and is elevated. */
  high: z.number(),
  elevated: z.number(),
  /** The repeats at which a finding that counts them raises the alarm. */
  loopRepeats: z.int().positive(),
  /** Among held-out runs: the share of all that alarmed, and of failures. */
  rate: share,
  caught: share.optional(),
});

/** All that was set on the held-out values of one score. The score with words has its own. */
const judgementSchema = z.object({
  alarm: alarmSchema.optional(),
  /** The findings that only mark, by name or by fingerprint, and the share of some past runs that showed each fingerprint. */
  findings: z.object({ marked: z.array(z.string()), runs: z.int(), rates: z.record(z.string(), share) }).optional(),
  /** The risk above which a finished run is suspect, and the share of held-out failures that were. */
  suspect: z.object({ budget: share, above: share, caught: share }).optional(),
  /** Of the held-out risk of finished runs, with a 95% interval. */
  auroc: z.object({ value: share, low: share, high: share }).optional(),
});
const judgement = judgementSchema.shape;

export type Judgement = z.infer<typeof judgementSchema>;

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
    alarm: judgement.alarm,
    /** The signals that it was calibrated on, with their revisions. No other can move its score or spend its budget. */
    signals: z.record(z.string(), z.int().positive()).optional(),
    norms: normsSchema.optional(),
    findings: judgement.findings,
    suspect: judgement.suspect,
    auroc: judgement.auroc,
    /** Its risk rests on so few labels that the alarm makes no use of it. */
    provisional: z.literal(true).optional(),
    words: judgementSchema
      .extend({
        ridge: wordRidgeSchema,
        llms: z.array(z.string()),
        key: z.int(),
        prefix: calibrationSchema,
        final: calibrationSchema,
      })
      .optional(),
  })
  .refine(({ states, risk, alarm, words }) => {
    if (words && words.ridge.features.length !== risk?.features.length) return false;
    if (!risk) return alarm?.by !== 'risk';
    const [known, { length }] = [featureTable(states), risk.features];
    return (
      risk.features.every((name) => known.has(name)) &&
      [risk.prefix, risk.final].every(
        ({ linear, forest }) => linear.weights.length <= length && forest.features.every((i) => i < length),
      )
    );
  }, 'its classifiers use features that this release does not have');

export type PredictorData = z.infer<typeof predictorSchema>;
export type AlarmData = z.infer<typeof alarmSchema>;

interface Assessment {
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

/** What runs of one agent have in common if they have the same problem. */
export const fingerprintOf = (finding: string, tool: string | undefined): string => `${finding} ${tool ?? ''}`;

function percent(value: number): string {
  return value < 0.005 ? 'under 1%' : value >= 0.995 ? 'over 99%' : `${Math.round(100 * value)}%`;
}

export class Predictor {
  readonly baseline: Baseline;
  readonly features: (state: SignalState) => Float32Array;
  private readonly rarity: Rarity;
  private readonly revisionOf: (signal: string) => number;
  /** Nothing, where a signal that they rest on has been revised since. */
  private readonly classifiers: PredictorData['risk'];
  /** The same predictor with its words in use, if it has any. */
  readonly worded: Predictor | undefined;

  constructor(
    readonly data: PredictorData,
    private readonly words?: PredictorData['words'],
  ) {
    const { states, reference, tracer, risk, signals } = data;
    this.revisionOf = (name) => (signals ? (signals[name] ?? 0) : Number(FIRST_SIGNALS.includes(name)));
    const listed = ALL_SIGNALS.filter(({ name, revision }) => revision === this.revisionOf(name));
    const table = featureTable(states);
    this.classifiers = risk?.features.every((name) => listed.includes(table.get(name)!.signal)) ? risk : undefined;
    const usable = this.classifiers && listed.includes(wordSignal) && !words ? data.words : undefined;
    const { alarm, findings, suspect, auroc } = usable ?? {};
    this.worded = usable && new Predictor({ ...data, alarm, findings, suspect, auroc }, usable);
    const weights = usable && { ...usable.ridge, llms: usable.llms, key: usable.key };
    this.baseline = { states: placesOf(states), reference: new Automaton(reference.automaton), tracer, words: weights };
    this.features = featureReader(risk?.features ?? [], states);
    this.rarity = new Rarity(reference.rarity, reference.runs, symptomsOf(listed, states));
  }

  /** The one that judges a run as it stands: with words where they apply, and else by its structure alone. */
  for(state: SignalState): Predictor {
    return this.worded && readsWords(state) ? this.worded : this;
  }

  /** The chance that the run fails. */
  risk(state: SignalState, stage: 'prefix' | 'final'): number | undefined {
    const [classifier, { words }] = [this.classifiers?.[stage], this];
    if (!classifier) return undefined;
    const values = this.features(state);
    const logit = calibrated(classifier.calibration, rawScore(classifier, values), state.count);
    if (!words) return sigmoid(logit);
    const score = blended(ridgeScore(words.ridge, wordScore(state), values), logit);
    return sigmoid(calibrated(words[stage], score, state.count));
  }

  /** Whether a finished run probably failed. Nothing, with too few labels to tell. */
  suspects(state: SignalState): boolean | undefined {
    const { suspect } = this.data;
    return suspect && this.classifiers && this.risk(state, 'final')! > suspect.above;
  }

  assess(state: SignalState, drifting: boolean): Assessment {
    const { alarm } = this.data;
    const risk = this.risk(state, 'prefix');
    if (!alarm || (alarm.by === 'risk' && risk === undefined)) return { risk, elevated: false, high: false };
    const score =
      alarm.by === 'risk'
        ? urgency(risk!, state.count)
        : alarm.by === 'steps'
          ? state.count
          : this.rarity.score(state, true);
    const muted =
      drifting && alarm.by !== 'steps' && !(this.rarity.score(state, false) > (this.data.driftThreshold ?? 0));
    return { risk, elevated: !muted && score > alarm.elevated, high: !muted && score > alarm.high };
  }

  /** Whether a finding may raise the alarm: the model was calibrated on it, and has not left it to mark. */
  fitsBudget({ detector: { name, revision, leastRepeats }, tool, since = 1, count }: Finding & Evidence): boolean {
    const { alarm, findings } = this.data;
    if (since > this.revisionOf(name) || revision < this.revisionOf(name)) return false;
    if (leastRepeats && count < (alarm?.loopRepeats ?? 0)) return false;
    return !findings?.marked.some((each) => each === name || each === fingerprintOf(name, tool));
  }

  /** What to add to a finding's reason, where that does not already say what is usual. */
  howUsual({ detector: { name, omitsRate }, tool }: Finding & Evidence): string {
    const { findings } = this.data;
    if (!findings || omitsRate || !this.revisionOf(name)) return '';
    return `; ${this.doThat(findings.rates[fingerprintOf(name, tool)] ?? 0, findings.runs)}`;
  }

  /** Why the run stands out. What most good runs do is no reason. */
  explain(state: SignalState, risk: number | undefined, drifting: boolean): Explanation {
    const { name, fact, share: common } = this.rarity.rarest(state, !drifting);
    const chance = risk === undefined ? undefined : `${percent(risk)} of runs like this fail`;
    if (common > UNUSUAL) {
      const where = `by step ${state.count} (${spoken(state.symbol)})`;
      const reason = `${chance ?? 'few runs look like this'} ${where}, going by several small signs and no single one`;
      return { reason, sign: signOf('small_signs') };
    }
    const sentence = `${fact}; ${this.doThat(common, this.data.reference.runs)}`;
    const reason = chance && common > 0.1 ? `${chance}: ${sentence}` : sentence;
    return { reason, sign: placedSymptom(name, state, this.baseline.reference) };
  }

  private doThat(share: number, count: number): string {
    const runs = this.data.reference.of === 'good' ? 'good runs' : 'runs';
    return share === 0 ? `none of ${count} past ${runs} did that` : `${percent(share)} of ${runs} do that`;
  }
}
