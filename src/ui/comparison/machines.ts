import type { Picture, Tone } from '../../insights/answers.js';
import { namedTransitions, type Transitions } from '../../insights/compare/behaviour.js';
import type { Change } from '../../insights/compare/change.js';
import type { Sides } from '../../insights/compare/sides.js';
import { percent } from '../format.js';
import { markRare } from '../report/machine.js';

type Paths = Sides<Transitions[]>;

const MOST_STATES = 40;
const MOST_TRANSITIONS = 400;
/** More coloured lines than this take too long to lay out, and cannot be followed by eye. */
const MOST_UNFOLDED = 40;

/** A state has one name and a transition two, of which `''` is the start. */
interface Use extends Sides<number> {
  names: string[];
}

const total = ({ baseline, candidate }: Use): number => baseline + candidate;

/** How many runs of each side use each state and transition, the commonest first. */
function usesOf(behaviours: Paths): Use[] {
  const uses = new Map<string, Use>();
  for (const side of ['baseline', 'candidate'] as const) {
    const count = (...names: string[]): void => {
      const key = JSON.stringify(names);
      (uses.get(key) ?? uses.set(key, { names, baseline: 0, candidate: 0 }).get(key)!)[side]++;
    };
    for (const run of behaviours[side]) {
      for (const symbol of ['', ...run.symbols]) count(symbol);
      for (const names of namedTransitions(run)) count(...names);
    }
  }
  return [...uses.values()].sort((a, b) => total(b) - total(a));
}

/** The colour of each state and transition whose use has changed beyond chance, and of each call that has got worse. */
function tonesOf(changes: readonly Change[]): Map<string, Tone> {
  const tones = new Map<string, Tone>();
  for (const cause of changes.toReversed()) {
    const rising = cause.direction === 'worse' ? 'worse' : 'bad';
    for (const { kind, names, baseline, candidate, direction } of [...cause.related, cause]) {
      if (kind === 'symbol' || kind === 'transition')
        tones.set(JSON.stringify(names), candidate < baseline ? 'good' : rising);
      else if (direction === 'worse' && names.length > 0 && kind !== 'rule')
        tones.set(JSON.stringify([kind === 'finding' ? `tool:${names[1]}` : names[0]]), 'worse');
    }
  }
  return tones;
}

/** Both releases' machines as one picture, with what was gained and lost. */
export function comparedPicture(behaviours: Paths, changes: readonly Change[]): Picture {
  const [uses, tones] = [usesOf(behaviours), tonesOf(changes)];
  const toneOf = (use: Use): Tone => tones.get(JSON.stringify(use.names)) ?? 'plain';
  const changedFirst = (a: Use, b: Use): number => Number(toneOf(a) === 'plain') - Number(toneOf(b) === 'plain');
  const [start, ...symbols] = uses.filter((use) => use.names.length === 1);
  const states = [start!, ...symbols.toSorted(changedFirst).slice(0, MOST_STATES)];
  const places = new Map(states.map((use, i) => [use.names[0]!, i]));
  const moves = uses
    .filter((use) => use.names.length === 2 && use.names.every((name) => places.has(name)))
    .sort(changedFirst)
    .slice(0, MOST_TRANSITIONS);
  const styleOf = (use: Use): { tone: Tone; note: string } => {
    const shares = (['baseline', 'candidate'] as const).map((side) => percent(use[side] / behaviours[side].length));
    return { tone: toneOf(use), note: `${shares.join(' → ')} of runs` };
  };
  const transitions = moves.map((use) => {
    const [from, to] = use.names.map((name) => places.get(name)!) as [number, number];
    return { from, to, count: total(use), share: total(use) / total(states[from]!), rare: false, ...styleOf(use) };
  });
  const commonest = transitions.toSorted((a, b) => b.count - a.count);
  markRare(commonest, states.length);
  for (const each of transitions.slice(0, MOST_UNFOLDED)) if (each.tone !== 'plain') each.rare = false;
  return {
    states: states.map((use) => ({ name: use.names[0] || 'init', visits: total(use), ...styleOf(use) })),
    transitions: commonest.map(({ share, ...each }) => each),
    omitted: symbols.length + 1 - states.length,
    about:
      "Both machines as one. Thicker lines are taken by more runs, and shares go from the baseline's to the candidate's.",
    legend: {
      worse: 'part of a change for the worse',
      bad: 'gained: new, or in more runs',
      good: 'lost: gone, or in fewer runs',
      plain: 'no different beyond chance',
    },
  };
}
