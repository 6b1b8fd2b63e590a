// The changes of status that need no test.
import {
  deploymentKey,
  isTrusted,
  type Release,
  releaseName,
  UNTESTED,
  withoutEarlyClaims,
} from '../../archive/registry-releases.js';
import { InputError } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { CLEARING_RUNS } from './looks.js';

export const isOverdue = ({ status, since }: Release, { releases }: Config, now: number): boolean =>
  status === 'undecided' && now >= since + 1000 * releases.wait_seconds;

export const expiredIfOverdue = (release: Release, config: Config, now: number): Release =>
  isOverdue(release, config, now) ? { ...release, status: 'expired' } : release;

/** To be no worse than a baseline that has lost its trust proves nothing, so such a release starts again. */
export function reconsidered(release: Release, earlier: readonly Release[]): Release {
  const { status, looks, baseline } = release;
  if (status === 'held' || status === 'accepted' || looks === 0 || !baseline) return release;
  const isSound = earlier.every((each) => isTrusted(each) || releaseName(each) !== releaseName(baseline));
  return isSound ? release : { ...release, ...UNTESTED, status: 'undecided' };
}

/** To accept twice changes nothing, so that a script which repeats it cannot keep a review from being stored. */
export function accept(all: readonly Release[], chosen: Release): readonly Release[] {
  if (chosen.status === 'accepted' && !chosen.provisional) return all;
  return all.with(all.indexOf(chosen), { ...chosen, status: 'accepted', provisional: undefined });
}

function byEvidence(release: Release, own: readonly Release[], config: Config, now: number): Release {
  const { baseline, verdict, runs } = release;
  if (!baseline) {
    if (release.provisional || own.some(({ looks }) => looks > 0))
      throw new InputError(`${releaseName(release)} is trusted as the first release, so there is nothing to undo`);
    return { ...release, provisional: true };
  }
  const isCleared = verdict !== 'too_few_runs' && runs.candidate >= CLEARING_RUNS;
  const status = verdict === 'worse' ? 'held' : isCleared ? 'cleared' : 'undecided';
  return expiredIfOverdue(withoutEarlyClaims({ ...release, status, unaccepted: now }), config, now);
}

/** Gives an accepted release the status of its evidence again. Later ones that rested on it start again. */
export function unaccept(all: readonly Release[], chosen: Release, config: Config, now: number): readonly Release[] {
  if (chosen.status !== 'accepted') return all;
  const own = all.filter((each) => deploymentKey(each) === deploymentKey(chosen));
  const changed = new Map<Release, Release>();
  for (const each of own)
    changed.set(each, reconsidered(each === chosen ? byEvidence(each, own, config, now) : each, [...changed.values()]));
  return all.map((each) => changed.get(each) ?? each);
}
