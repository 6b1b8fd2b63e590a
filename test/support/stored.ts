import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fromBase64 } from '../../src/runlog/packing.js';

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

/** The files of a folder as one text, a byte to a character, with the logs in them decoded. */
export const contentOf = (folder) =>
  filesIn(folder)
    .map((path) => readFileSync(path, 'latin1').replace(/"log":"([^"]*)"/g, (_, log) => fromBase64(log)))
    .join();
