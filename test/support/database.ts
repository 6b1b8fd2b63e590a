import { summaryToStore } from '../../src/archive/stored-summary.js';
import { Problems } from '../../src/database/problems.js';
import { searchRuns } from '../../src/database/runs.js';
import { Tables } from '../../src/database/tables.js';
import { Writer } from '../../src/database/write.js';
import { searchSchema } from '../../src/insights/runs/views.js';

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

/** The summary of a one-step trace, for tests that need many or exact times. */
export const summary = (id, { service = 'shop', ...fields } = {}) => ({
  ...{
    key: JSON.stringify([service, fields.environment ?? '', 'trace', `${id}`]),
    service,
    unit: 'trace',
    id: `${id}`,
    ids: [`${id}`],
  },
  ...{ start: 0, end: 0, since: 1, at: 1, spans: 1, steps: 1, agents: [], llms: [], findings: [], checks: {} },
  ...{ path: { symbols: ['tool:a'], steps: '0', turns: [[0, `${id}`]] }, ...fields },
});
