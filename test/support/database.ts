import { summaryToStore } from '../../src/archive/stored-summary.js';
import { Problems } from '../../src/database/problems.js';
import { searchRuns } from '../../src/database/runs.js';
import { Tables } from '../../src/database/tables.js';
import { Writer } from '../../src/database/write.js';
import { searchSchema } from '../../src/insights/run-views.js';

/** Through JSON, as from the archive or another worker. */
export const summariesIn = (engine) =>
  JSON.parse(JSON.stringify([...engine.runs.all.values()].flatMap((run) => summaryToStore(run) ?? [])));

/** A database in memory, with these summaries. */
export function databaseOf(summaries = []) {
  const tables = new Tables();
  const writer = new Writer(tables);
  const database = {
    tables,
    write: (batch) => writer.write(batch),
    put: (some) => writer.write({ runs: some.map((each) => JSON.stringify(each)) }),
    problems: (filter = {}) => new Problems(tables, filter).list(),
    search: ({ users, ...query } = {}) => searchRuns(tables, { ...searchSchema.parse(query), users }),
  };
  database.put(summaries);
  return database;
}

export const listProblems = (summaries, filter) => databaseOf(summaries).problems(filter);
