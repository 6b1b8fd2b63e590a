import type { Column } from '../../ml/permutation.js';
import { SPANS_AT_ONCE, type Work } from '../../otlp/work.js';
import { subjectOf } from '../../risk/alarm-policy.js';
import { inputNorm } from '../../signals/profile.js';
import { isEscalation } from '../../steps/symbols/effects.js';
import { type Behaviour, namedTransitions } from './behaviour.js';

/** In the order in which changes are listed: what names a cause comes before what may follow from it. */
// biome-ignore format: a short list
export const TRAIT_KINDS = [
  'rule', 'precedence', 'finding', 'failure', 'write_failure', 'refusal', 'writing', 'writes', 'idle', 'symbol', 'transition', 'outcome', 'faults',
  'dollars', 'tokens', 'output', 'steps', 'duration', 'unjudged', 'running',
] as const;
export type TraitKind = (typeof TRAIT_KINDS)[number];

/** One thing that is tested. Its rows are the runs: the baseline's, then the candidate's. */
export interface Trait extends Column {
  kind: TraitKind;
  /** What it is about: a write and its check, a finding and its tool, a rule, a symbol, or two. A run starts from `''`. */
  names: string[];
}

/** The rarest go untested beyond this many, which bounds the work where names hold ids. */
const MOST_TRAITS = 3000;
/** A trait of fewer runs could hardly be significant, and would make the others harder to see. */
const FEWEST_RUNS = 3;
const FOLDS = 5;

/** The rows that have each pair of names. */
class Tally {
  private readonly rows = new Map<string, Map<string, number[]>>();

  add(row: number, first: string, second = ''): void {
    const inner = this.rows.get(first) ?? this.rows.set(first, new Map()).get(first)!;
    const rows = inner.get(second);
    if (!rows) inner.set(second, [row]);
    else if (rows.at(-1) !== row) rows.push(row);
  }

  traits(kind: TraitKind): Trait[] {
    return [...this.rows].flatMap(([first, inner]) =>
      [...inner]
        .filter(([, rows]) => rows.length >= FEWEST_RUNS)
        .map(([second, rows]) => ({ kind, names: second ? [first, second] : [first], rows: Int32Array.from(rows) })),
    );
  }
}

const byName = (traits: Trait[]): Map<string, Int32Array> =>
  new Map(traits.map(({ names, rows }) => [names[0]!, rows]));

export function rowsWhere(runs: readonly Behaviour[], test: (run: Behaviour) => unknown): Int32Array {
  return new Int32Array(runs.length).map((_, row) => row).filter((row) => test(runs[row]!));
}

function flagged(kind: TraitKind, runs: readonly Behaviour[], test: (run: Behaviour) => unknown): Trait {
  return { kind, names: [], rows: rowsWhere(runs, test) };
}

function measured(kind: TraitKind, runs: readonly Behaviour[], read: (run: Behaviour) => number | undefined): Trait {
  const rows = rowsWhere(runs, read);
  return { kind, names: [], rows, values: new Float64Array(rows).map((row) => Math.log(read(runs[row]!)!)) };
}

function counted(kind: TraitKind, runs: readonly Behaviour[], read: (run: Behaviour) => number): Trait {
  return { kind, names: [], rows: rowsWhere(runs, () => true), values: Float64Array.from(runs, read) };
}

/** How many distinct findings and failing tools a run has. */
const faultsIn = ({ findings, failures }: Behaviour): number =>
  new Set(findings.map(([name]) => name)).size + failures.length;

const refusesAtOnce = ({ findings, calls }: Behaviour): boolean =>
  calls === 0 && findings.some(([name]) => name === 'gave_up');

const failsToWrite = ({ writes, failures }: Behaviour): boolean => writes.some(([write]) => failures.includes(write));

/**
 * How many tools a run has written with. Calls are not counted, since one call may do what two did before. To hand the
 * matter to a person is work only for an agent that does nothing else.
 */
function writeCounter(runs: readonly Behaviour[]): (run: Behaviour) => number {
  const toolsOf = ({ effects, symbols }: Behaviour): string[] => [
    ...new Set(effects.flatMap(([write, , forbidden]) => (forbidden ? [] : symbols[write]!))),
  ];
  const own = new Set([...new Set(runs.flatMap(toolsOf))].filter((tool) => !isEscalation({ tool })));
  return (run) => toolsOf(run).filter((tool) => own.size === 0 || own.has(tool)).length;
}

