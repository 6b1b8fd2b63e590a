// What the service can ask of the database's thread.

import { isLabelList } from '../../archive/packed-run.js';
import { type Release, type ReleaseName, releaseOf } from '../../archive/registry-releases.js';
import { stateOf, type Update } from '../../archive/state.js';
import { summaryIn } from '../../archive/stored-summary.js';
import type { ProblemFingerprint } from '../../archive/triage.js';
import type { Config } from '../../config/schema.js';
import type { Database } from '../../database/database.js';
import { daysOf, Problems } from '../../database/problems.js';
import { type Retention, type Selection, sweep, toDelete, upkeep } from '../../database/retention.js';
import { verdictsOn } from '../../database/rows.js';
import {
  awaitedRuns,
  findRuns,
  latestRuns,
  listServices,
  profilesIn,
  sampleRuns,
  searchRuns,
  type Usable,
} from '../../database/runs.js';
import type { Hashed } from '../../database/scope.js';
import type { Batch } from '../../database/write.js';
import type { Filter, Within } from '../../insights/runs/filter.js';
import { type Search, viewOf } from '../../insights/runs/views.js';
import { MigratingArchive } from '../../migrations/archive.js';
import { symbolsOf } from '../../runlog/path.js';
import type { Damage } from '../../store/damage.js';
import type { Segment } from '../../store/segments.js';
import { type ScanRequest, scan } from '../notify/scan.js';

/** A picture is drawn from this many runs. */
const RUNS_DRAWN = 500;

/** One file of the archive, as the service last knew it. */
export interface ArchiveFile {
  dataDir: string;
  config: Pick<Config, 'archive' | 'keyring'>;
  store: 'runs' | 'labels';
  segment: Segment;
}

function read({ dataDir, config, store, segment }: ArchiveFile): { batch: Batch; damage: Damage[] } {
  const damage: Damage[] = [];
  const archive = new MigratingArchive(dataDir, config, (each) => damage.push(each));
  if (store === 'runs')
    return { damage, batch: { runs: archive.runsIn(segment).map((run) => JSON.stringify(summaryIn(run))) } };
  const pairs = archive.labels.read(segment, isLabelList).flat();
  return { damage, batch: { labels: pairs.map(([id, outcome]) => [id, outcome, segment.modified]) } };
}

export function callsOn(database: Database) {
  const { tables } = database;
  return {
    records: () => tables.records(),
    /** Makes its copy of the state the same as this, and gives the files of the archive that it has read. */
    begin(records: Update[]) {
      const written = database.write({ state: stateOf(tables.records()).differenceTo(stateOf(records)) });
      return { ...written, files: tables.sql.all<[name: string, bytes: number]>('SELECT name, bytes FROM files') };
    },
    write: (batch: Batch) => database.write(batch),
    load(file: ArchiveFile, files: Batch['files']) {
      const { batch, damage } = read(file);
      return { ...database.write({ ...batch, files }), damage };
    },
    scrub: (from: number | undefined) => database.scrub(from),
    checkpoint: () => database.checkpoint(),
    upkeep: (retention: Retention) => upkeep(tables, retention),
    sweep: (before: number) => sweep(tables, before),
    toDelete: (selection: Selection) => toDelete(tables, selection),
    scan: (request: ScanRequest) => scan(tables, request),
    awaited: (idleMs: number) => awaitedRuns(tables, idleMs),

    problems: (filter: Hashed<Filter>) => new Problems(tables, filter).list(),
    days: (fingerprint: ProblemFingerprint) => daysOf(tables, fingerprint),
    search: (search: Hashed<Search>) => searchRuns(tables, search),
    services: (within: Within) => listServices(tables, within),
    profiles: (service: string) => profilesIn(tables, (profile) => profile.service === service),
    sample: (usable: Usable, count: number) => sampleRuns(tables, usable, count),
    findings: (id: string, service: string) =>
      findRuns(tables, id, { service }).find((run) => run.id === id)?.findings ?? [],
    summary: (id: string, within: Within) => findRuns(tables, id, within)[0],
    /** For each of these ids, all that its runs may be labelled by. Without a run, that is nothing. */
    labelIds: (ids: string[], within: Within) =>
      ids.map((id) => findRuns(tables, id, within).flatMap((run) => run.ids)),
    run(id: string, within: Within) {
      const [run] = findRuns(tables, id, within);
      return run && viewOf(run, verdictsOn(tables, run));
    },
    /** The symbols and outcomes of a run and of its service's latest others. */
    pathsAround(id: string, within: Within) {
      const [own] = findRuns(tables, id, within);
      if (!own) return undefined;
      const others = latestRuns(tables, (profile) => profile.service === own.service, RUNS_DRAWN + 1);
      return [...others.filter(({ key }) => key !== own.key).slice(0, RUNS_DRAWN), own]
        .filter(({ path }) => path.steps)
        .map((run) => ({ run: { outcome: verdictsOn(tables, run).outcome }, symbols: symbolsOf(run.path) }));
    },
    /** The symbols of the latest runs of one of a deployment's releases. */
    releasePaths(releases: Release[], { version, llm }: ReleaseName) {
      const { service, environment } = releases[0]!;
      const runs = latestRuns(
        tables,
        (each) =>
          each.release === version &&
          each.service === service &&
          each.environment === environment &&
          releaseOf(releases, version, each.llms)?.llm === llm,
        RUNS_DRAWN,
      );
      return runs.filter(({ path }) => path.steps).map(({ path }) => symbolsOf(path));
    },
  };
}

export type Calls = ReturnType<typeof callsOn>;
