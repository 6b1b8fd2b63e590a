import { createWriteStream, existsSync, realpathSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { causeOf, InputError } from '../config/input-error.js';

type Content = Iterable<string | Buffer> | AsyncIterable<string | Buffer>;

/**
 * Writes a file whole or not at all, so that a failure leaves the old one. `-` is standard output.
 * A new file gets `mode`, less the umask. One that is replaced is left no more open than it was.
 */
export async function writeWhole(path: string, content: Content, mode = 0o666): Promise<void> {
  if (path === '-' || path === '/dev/stdout') return pipeline(content, process.stdout, { end: false });
  const target = existsSync(path) ? realpathSync(path) : path;
  const draft = `${target}.${process.pid}.tmp`;
  try {
    const old = statSync(target, { throwIfNoEntry: false });
    // A device or a pipe must not be replaced.
    if (old && !old.isFile()) return await pipeline(content, createWriteStream(target));
    await mkdir(dirname(target), { recursive: true });
    await pipeline(content, createWriteStream(draft, { flush: true, mode: old ? old.mode & 0o777 : mode }));
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw (error as NodeJS.ErrnoException).syscall ? new InputError(`cannot write ${path}: ${causeOf(error)}`) : error;
  }
}
