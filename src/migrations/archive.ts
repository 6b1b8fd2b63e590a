// Version 1 of the archive held a run's records as deflated JSON, and version 2 as an untagged log. Nothing was sealed
// before version 4.

import { inflateRawSync } from 'node:zlib';
import { Archive } from '../archive/archive.js';
import { isPackedRun, type PackedRun, packRecords } from '../archive/packed-run.js';
import { isObject } from '../otlp/json-document.js';
import type { Work } from '../otlp/work.js';
import { writeLog } from '../runlog/lines.js';
import { fromBase64, toBase64 } from '../runlog/packing.js';
import { outdatedIn } from './segments.js';
import { fromJson, isUntagged, readAnyLog } from './untagged.js';

/** A run in today's form. One that cannot be read keeps its damage, for a rebuild to report. */
export function migrateRun({ records, ...run }: PackedRun & { records?: string }): PackedRun {
  if (records !== undefined) {
    try {
      const stored: object[] = JSON.parse(String(inflateRawSync(Buffer.from(records, 'base64'))));
      return { ...run, log: packRecords(stored.map(fromJson)) };
    } catch {
      return { ...run, log: toBase64('\0') };
    }
  }
  if (!isUntagged(fromBase64(run.log.slice(0, 4)))) return run;
  const { lines, fault } = readAnyLog(fromBase64(run.log));
  return fault ? run : { ...run, log: toBase64(writeLog(lines)) };
}

/** An archive that gives the runs of every version in today's form, and can rewrite its older files. */
export class MigratingArchive extends Archive {
  /** The segments that earlier releases wrote, and that have yet to be sealed. */
  private readonly unsealed = outdatedIn(this.runs);

  protected override readonly isRun = (value: unknown): value is PackedRun =>
    isPackedRun(value) || (isObject(value) && isPackedRun({ ...value, log: value.records }));

  override *readRuns(): Generator<PackedRun> {
    for (const run of super.readRuns()) yield migrateRun(run);
  }

  /** Call between calls of `maintain`: seals one segment of an earlier release. One that fails waits for the next start. */
  *sealing(): Work<void> {
    const segment = this.unsealed.pop();
    if (!segment) return;
    const lines: string[] = [];
    for (const run of this.runsIn(segment)) {
      lines.push(this.lineOf(migrateRun(run)));
      yield;
    }
    // With none, retention has taken it, or the disk could not read it.
    if (lines.length > 0) this.runs.replace(segment, lines);
  }
}
