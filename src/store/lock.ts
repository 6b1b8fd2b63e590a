import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { createServer } from 'node:net';
import { InputError } from '../config/input-error.js';

export class FolderInUse extends InputError {}

const NAMESPACES: Partial<Record<NodeJS.Platform, string>> = { linux: '\0', win32: '\\\\?\\pipe\\' };

/**
 * Claims a folder for this process, and returns how to let it go. The claim is a named socket rather than a file,
 * because the system releases it even after kill -9. Only Linux and Windows have such names.
 */
export async function lockFolder(folder: string): Promise<() => void> {
  const namespace = NAMESPACES[process.platform];
  if (!namespace) return () => {};
  const name = createHash('sha256').update(realpathSync(folder)).digest('hex');
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen(`${namespace}agent-fsm-${name}`), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    throw new FolderInUse(`the data directory ${folder} is in use by another agent-fsm; give each its own`);
  }
  return () => void server.close();
}
