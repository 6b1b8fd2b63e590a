import { closeSync, openSync, readSync } from 'node:fs';
import type { Segment, SegmentLog } from '../store/segments.js';

/** The version in a file's first bytes, or NaN. Whatever reads the file reports one that cannot be read. */
function statedVersion(file: string): number {
  const start = Buffer.alloc(64);
  try {
    const descriptor = openSync(file, 'r');
    try {
      readSync(descriptor, start);
    } finally {
      closeSync(descriptor);
    }
  } catch {}
  return Number(/"version":(\d+)/.exec(String(start))?.[1]);
}

/** The segments that an earlier release wrote, or whose header no longer says. */
export const outdatedIn = (log: SegmentLog): Segment[] =>
  log.segments.filter(({ id }) => !(statedVersion(log.path(id)) >= log.format.version));
