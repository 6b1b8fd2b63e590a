// The changes that need no test: a rule that is newly broken, and evidence that is missing.
import { type Checks, unjudgedIn } from '../../engine/runs/checks.js';
import { frequencies, groupBy } from '../../ml/collections.js';
import { wilson } from '../../ml/statistics.js';
import { keyOf, subjectOf } from '../../risk/alarm-policy.js';
import { reasonInWords } from '../coverage/unjudged.js';
import { type Behaviour, LEARNED } from './behaviour.js';
import { type Change, changeOf } from './change.js';
import type { Runs } from './sides.js';
import { rowsWhere } from './traits.js';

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

/** A finding or rule that could not judge a run, with the reason. */
type Gap = [key: string, reason: string];

/** Most runs share their checks. */
const known = new WeakMap<Checks, Gap[]>();

/** A run that died has none, since it is counted as that. */
function gapsIn({ checks, open }: Behaviour): Gap[] {
  if (!known.has(checks))
    known.set(
      checks,
      unjudgedIn(checks).filter(([key, reason]) => !LEARNED.has(key) && reason !== 'switched_off'),
    );
  return open ? [] : known.get(checks)!;
}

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

function blindSpotsOf(runs: readonly Behaviour[], others: readonly Behaviour[]): BlindSpots {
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

/** The share of each side's runs that show something, with no pairing. */
function shareOf(
  { baseline, candidate }: Runs,
  what: Pick<Change, 'direction' | 'kind' | 'names'>,
  shows: (run: Behaviour) => unknown,
): Change {
  const runs = [...baseline, ...candidate];
  return changeOf({ ...what, rows: rowsWhere(runs, shows) }, { runs, weights: baseline.map(() => 1) }, what.direction);
}

function newlyBroken(sides: Runs, blindSpots: BlindSpots): Change[] {
  const before = rulesIn(sides.baseline);
  return [...rulesIn(sides.candidate)]
    .filter((rule) => !before.has(rule))
    .map((rule) => {
      const direction = blindSpots.checks.has(keyOf({ name: 'rule', rule })) ? 'unknown' : 'worse';
      return shareOf(sides, { direction, kind: 'rule', names: [rule] }, (run) => rulesIn([run]).has(rule));
    });
}

/** One change for each reason why the candidate was not seen well enough. */
function missingEvidence(sides: Runs): Change[] {
  const { baseline, candidate } = sides;
  const keys = new Set([...blindSpotsOf(candidate, baseline).checks, ...uncheckedRules(candidate)]);
  const gapsOf = (run: Behaviour): Gap[] => gapsIn(run).filter(([key]) => keys.has(key));
  const unjudged = [...groupBy(candidate.flatMap(gapsOf), ([, reason]) => reason)].map(([reason, gaps]) => {
    const names = [new Intl.ListFormat('en-GB').format(new Set(gaps.map(([key]) => key))), reasonInWords(reason).why];
    return shareOf(sides, { direction: 'unknown', kind: 'unjudged', names }, (run) =>
      gapsOf(run).some(([, own]) => own === reason),
    );
  });
  if (candidate.filter(({ running }) => running).length <= MUCH * candidate.length) return unjudged;
  return [...unjudged, shareOf(sides, { direction: 'unknown', kind: 'running', names: [] }, (run) => run.running)];
}

/** It reads every run, also those of a task that one side lacks. The `blindSpots` are the baseline's. */
export function untestedChanges(sides: Runs): { changes: Change[]; blindSpots: BlindSpots } {
  const blindSpots = blindSpotsOf(sides.baseline, sides.candidate);
  return {
    changes: sides.baseline.length > 0 ? [...newlyBroken(sides, blindSpots), ...missingEvidence(sides)] : [],
    blindSpots,
  };
}
