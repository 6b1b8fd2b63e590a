import { type Outcome, outcomeOf } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import type { Span } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { nameOf } from './content/values.js';
import { bounded } from './hashing/fingerprint.js';

interface Evaluation {
  name: string;
  /** NaN where there is none. */
  score: number;
  label: string | undefined;
}

const MAX_EVALUATIONS = 64;

const evaluationsOf = ({ events }: Span): Evaluation[] =>
  events
    .filter(({ name }) => name === 'gen_ai.evaluation.result')
    .slice(-MAX_EVALUATIONS)
    .map(({ attributes }) => ({
      name: bounded(nameOf(attributes, 'gen_ai.evaluation.name') ?? ''),
      score: Number(nameOf(attributes, 'gen_ai.evaluation.score.value')),
      label: nameOf(attributes, 'gen_ai.evaluation.score.label'),
    }));

/** The scores of a span's evaluations, with their names. */
export function scoresOf(span: Span): [name: string, score: number][] | undefined {
  if (span.events.length === 0) return undefined;
  const scored = evaluationsOf(span).filter(({ score }) => Number.isFinite(score));
  return scored.length ? scored.map(({ name, score }) => [name, score]) : undefined;
}

/** The outcome that a span states for its run. Its status says nothing: a run can end without error and still fail. */
export function statedOutcome(
  span: Span,
  { attribute, evaluation, pass_score }: Config['outcomes'],
): Outcome | undefined {
  const stated = outcomeOf(
    (attribute ? span.attributes.get(attribute) : undefined) ?? span.attributes.get(TRANSCRIPT.outcome),
  );
  if (stated || span.events.length === 0) return stated;
  const latest = new Map<string, Outcome>();
  for (const { name, score, label } of evaluationsOf(span)) {
    if (evaluation && name !== evaluation) continue;
    // A bare score can measure anything, in either direction, so only that of the named evaluation is an outcome.
    const outcome =
      outcomeOf(label) ?? (evaluation && Number.isFinite(score) ? outcomeOf(score >= pass_score) : undefined);
    if (outcome) latest.set(name, outcome);
  }
  return [...latest.values()].includes('failure') ? 'failure' : [...latest.values()][0];
}
