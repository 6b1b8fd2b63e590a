import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lockFolder } from './lock.js';

const PREFIX = 'agent-fsm-serve-';
/** A folder that is younger may not have been claimed yet. */
const YOUNG_MS = 10_000;

async function removeIfAbandoned(folder: string): Promise<void> {
  if (Date.now() - statSync(folder).mtimeMs < YOUNG_MS) return;
  const unlock = await lockFolder(folder);
  try {
    rmSync(folder, { recursive: true, force: true });
  } finally {
    unlock();
  }
}

/**
 * A folder that lasts as long as the process. Those that a killed process left are removed, since they take room and may
 * hold runs that have since been deleted. Only Linux can tell which those are.
 */
export async function temporaryFolder(): Promise<string> {
  const others = process.platform === 'linux' ? readdirSync(tmpdir()).filter((name) => name.startsWith(PREFIX)) : [];
  await Promise.allSettled(others.map((name) => removeIfAbandoned(join(tmpdir(), name))));
  const path = mkdtempSync(join(tmpdir(), PREFIX));
  process.on('exit', () => rmSync(path, { recursive: true, force: true }));
  await lockFolder(path);
  return path;
}
