import { DAY } from '../archive/archive.js';

/** The database is a view of the logs or topics, so one of another version is built again. */
export const VERSION = 1;

export const HOUR = DAY / 24;

/**
 * Triggers keep these sums for each hour and day in which runs ended, by one column, so that a list of problems reads
 * no run. Those under `most` are the largest that there has been.
 */
export const COUNTED = {
  runs: { by: 'profile', sums: ['succeeded', 'failed', 'unlabelled'], most: ['started', 'cut_at'] },
  showings: {
    by: 'facet',
    sums: ['alarmed', 'raised', 'marked_right', 'marked_wrong', 'labelled', 'failed', 'metered', 'tokens', 'millis'],
    most: ['raised_at'],
  },
} as const;

export type Counted = keyof typeof COUNTED;

function countsOf(table: Counted): string {
  const { by, sums, most } = COUNTED[table];
  const columns = [...sums, ...most];
  const place = (row: string, width: number): string =>
    `${width}, CAST(${row}.ended / ${width} AS INTEGER) * ${width}, ${row}.${by}`;
  const add = (width: number): string => `
    INSERT INTO ${table}_counts VALUES (${place('new', width)}, 1, ${columns.map((each) => `new.${each}`)})
    ON CONFLICT DO UPDATE SET runs = runs + 1, ${sums.map((each) => `${each} = ${each} + new.${each}`)},
      ${most.map((each) => `${each} = max(${each}, new.${each})`)};`;
  const subtract = (width: number): string => `
    UPDATE ${table}_counts SET runs = runs - 1, ${sums.map((each) => `${each} = ${each} - old.${each}`)}
    WHERE (width, bucket, ${by}) = (${place('old', width)});
    DELETE FROM ${table}_counts WHERE (width, bucket, ${by}) = (${place('old', width)}) AND runs = 0;`;
  return `
    CREATE TABLE ${table}_counts (width INTEGER, bucket INTEGER, ${by} INTEGER, runs INTEGER,
      ${columns.map((each) => `${each} INTEGER`)}, PRIMARY KEY (width, bucket, ${by})) WITHOUT ROWID;
    CREATE TRIGGER ${table}_added AFTER INSERT ON ${table} BEGIN ${add(HOUR)} ${add(DAY)} END;
    CREATE TRIGGER ${table}_removed AFTER DELETE ON ${table} BEGIN ${subtract(HOUR)} ${subtract(DAY)} END;`;
}

/** Times are in milliseconds. Ids of traces have only these characters, so most words need not be looked for in them. */
export const NOT_HEX = "id GLOB '*[^0-9a-f-]*'";

export const SCHEMA = `
  -- A copy of the state: triage, feedback, releases, sent and waiting notifications, deletions, and the past of problems.
  CREATE TABLE state (kind TEXT, key TEXT, value TEXT, PRIMARY KEY (kind, key));
  -- How much of each file of the archive has been read.
  CREATE TABLE files (name TEXT PRIMARY KEY, bytes INTEGER) WITHOUT ROWID;
  CREATE TABLE labels (digest TEXT PRIMARY KEY, outcome TEXT, at INTEGER) WITHOUT ROWID;
  CREATE INDEX labels_at ON labels (at);
  CREATE TABLE problems (id INTEGER PRIMARY KEY, key TEXT UNIQUE, history TEXT);

  -- What many rows have in common is stored once.
  CREATE TABLE profiles (id INTEGER PRIMARY KEY, value TEXT UNIQUE);
  CREATE TABLE facets (id INTEGER PRIMARY KEY, value TEXT UNIQUE);
  CREATE TABLE terms (id INTEGER PRIMARY KEY, value TEXT UNIQUE);

  -- A run's summary, in a part for each time that the service followed it. All tables below are made from this one.
  CREATE TABLE summaries (run INTEGER PRIMARY KEY, key TEXT, parts TEXT);
  CREATE TABLE ids (id TEXT, run INTEGER, PRIMARY KEY (id, run)) WITHOUT ROWID;
  CREATE INDEX ids_named ON ids (id, run) WHERE ${NOT_HEX};
  CREATE TABLE users (user TEXT, run INTEGER, PRIMARY KEY (user, run)) WITHOUT ROWID;

  CREATE TABLE runs (run INTEGER PRIMARY KEY, profile INTEGER, terms INTEGER, errors INTEGER, alarmed INTEGER,
    succeeded INTEGER, failed INTEGER, unlabelled INTEGER, feedback TEXT, started INTEGER, ended INTEGER, at INTEGER,
    hash INTEGER, working INTEGER, awaited INTEGER, cut_at INTEGER);
  CREATE INDEX runs_hash ON runs (hash, profile, unlabelled);
  CREATE INDEX runs_profile ON runs (profile, started, hash);
  CREATE INDEX runs_started ON runs (started, hash);
  CREATE INDEX runs_ended ON runs (ended);
  CREATE INDEX runs_at ON runs (at);
  CREATE INDEX runs_awaited ON runs (at) WHERE awaited;

  -- Occurrences: a row for each problem of each run. Its "at" is in microseconds.
  CREATE TABLE showings (problem INTEGER, at INTEGER, run INTEGER, facet INTEGER, started INTEGER, ended INTEGER,
    hash INTEGER, seen INTEGER, shown INTEGER, marks INTEGER, muted INTEGER, waits_until INTEGER, agent TEXT,
    ${[...COUNTED.showings.sums, ...COUNTED.showings.most].map((each) => `${each} INTEGER`)},
    PRIMARY KEY (problem, at, run)) WITHOUT ROWID;
  CREATE INDEX showings_run ON showings (run);
  CREATE INDEX showings_ended ON showings (ended);
  CREATE INDEX showings_alarming ON showings (problem, seen) WHERE raised OR muted;

  ${countsOf('runs')}
  ${countsOf('showings')}
  PRAGMA user_version = ${VERSION};`;
