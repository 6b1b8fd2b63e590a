// Reads files as the commands do, in this process.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseConfig } from '../../src/config/parse.js';
import { stepsIn } from '../../src/engine/runs/summary.js';
import { readBatches } from '../../src/files/read.js';
import { listSources } from '../../src/files/sources.js';
import { replayRun } from '../../src/insights/runs/replay.js';
import { collectRuns } from '../../src/training/collect.js';
import { scratch } from './processes.js';

const config = parseConfig({});

/** A folder that holds these files, by their paths within it. */
export function folderOf(files) {
  const { folder } = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A step's symbol, with > before a sub-agent's and ! after one that failed. */
const spelt = ({ action, failed, source }) =>
  `${source.subagent ? '>' : ''}${action.symbol.replace(/^(?:tool|assistant):/, '')}${failed ? '!' : ''}`;

/** The runs in a folder of these files, earliest first, and the warnings. */
export async function runsIn(files) {
  const [folder, runs, warnings] = [folderOf(files), [], []];
  const warn = (message) => warnings.push(message.replaceAll(`${folder}/`, ''));
  for await (const packed of collectRuns(readBatches(await listSources([folder]), { warn }), config)) {
    const { summary, cursors } = replayRun(packed, undefined, config);
    const steps = stepsIn(cursors);
    const found = summary.findings.map(({ name }) => name);
    runs.push({
      ...summary,
      found,
      calls: steps.filter(({ action }) => action.tool).length,
      spelt: steps.map(spelt).join(' '),
    });
  }
  return { runs: runs.sort((a, b) => a.start - b.start), warnings };
}
