import { createReadStream, readdirSync, type Stats, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { causeOf, InputError } from '../config/input-error.js';

/** Somewhere to read spans from. */
export interface Source {
  name: string;
  /** In bytes and milliseconds, or 0 where unknown. */
  size: number;
  modified: number;
  /** It was found in a folder rather than named, so it may well be something else. */
  found: boolean;
  open(): AsyncIterable<Buffer>;
}

const fileSource = (name: string, { size, mtimeMs }: Stats, found: boolean): Source => ({
  name,
  size,
  modified: mtimeMs,
  found,
  open: () => createReadStream(name, { highWaterMark: 256 * 1024 }),
});

/** An ATIF trajectory comes first in its folder, since it names the files beside it that are parts of it. */
const placeOf = (name: string): string => name.replace(/(?<=^|[\\/])trajectory\.json$/, '');

/** The objects under `s3://bucket/prefix`. */
async function listBucket(address: string): Promise<Source[]> {
  const [, bucket = '', prefix = ''] = /^s3:\/\/([^/]*)(?:\/(.*))?$/s.exec(address)!;
  const { list, download } = await (await import('./bucket.js')).openBucket(bucket);
  return (await list(prefix)).flatMap(({ key, size, modified }) =>
    size > 0 ? { name: `s3://${bucket}/${key}`, size, modified, found: key !== prefix, open: () => download(key) } : [],
  );
}

async function expand(path: string): Promise<Source[]> {
  if (path === '-') return [{ name: 'standard input', size: 0, modified: 0, found: false, open: () => process.stdin }];
  if (path.startsWith('s3://')) return listBucket(path);
  const stats = statSync(path);
  if (!stats.isDirectory()) return [fileSource(path, stats, false)];
  const { compare } = new Intl.Collator('en', { numeric: true });
  return readdirSync(path, { recursive: true, encoding: 'utf8' })
    .filter((name) => !name.split(sep).some((part) => part.startsWith('.')))
    .sort((a, b) => compare(placeOf(a), placeOf(b)))
    .flatMap((name) => {
      const inner = statSync(join(path, name), { throwIfNoEntry: false });
      return inner?.isFile() ? [fileSource(join(path, name), inner, true)] : [];
    });
}

/** The files that paths name. A folder or bucket stands for everything in it, and `-` for standard input. */
export async function listSources(paths: readonly string[]): Promise<Source[]> {
  const lists = paths.map((path) =>
    expand(path).catch((error: unknown) => {
      throw new InputError(`cannot read ${path}: ${causeOf(error)}`);
    }),
  );
  return (await Promise.all(lists)).flat();
}
