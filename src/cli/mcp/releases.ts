import { isWithin } from '../../insights/runs/filter.js';
import { FILTERS } from './problems.js';
import { pageOf, paging, tool } from './tool.js';

const MAX_CHANGES = 8;

export const RELEASE_TOOLS = {
  list_releases: tool(
    'Says of each release, newest first, whether it behaves worse than the one before, and what changed.',
    { service: FILTERS.service, ...paging(5) },
    async ({ source }, { service, ...place }) => {
      const all = (await source.releases()).filter((release) => isWithin({ service }, release));
      const { items, ...page } = pageOf(all, place);
      const releases = items.map(({ changes, ...release }) => ({
        ...release,
        changes: changes
          .slice(0, MAX_CHANGES)
          .map(({ direction, what, examples }) => ({ direction, what, examples: examples?.slice(0, 2) })),
        changes_left_out: Math.max(0, changes.length - MAX_CHANGES) || undefined,
      }));
      const undecided = items.filter(({ verdict }) => verdict === 'too_few_runs');
      const not_judged =
        all.length === 0
          ? [{ what: 'Nothing was compared. That takes runs of two values of service.version.' }]
          : undecided.map(({ service, version }) => ({
              service,
              what: `${version} has too few runs that can be judged.`,
            }));
      return { releases, ...page, not_judged };
    },
  ),
};
