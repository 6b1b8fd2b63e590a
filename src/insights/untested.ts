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

/** What could not judge one side as it did the other. */
export interface BlindSpots {
  /** Findings and rules. */
  checks: ReadonlySet<string>;
  /** Without it, a call that failed may pass for one that worked. */
  content: boolean;
}

/** Each finding and rule that could not judge a run, with the reason. A run that died is counted as that. */
const gapsIn = ({ checks, open }: Behaviour): [key: string, reason: string][] =>
  open ? [] : unjudgedIn(checks).filter(([key, reason]) => !LEARNED.has(key) && reason !== 'switched_off');

/** What far more of some runs have than of the others, and beyond chance. */
function farCommoner(
  runs: readonly Behaviour[],
  others: readonly Behaviour[],
  read: (run: Behaviour) => string[],
): string[] {
  const [own, theirs] = [frequencies(runs.flatMap(read)), frequencies(others.flatMap(read))];
  return [...own].flatMap(([name, count]) => {
    const other = theirs.get(name) ?? 0;
    const apart = wilson(count, runs.length)[0] > wilson(other, others.length)[1];
    return apart && count / runs.length > other / others.length + MUCH ? name : [];
  });
}

const checksIn = (run: Behaviour): string[] => gapsIn(run).map(([key]) => key);

function blindSpots(runs: readonly Behaviour[], others: readonly Behaviour[]): BlindSpots {
  const reasons = farCommoner(runs, others, (run) => [...new Set(gapsIn(run).map(([, reason]) => reason))]);
  const affected = runs.flatMap((run) => gapsIn(run).flatMap(([key, reason]) => (reasons.includes(reason) ? key : [])));
  return {
    checks: new Set([...farCommoner(runs, others, checksIn), ...affected]),
    content: reasons.includes('no_content'),
  };
}

/** The rules that left more than a few runs unjudged, whatever they did on the other side. */
const uncheckedRules = (runs: readonly Behaviour[]): string[] =>
  [...frequencies(runs.flatMap(checksIn))].flatMap(([key, count]) =>
    subjectOf(key).rule !== undefined && count > FEW * runs.length ? key : [],
  );

const rulesIn = (runs: readonly Behaviour[]): Set<string> =>
  new Set(runs.flatMap(({ findings }) => findings.flatMap(([key]) => subjectOf(key).rule ?? [])));

/** It reads every run, also those of a task that one side lacks. */
export function untestedChanges(sides: Runs): { changes: Change[]; unseen: BlindSpots } {
  const blind = eachSide(sides, blindSpots);
  if (sides.baseline.length === 0) return { changes: [], unseen: blind.baseline };
  const sample = { runs: [...sides.baseline, ...sides.candidate], weights: sides.baseline.map(() => 1) };
  const change = (
    direction: Direction,
    kind: Trait['kind'],
    names: string[],
    shows: (run: Behaviour) => unknown,
  ): Change => changeOf({ kind, names, rows: rowsWhere(sample.runs, shows) }, sample, direction);
  const { baseline: before, candidate: after } = eachSide(sides, rulesIn);
  const broken = [...after]
    .filter((rule) => !before.has(rule))
    .map((rule) =>
      change(blind.baseline.checks.has(`rule ${rule}`) ? 'unknown' : 'worse', 'rule', [rule], (run) =>
        rulesIn([run]).has(rule),
      ),
    );
  const doubts = new Set([...blind.candidate.checks, ...uncheckedRules(sides.candidate)]);
  const gapsOf = (run: Behaviour): [string, string][] => gapsIn(run).filter(([key]) => doubts.has(key));
  const byReason = groupBy(sides.candidate.flatMap(gapsOf), ([, reason]) => reason);
  const unjudged = [...byReason].map(([reason, gaps]) => {
    const keys = new Intl.ListFormat('en-GB').format(new Set(gaps.map(([key]) => key)));
    return change('unknown', 'unjudged', [keys, reasonInWords(reason).why], (run) =>
      gapsOf(run).some(([, own]) => own === reason),
    );
  });
  const going = sides.candidate.filter(({ running }) => running).length > MUCH * sides.candidate.length;
  const running = going ? [change('unknown', 'running', [], (run) => run.running)] : [];
  return { changes: [...broken, ...unjudged, ...running], unseen: blind.baseline };
}
