import { mean, sum } from '../../ml/data.js';
import { wilson, Z95 } from '../../ml/statistics.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Behaviour } from './behaviour.js';
import type { Trait, TraitKind } from './traits.js';

/** With `unknown`, the evidence for a judgement is missing. */
export type Direction = 'worse' | 'unknown' | 'better' | 'changed';

/** One difference between two releases. */
export interface Change {
  /** A sentence, with both figures and the interval. */
  what: string;
  direction: Direction;
  kind: TraitKind;
  names: string[];
  /** A share of runs from 0 to 1. For faults and writes, the mean; for costs, steps and seconds, the geometric mean. */
  baseline: number;
  candidate: number;
  /** The 95% interval of the candidate's figure. */
  interval: [low: number, high: number];
  /** The ids of runs that show it: the candidate's, or the baseline's for what has become rarer. */
  examples: string[];
  /** Other changes that come with this one, in the same runs. */
  related: Change[];
}

/** The runs that are compared, the baseline's first. */
export interface Sample {
  runs: readonly Behaviour[];
  /** One for each of the baseline's runs. They give it the candidate's mix of tasks. */
  weights: number[];
}

interface Figures extends Pick<Change, 'baseline' | 'candidate' | 'interval'> {
  /** The rows that show the change best. */
  exampleRows: Int32Array;
}

const EXAMPLES = 3;

export const countBelow = (rows: Int32Array, split: number): number => rows.findLastIndex((row) => row < split) + 1;

function rates({ rows, among }: Trait, { runs, weights }: Sample): Figures {
  const split = weights.length;
  const weigh = (some: Int32Array): number => some.reduce((total, row) => total + (weights[row] ?? 0), 0);
  const yes = countBelow(rows, split);
  const [laterYes, laterAsked] = [
    rows.length - yes,
    among ? among.length - countBelow(among, split) : runs.length - split,
  ];
  const [baseline, candidate] = [weigh(rows) / (among ? weigh(among) : sum(weights)), laterYes / laterAsked];
  const exampleRows = candidate >= baseline ? rows.subarray(yes) : rows.subarray(0, yes);
  return { baseline, candidate, interval: wilson(laterYes, laterAsked), exampleRows };
}

function means({ kind, rows, values }: Trait, { weights }: Sample): Figures {
  const first = countBelow(rows, weights.length);
  const own = Array.from(rows.subarray(0, first), (row) => weights[row]!);
  const [before, after] = [[...values!.subarray(0, first)], [...values!.subarray(first)]];
  const [from, to] = [sum(before.map((value, i) => value * own[i]!)) / sum(own), mean(after)];
  const half = Z95 * Math.sqrt(sum(after.map((value) => (value - to) ** 2)) / (after.length - 1 || 1) / after.length);
  const figure = kind === 'faults' || kind === 'writes' ? (count: number): number => Math.max(0, count) : Math.exp;
  return {
    baseline: figure(from),
    candidate: figure(to),
    interval: [figure(to - half), figure(to + half)],
    exampleRows: rows.subarray(first).filter((_, i) => (to > from ? after[i]! >= to - 1e-9 : after[i]! <= to + 1e-9)),
  };
}

const SUBJECTS: Record<TraitKind, (first: string, second: string) => string> = {
  rule: (name) => `Runs that break the rule ${name}`,
  precedence: (write, check) => `${spoken(write)} without an earlier ${spoken(check)}`,
  finding: (name, tool) =>
    name ? `Runs with the finding ${name}${tool && ` in ${tool}`}` : 'Runs with any finding but gave_up',
  failure: (call) => (call ? `${spoken(call)} fails, among runs that call it` : 'Runs with any failed call'),
  write_failure: () => 'Runs with a failed write',
  faults: () => 'Findings and failing tools in an average run',
  refusal: () => 'Runs that give up before they call a tool',
  writing: () => 'Runs with a write that worked',
  writes: () => 'Kinds of write that worked in an average run',
  idle: () => 'Runs that call no tool',
  unjudged: (checks, why) => `Runs that ${checks} could not judge, because ${why}`,
  running: () => 'Runs that may still be going',
  dollars: () => 'US dollars in a typical run',
  outcome: () => 'Runs that failed',
  tokens: () => 'Tokens in a typical run',
  output: () => 'Output tokens in a typical step',
  steps: () => 'Steps in a typical run',
  duration: () => 'Seconds in a typical run',
  symbol: (symbol) => `Runs that use ${spoken(symbol)}`,
  transition: (from, to) =>
    from ? `Runs that go from ${spoken(from)} to ${spoken(to)}` : `Runs that begin with ${spoken(to)}`,
};

const subjectOf = ({ kind, names }: Pick<Trait, 'kind' | 'names'>): string =>
  SUBJECTS[kind](names[0] ?? '', names[1] ?? '');

/** With as many digits as it takes to tell the two figures apart. */
function sentence(trait: Trait, { baseline, candidate, interval }: Figures): string {
  const [scale, unit] = trait.values ? [1, ''] : [100, '%'];
  const digits = Math.min(6, Math.max(0, Math.ceil(Math.log10(3 / (scale * Math.abs(candidate - baseline) || 3)))));
  const [from, to, low, high] = [baseline, candidate, ...interval].map((figure) =>
    (scale * figure).toLocaleString('en', { maximumFractionDigits: digits }),
  );
  return `${subjectOf(trait)}: ${from}${unit} → ${to}${unit} (${low} to ${high})`;
}

/** Puts a trait's difference into words. */
export function changeOf(trait: Trait, sample: Sample, direction: Direction = 'changed'): Change {
  const figures = trait.values ? means(trait, sample) : rates(trait, sample);
  const { exampleRows, ...shown } = figures;
  return {
    what: sentence(trait, figures),
    direction,
    kind: trait.kind,
    names: trait.names,
    ...shown,
    examples: Array.from(exampleRows.subarray(0, EXAMPLES), (row) => sample.runs[row]!.id),
    related: [],
  };
}
