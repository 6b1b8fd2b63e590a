// A release is tested several times as its runs come in (a group sequential test). `looks` counts those interim tests.
import { type Release, withoutEarlyClaims } from '../../archive/registry-releases.js';
import type { Config } from '../../config/schema.js';
import type { Behaviour } from '../../insights/compare/behaviour.js';
import { compare } from '../../insights/compare/comparison.js';
import { finish } from '../../otlp/work.js';

/** The chance of a false claim over all tests. It leaves a margin under the 5% that is promised. */
const ALPHA = 0.03;
/** A release is tested as its finished runs reach each of these numbers. The tests share `ALPHA` equally (Bonferroni). */
const TEST_SIZES = [20, 30, 45, 70, 100, 150, 200, 300, 450, 700, 1000];
export const FEWEST_RUNS = TEST_SIZES[0]!;
export const MOST_RUNS = TEST_SIZES.at(-1)!;
/** A release that is not worse at this many runs is cleared. The later tests can still find it worse. */
export const CLEARING_RUNS = 100;

const testsAt = (runs: number): number => TEST_SIZES.filter((each) => each <= runs).length;

export const hasLooksLeft = ({ status, looks }: Release): boolean => status !== 'accepted' && looks < TEST_SIZES.length;

export const isTestDue = (release: Release, baseline: number, candidate: number): boolean =>
  hasLooksLeft(release) && baseline >= FEWEST_RUNS && testsAt(candidate) > release.looks;

/** Tests a release if that is due. Tests that its runs have raced past give their share to this one. */
export function look(
  release: Release,
  baseline: readonly Behaviour[],
  candidate: readonly Behaviour[],
  { releases }: Config,
): Release {
  if (!isTestDue(release, baseline.length, candidate.length)) return release;
  const looks = testsAt(candidate.length);
  const alpha = (ALPHA * (looks - release.looks)) / TEST_SIZES.length;
  const failOnCost = releases.fail_on.includes('cost');
  const { verdict, changes, runs, detectable } = finish(compare(baseline, candidate, { alpha, failOnCost }));
  // Harm that has been shown stands, as does a verdict that a later test lacks the evidence to revise.
  const stands = release.verdict === 'worse' || (release.status === 'cleared' && verdict === 'too_few_runs');
  if (stands && verdict !== 'worse') return { ...release, looks };
  const unharmed = verdict !== 'too_few_runs' && candidate.length >= CLEARING_RUNS ? 'cleared' : release.status;
  const status = verdict === 'worse' ? 'held' : unharmed;
  return withoutEarlyClaims({ ...release, looks, verdict, changes, runs, detectable, status });
}
