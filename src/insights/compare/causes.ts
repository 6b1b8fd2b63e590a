import { dot } from '../../ml/data.js';
import type { Work } from '../../otlp/work.js';
import type { Change, Direction } from './change.js';
import { TRAIT_KINDS, type Trait } from './traits.js';

export interface Difference {
  trait: Trait;
  score: number;
  change: Change;
}

const DIRECTIONS: Direction[] = ['worse', 'unknown', 'better', 'changed'];
/** Later changes are listed by themselves, which bounds the work. */
const MOST_CAUSES = 30;

const rankOf = ({ trait: { kind, names } }: Difference): number =>
  TRAIT_KINDS.indexOf((kind === 'finding' || kind === 'failure') && !names[0] ? 'outcome' : kind);

export const worstFirst = (a: Change, b: Change): number =>
  DIRECTIONS.indexOf(a.direction) - DIRECTIONS.indexOf(b.direction);

const byImportance = (a: Difference, b: Difference): number =>
  worstFirst(a.change, b.change) ||
  rankOf(a) - rankOf(b) ||
  Math.abs(b.score) - Math.abs(a.score) ||
  b.trait.names.length - a.trait.names.length;

/** A trait's value in every run, less its side's mean; and how far apart the means are. */
interface Spread {
  residuals: Float32Array;
  squares: number;
  shift: number;
}

function spreadOf({ rows, values }: Trait, size: number, split: number): Spread {
  const [totals, counts] = [[0, 0], values ? [0, 0] : [split, size - split]];
  rows.forEach((row, i) => {
    totals[Number(row >= split)]! += values?.[i] ?? 1;
    if (values) counts[Number(row >= split)]!++;
  });
  const [before, after] = totals.map((total, side) => total / counts[side]!) as [number, number];
  const residuals = new Float32Array(size);
  if (!values) residuals.fill(-before, 0, split).fill(-after, split);
  rows.forEach((row, i) => {
    residuals[row] = (values?.[i] ?? 1) - (row < split ? before : after);
  });
  return { residuals, squares: dot(residuals, residuals), shift: after - before };
}

/** Whether two traits go together within each side, so that the shift of one accounts for half of the other's. */
function explains(cause: Spread, effect: Spread): boolean {
  // What all runs of one side have, and none of the other, cannot be told apart.
  if (cause.squares < 1e-6 || effect.squares < 1e-6)
    return Math.abs(cause.shift) === 1 && (effect.squares < 1e-6 || Math.abs(effect.shift) >= 0.9);
  const product = dot(cause.residuals, effect.residuals);
  const correlation = product / Math.sqrt(cause.squares * effect.squares);
  return Math.abs(correlation) >= 0.2 && ((product / cause.squares) * cause.shift) / effect.shift >= 0.5;
}

/** A fault moves the sum of all faults, a call that comes or goes takes its transitions with it, and a check that goes is lost to every write. */
function entails(cause: Change, { kind, names, direction }: Change): boolean {
  if (kind === 'faults') return direction === cause.direction && ['rule', 'finding', 'failure'].includes(cause.kind);
  const [first, check] = cause.names as [string, string];
  if (cause.kind === 'symbol') return kind === 'transition' && names.includes(first);
  if (cause.kind !== 'precedence') return false;
  if (kind === 'transition') return names.includes(check) || names[1] === first;
  return (kind === 'symbol' || kind === 'precedence') && names.at(-1) === check;
}

/** Lists the changes, the worst first, with each that another accounts for beneath that one. */
export function* byCause(differences: readonly Difference[], size: number, split: number): Work<Change[]> {
  const causes: { change: Change; spread: Spread }[] = [];
  const changes: Change[] = [];
  for (const { trait, change } of differences.toSorted(byImportance)) {
    const spread = spreadOf(trait, size, split);
    const cause = causes.find((each) => entails(each.change, change) || explains(each.spread, spread));
    (cause?.change.related ?? changes).push(change);
    if (!cause && causes.length < MOST_CAUSES) causes.push({ change, spread });
    yield;
  }
  return changes;
}
