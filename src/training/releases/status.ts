// The changes of status that need no test.
import type { Release } from '../../archive/registry-releases.js';
import type { Config } from '../../config/schema.js';

export const isOverdue = ({ status, since }: Release, { releases }: Config, now: number): boolean =>
  status === 'undecided' && now >= since + 1000 * releases.wait_seconds;

export const expiredIfOverdue = (release: Release, config: Config, now: number): Release =>
  isOverdue(release, config, now) ? { ...release, status: 'expired' } : release;
