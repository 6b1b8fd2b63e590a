import { type PackedRun, unpackRun } from '../../archive/packed-run.js';
import type { Registry } from '../../archive/registry.js';
import {
  type Deployment,
  deploymentKey,
  isTrusted,
  type Release,
  releaseName,
  releaseOf,
} from '../../archive/registry-releases.js';
import type { Config } from '../../config/schema.js';
import { groupBy } from '../../ml/collections.js';
import { parseRunKey } from '../../runlog/run-key.js';
import type { LeftOut } from './job.js';

/** The times that the config keeps from every rebuild, in milliseconds. */
export const excludedTimes = ({ rebuild }: Config): [from: number, to: number][] =>
  rebuild.exclude.map(({ from, to }) => [Date.parse(from), Date.parse(to)]);

/** A run from a raw span archive has no summary. */
function servedBy(run: PackedRun): { release?: string | undefined; llms?: readonly string[] | undefined } {
  if (run.summary) return run.summary;
  try {
    const records = unpackRun(run);
    return {
      release: records.findLast(({ release }) => release)?.release,
      llms: records.flatMap(({ llm }) => llm ?? []),
    };
  } catch {
    return {};
  }
}

/** Keeps from a rebuild the runs of a release that is worse, or undecided while its service has a model. */
export class Quarantine {
  private readonly deployments: Map<string, Release[]>;
  private readonly counts = new Map<string, LeftOut>();
  private readonly latest = new Map<string, number>();

  constructor(
    private readonly registry: Registry,
    private readonly config: Config,
  ) {
    this.deployments = groupBy(registry.releases, deploymentKey);
  }

  get leftOut(): LeftOut[] {
    return [...this.counts.values()].slice(0, 20);
  }

  /** When the last run arrived that has been kept from a service's models. */
  lastHeld(service: string): number {
    return this.latest.get(service) ?? Number.NEGATIVE_INFINITY;
  }

  /** The release that keeps a run out, if any does. `served` is asked only where there are releases. */
  excludingRelease(
    deployment: Deployment,
    at: number,
    served: () => ReturnType<typeof servedBy>,
  ): { name: string; worse: boolean } | undefined {
    const releases = this.deployments.get(deploymentKey(deployment));
    if (!releases) return undefined;
    const { release: version, llms = [] } = served();
    if (version === undefined) return undefined;
    const release = releaseOf(releases, version, llms);
    // A version that came after the last review is undecided too.
    const fresh = at >= Math.max(releases.at(-1)!.since, Date.now() - 1000 * this.config.releases.wait_seconds);
    if (release ? isTrusted(release) : !fresh) return undefined;
    const worse = release?.status === 'held';
    const { service, environment } = deployment;
    if (!worse && !this.registry.current?.find({ service, environment })) return undefined;
    return { name: releaseName(release ?? { version }), worse };
  }

  holds(run: PackedRun): boolean {
    const deployment = parseRunKey(run.key);
    const release = this.excludingRelease(deployment, run.at, () => servedBy(run));
    if (!release) return false;
    const [{ service }, { name, worse }] = [deployment, release];
    const key = JSON.stringify([service, name, worse]);
    this.counts.set(key, { service, release: name, worse, runs: (this.counts.get(key)?.runs ?? 0) + 1 });
    this.latest.set(service, Math.max(run.at, this.lastHeld(service)));
    return true;
  }
}
