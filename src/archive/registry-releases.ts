import { z } from 'zod';
import type { Kind } from './state.js';

const nameSchema = z.object({
  version: z.string(),
  /** An LLM that came later, under the same version. */
  llm: z.string().optional(),
});

const changeSchema: z.ZodType<{ what: string; direction: string }> = z.looseObject({
  what: z.string(),
  direction: z.string(),
});

export const releaseSchema = nameSchema.extend({
  service: z.string(),
  environment: z.string().optional(),
  /** The LLMs that its version has had from the start. */
  llms: z.array(z.string()),
  /** In milliseconds: when its first run arrived, and the latest that has been looked at. */
  since: z.number(),
  last: z.number(),
  /** Rebuilds leave out a release that is `undecided` or `held`. A service's first release is `accepted`. */
  status: z.enum(['undecided', 'held', 'cleared', 'expired', 'accepted']),
  /** It is `accepted` only for seeming the oldest, and gives way if an older one turns out to run beside it. */
  provisional: z.literal(true).optional(),
  /** In milliseconds: when an operator last undid its acceptance. */
  unaccepted: z.number().optional(),
  baseline: nameSchema.optional(),
  verdict: z.enum(['worse', 'better', 'changed', 'same', 'too_few_runs']),
  /** As the comparison gave them, the worst first. */
  changes: z.array(changeSchema),
  runs: z.object({ baseline: z.number(), candidate: z.number() }),
  detectable: z.number().optional(),
  /** How many of its looks are spent. */
  looks: z.number(),
});

/** A look that finds no harm in a release's first runs does not show that it is fine. */
export const withoutEarlyClaims = (release: Release): Release =>
  release.status === 'undecided' || release.status === 'expired'
    ? {
        ...release,
        verdict: 'too_few_runs',
        changes: release.changes.filter(({ direction }) => direction === 'unknown'),
        detectable: undefined,
      }
    : release;

/** By deployment, oldest first. */
export const RELEASES: Kind<readonly Release[]> = { name: 'releases' };

export type Release = z.infer<typeof releaseSchema>;
export type ReleaseName = z.infer<typeof nameSchema>;
/** Releases follow one another within one service and environment. */
export type Deployment = Pick<Release, 'service' | 'environment'>;

export const deploymentKey = ({ service, environment }: Deployment): string => JSON.stringify([service, environment]);
export const releaseKey = (release: Deployment & ReleaseName): string =>
  JSON.stringify([release.service, release.environment, release.version, release.llm]);
export const releaseName = ({ version, llm }: ReleaseName): string => (llm ? `${version} with ${llm}` : version);

export const UNTESTED = {
  verdict: 'too_few_runs',
  changes: [],
  runs: { baseline: 0, candidate: 0 },
  detectable: undefined,
  looks: 0,
} satisfies Partial<Release>;

export const isTrusted = ({ status }: Release): boolean => status !== 'undecided' && status !== 'held';

/** Of one deployment's releases, the one that a run with this version and these LLMs belongs to. */
export const releaseOf = (
  releases: readonly Release[],
  version: string,
  llms: readonly string[],
): Release | undefined =>
  releases.findLast((each) => each.version === version && (!each.llm || llms.includes(each.llm)));
