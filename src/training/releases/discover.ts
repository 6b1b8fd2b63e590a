import { isTrusted, type Release, UNTESTED } from '../../archive/registry-releases.js';
import { frequencies, groupBy } from '../../ml/collections.js';
import { arrivalOf } from './arrival.js';
import type { VersionedRun } from './census.js';
import { withFirstBaseline } from './first-baseline.js';

const KEPT = { latest: 50, held: 20 };
const MOST_LLMS = 16;

const newRelease = ({ service, environment, version, at }: VersionedRun, llm?: string): Release => ({
  service,
  environment,
  version,
  llm,
  llms: [],
  since: at,
  last: at,
  status: 'undecided',
  ...UNTESTED,
});

/** A version's releases. An agent that sends a share of its runs to a second LLM is still one release. */
function releasesOf(runs: VersionedRun[], known: Release[]): Release[] {
  const first = known.find(({ llm }) => !llm) ?? newRelease(runs[0]!);
  const [own, later] = [[...first.llms], known.filter(({ llm }) => llm)];
  for (const [llm, count] of frequencies(runs.flatMap(({ llms }) => llms))) {
    if (own.includes(llm) || later.some((each) => each.llm === llm) || own.length + later.length >= MOST_LLMS) continue;
    const without = runs.findIndex(({ llms }) => llms.includes(llm));
    const arrival = arrivalOf(without, count, runs.length);
    if (arrival === 'late') later.push(newRelease(runs[without]!, llm));
    else if (arrival === 'early') own.push(llm);
  }
  return [{ ...first, llms: own }, ...later];
}

/** One deployment's releases, oldest first: those that are known, and those that its runs now show. */
export function discover(runs: readonly VersionedRun[], known: readonly Release[]): Release[] {
  const versions = groupBy(runs, ({ version }) => version);
  const before = groupBy(known, ({ version }) => version);
  const seen = [...new Set([...before.keys(), ...versions.keys()])]
    .flatMap((version) => {
      const [own, releases = []] = [versions.get(version), before.get(version)];
      return own ? releasesOf(own, releases) : releases;
    })
    .sort((a, b) => a.since - b.since);
  const all = withFirstBaseline(seen, runs, known.length === 0);
  const kept = new Set([
    ...all.slice(-KEPT.latest),
    ...all.filter(({ status }) => status === 'held').slice(-KEPT.held),
    all.findLast(isTrusted),
  ]);
  return all.filter((each) => kept.has(each));
}
