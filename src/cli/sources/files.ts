import { outcomeFor } from '../../archive/packed-run.js';
import { summaryToStore } from '../../archive/stored-summary.js';
import { InputError } from '../../config/input-error.js';
import type { Outcome } from '../../config/outcome.js';
import type { Config } from '../../config/schema.js';
import { conversationsIn } from '../../conversation/read.js';
import { Problems } from '../../database/problems.js';
import { findRuns, searchRuns } from '../../database/runs.js';
import { Tables } from '../../database/tables.js';
import { Writer } from '../../database/write.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { readLabelFile } from '../../files/labels.js';
import { Instrumentations } from '../../insights/coverage/instrumentations.js';
import { replayRun } from '../../insights/runs/replay.js';
import { viewOf } from '../../insights/runs/views.js';
import type { Models } from '../../model/models.js';
import { collectRuns } from '../../training/collect.js';
import { Input, unmatchedLabels } from '../input.js';
import { counted, status, warn } from '../terminal.js';
import type { RunId, RunSource } from './source.js';

const MAX_WARNINGS = 20;

export interface Files {
  paths: string[];
  config: Config;
  models: Models | undefined;
  /** The label file. */
  labels: string | undefined;
  /** Hears of what is left out. */
  onWarning?: (message: string) => void;
}

/** Reads the files into a database in memory. Conversations are not kept, so those take another reading. */
export async function fileSource(files: Files): Promise<RunSource> {
  const { paths, config, models, labels: path, onWarning = warn } = files;
  const labels = path === undefined ? undefined : readLabelFile(path);
  const input = new Input(paths, onWarning);
  const tables = new Tables();
  const writer = new Writer(tables);
  tables.sql.exec('BEGIN');
  const unknown = new Set<string>();
  const outcomes = new Map<string, Outcome>();
  const instrumentations = new Instrumentations();
  let [runs, matched] = [0, false];
  for await (const packed of collectRuns(input, config, instrumentations)) {
    const run = summaryToStore(replayRun(packed, models, config, packed.at));
    if (!run) continue;
    const label = labels && outcomeFor(packed, labels);
    const outcome = label ?? packed.outcome;
    // A file that has been read to its end shows every trace that joins a conversation as a part of it.
    writer.put({ ...run, fragment: undefined }, outcome);
    if (outcome) outcomes.set(run.key, outcome);
    if (++runs % 100 === 0) status(`judging: ${counted(runs, 'run')}`);
    matched ||= label !== undefined;
    if (models && ![undefined, ...run.agents].some((agent) => models.find({ ...run, agent }))) unknown.add(run.service);
  }
  status('');
  if (runs === 0) throw new InputError(input.noSteps);
  if (labels?.size && !matched) throw unmatchedLabels(path);
  for (const service of [...unknown].slice(0, MAX_WARNINGS))
    onWarning(`${config.model} has no model for the service ${service}`);

  function summaryOf({ id, ...within }: RunId): RunSummary {
    const [run] = findRuns(tables, id, within);
    if (!run) throw new InputError('no run in the files has this trace or conversation id');
    return run;
  }
  const view = (run: RunSummary) => viewOf(run, { outcome: outcomes.get(run.key), feedback: undefined });
  return {
    problems: async (filter) => new Problems(tables, filter).list(),
    async search(search) {
      const found = searchRuns(tables, search);
      return { ...found, runs: found.runs.map((row) => ({ ...row, outcome: outcomes.get(summaryOf(row).key) })) };
    },
    run: async (id) => view(summaryOf(id)),
    async conversations(ids) {
      const found = await conversationsIn(new Input(paths, () => {}), ids.map(summaryOf), config);
      return found.map((each) => each ?? 'its spans are no longer in the files');
    },
    releases: async () => (await import('./file-releases.js')).releasesIn(paths, labels, config, models),
    instrumentations: async () => instrumentations.of,
  };
}
