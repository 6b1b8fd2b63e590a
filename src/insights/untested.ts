// The changes that need no test: a rule that is newly broken, and evidence that is missing.
import { unjudgedIn } from '../engine/runs/checks.js';
import { frequencies, groupBy } from '../ml/collections.js';
import { wilson } from '../ml/statistics.js';
import { subjectOf } from '../risk/alarm-policy.js';
import { type Behaviour, LEARNED } from './behaviour.js';
import { type Change, changeOf, type Direction } from './change.js';
import { eachSide, type Runs } from './equal-terms.js';
import { rowsWhere, type Trait } from './traits.js';
import { reasonInWords } from './unjudged.js';

/** A side is not seen well enough if this much more of it went unjudged than of the other, or may still be going. */
const MUCH = 0.25;
/** One run that breaks a rule is enough for `worse`, so a rule must judge all but this share. */
const FEW = 0.05;

export interface Untested {
  changes: Change[];
  /** The findings and rules that could not judge the baseline as they did the candidate. */
  unjudged: Set<string>;
}

/** Each finding and rule that could not judge a run, with the reason. A run that died is counted as that. */
const gapsIn = ({ checks, open }: Behaviour): [key: string, reason: string][] =>
  open ? [] : unjudgedIn(checks).filter(([key, reason]) => !LEARNED.has(key) && reason !== 'switched_off');

/** Each side's findings and rules that left far more of its runs unjudged than of the other's, and beyond chance. */
function blindSpots(sides: Runs): { baseline: string[]; candidate: string[] } {
  const counts = eachSide(sides, (runs) => ({
    runs: runs.length,
    unjudged: frequencies(runs.flatMap((run) => gapsIn(run).map(([key]) => key))),
  }));
  return eachSide(counts, (own, other) =>
    [...own.unjudged].flatMap(([key, count]) => {
      if (own === counts.candidate && subjectOf(key).rule !== undefined) return count > FEW * own.runs ? key : [];
      const theirs = other.unjudged.get(key) ?? 0;
      const apart = wilson(count, own.runs)[0] > wilson(theirs, other.runs)[1];
      return apart && count / own.runs > theirs / other.runs + MUCH ? key : [];
    }),
  );
}

const rulesIn = (runs: readonly Behaviour[]): Set<string> =>
  new Set(runs.flatMap(({ findings }) => findings.flatMap(([key]) => subjectOf(key).rule ?? [])));

/** It reads every run, also those of a task that one side lacks. */
export function untestedChanges(sides: Runs): Untested {
  if (sides.baseline.length === 0) return { changes: [], unjudged: new Set() };
  const sample = { runs: [...sides.baseline, ...sides.candidate], weights: sides.baseline.map(() => 1) };
  const change = (
    direction: Direction,
    kind: Trait['kind'],
    names: string[],
    shows: (run: Behaviour) => unknown,
  ): Change => changeOf({ kind, names, rows: rowsWhere(sample.runs, shows) }, sample, direction);
  const blind = blindSpots(sides);
  const { baseline: before, candidate: after } = eachSide(sides, rulesIn);
  const broken = [...after]
    .filter((rule) => !before.has(rule))
    .map((rule) =>
      change(blind.baseline.includes(`rule ${rule}`) ? 'unknown' : 'worse', 'rule', [rule], (run) =>
        rulesIn([run]).has(rule),
      ),
    );
  const gapsOf = (run: Behaviour): [string, string][] => gapsIn(run).filter(([key]) => blind.candidate.includes(key));
  const byReason = groupBy(blind.candidate.length > 0 ? sides.candidate.flatMap(gapsOf) : [], ([, reason]) => reason);
  const unjudged = [...byReason].map(([reason, gaps]) => {
    const keys = new Intl.ListFormat('en-GB').format(new Set(gaps.map(([key]) => key)));
    return change('unknown', 'unjudged', [keys, reasonInWords(reason).why], (run) =>
      gapsOf(run).some(([, own]) => own === reason),
    );
  });
  const going = sides.candidate.filter(({ running }) => running).length > MUCH * sides.candidate.length;
  const running = going ? [change('unknown', 'running', [], (run) => run.running)] : [];
  return { changes: [...broken, ...unjudged, ...running], unjudged: new Set(blind.baseline) };
}