/** The limits for `context_growth`, from the baseline. Each leaves out one fold, so that no run is judged by itself. */
const inputLimits = (baseline: readonly Behaviour[]): number[] =>
  Array.from(
    { length: FOLDS },
    (_, fold) => inputNorm(baseline.filter((_, row) => row % FOLDS !== fold))?.limit ?? Number.POSITIVE_INFINITY,
  );

/**
 * Each write without each call that often comes before it. Picking those that the baseline keeps would favour the
 * baseline, so they are picked from both sides together: any that the smaller side alone could have as its habit.
 */
function precedences(kept: Trait[], writes: Map<string, Int32Array>, smallerShare: number): Trait[] {
  return kept.flatMap((trait) => {
    const among = writes.get(trait.names[0]!)!;
    if (trait.rows.length < 0.8 * smallerShare * among.length) return [];
    let next = 0;
    return { ...trait, among, rows: among.filter((row) => !(row === trait.rows[next] && ++next)) };
  });
}

/** Everything that is tested of some runs, of which the first `split` are the baseline. */
export function* traitsOf(runs: readonly Behaviour[], split: number): Work<Trait[]> {
  const [used, moved, failed] = [new Tally(), new Tally(), new Tally()];
  const [found, broke, wrote, kept] = [new Tally(), new Tally(), new Tally(), new Tally()];
  const limits = inputLimits(runs.slice(0, split));
  for (const [row, { symbols, transitions, failures, writes, findings, largestInput }] of runs.entries()) {
    for (const symbol of symbols) used.add(row, symbol);
    for (const [from, to] of namedTransitions({ symbols, transitions })) moved.add(row, from, to);
    for (const call of failures) failed.add(row, symbols[call]!);
    for (const [write, ...after] of writes) {
      wrote.add(row, symbols[write]!);
      for (const call of after) kept.add(row, symbols[write]!, symbols[call]!);
    }
    const grown: Behaviour['findings'] = largestInput > limits[row % FOLDS]! ? [['context_growth']] : [];
    for (const [name, tool] of [...findings, ...grown]) {
      const { rule } = subjectOf(name);
      if (rule !== undefined) {
        broke.add(row, rule);
        continue;
      }
      // Some agents rightly refuse half of their users, which would drown the rest.
      if (name !== 'gave_up') found.add(row, '');
      found.add(row, name);
      if (tool) found.add(row, name, tool);
    }
    if (row % SPANS_AT_ONCE === 0) yield;
  }
  const symbols = used.traits('symbol');
  const [users, writesIn] = [byName(symbols), writeCounter(runs)];
  const labelled = rowsWhere(runs, ({ failed }) => failed !== undefined);
  const traits: Trait[] = [
    ...precedences(
      kept.traits('precedence'),
      byName(wrote.traits('symbol')),
      Math.min(split, runs.length - split) / runs.length,
    ),
    ...broke.traits('rule'),
    ...found.traits('finding'),
    flagged('failure', runs, ({ failures }) => failures.length > 0),
    ...failed.traits('failure').map((trait) => ({ ...trait, among: users.get(trait.names[0]!) })),
    flagged('write_failure', runs, failsToWrite),
    counted('faults', runs, faultsIn),
    flagged('refusal', runs, refusesAtOnce),
    flagged('writing', runs, writesIn),
    counted('writes', runs, writesIn),
    flagged('idle', runs, ({ calls }) => calls === 0),
    { ...flagged('outcome', runs, ({ failed }) => failed), among: labelled },
    measured('dollars', runs, ({ dollars }) => dollars),
    measured('tokens', runs, ({ tokens }) => tokens),
    measured('output', runs, ({ outputTokens = 0, steps }) => outputTokens / steps),
    measured('steps', runs, ({ steps }) => steps),
    measured('duration', runs, ({ seconds }) => seconds),
    ...symbols,
    ...moved.traits('transition'),
  ];
  return traits
    .filter(({ rows }) => rows.length >= FEWEST_RUNS)
    .sort((a, b) => b.rows.length - a.rows.length)
    .slice(0, MOST_TRAITS);
}
