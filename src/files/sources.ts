import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { causeOf, InputError } from '../config/input-error.js';

/** Somewhere to read spans from. */
export interface Source {
  name: string;
  /** In bytes, or 0 where unknown. */
  size: number;
  /** It was found in a folder rather than named, so it may well be something else. */
  found: boolean;
  open(): AsyncIterable<Buffer>;
}

const fileSource = (name: string, size: number, found: boolean): Source => ({
  name,
  size,
  found,
  open: () => createReadStream(name, { highWaterMark: 256 * 1024 }),
});

function expand(path: string): Source[] {
  if (path === '-') return [{ name: 'standard input', size: 0, found: false, open: () => process.stdin }];
  const stats = statSync(path);
  if (!stats.isDirectory()) return [fileSource(path, stats.size, false)];
  return readdirSync(path, { recursive: true, encoding: 'utf8' })
    .filter((name) => !name.split(sep).some((part) => part.startsWith('.')))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .flatMap((name) => {
      const inner = statSync(join(path, name), { throwIfNoEntry: false });
      return inner?.isFile() ? [fileSource(join(path, name), inner.size, true)] : [];
    });
}

/** The files that paths name: a folder stands for everything in it that is not hidden, and `-` for standard input. */
export function listSources(paths: readonly string[]): Source[] {
  return paths.flatMap((path) => {
    try {
      return expand(path);
    } catch (error) {
      throw new InputError(`cannot read ${path}: ${causeOf(error)}`);
    }
  });
}
