import type { Kind, Update } from '../archive/state.js';
import type { Checks } from '../engine/runs/checks.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { joinParts } from '../insights/runs/resumed.js';
import type { CallError } from '../steps/failures/error-class.js';
import type { Clause } from './clause.js';
import { SCHEMA, VERSION } from './schema.js';
import { Sqlite } from './sqlite.js';

/** What runs are filtered and counted by. */
export interface Profile extends Pick<RunSummary, 'service' | 'environment' | 'release' | 'llms' | 'bare'> {
  checks: Checks;
  /** The releases whose steps showed its problems. A step without one gives null. */
  showing: (string | null)[];
}

/** The same, for a problem's occurrence in a run. Where that follows from another problem, it has that `cause`. */
export interface Facet {
  problem: number;
  cause?: number | undefined;
  release?: string | undefined;
  error?: CallError | undefined;
  /** The key of the outage that it would be a part of. */
  outage?: string | undefined;
}

const MOST_CACHED = 20_000;

/** Values that many rows have in common, by number. */
class Dictionary<Item> {
  private readonly ids = new Map<string, number>();
  private readonly items = new Map<number, Item>();

  constructor(
    private readonly sql: Sqlite,
    private readonly table: string,
  ) {}

  idOf(item: Item): number {
    const { sql, table, ids } = this;
    const text = typeof item === 'string' ? item : JSON.stringify(item);
    if (ids.size > MOST_CACHED) this.forget();
    const id =
      ids.get(text) ??
      sql.value(`SELECT id FROM ${table} WHERE value = ?`, text) ??
      sql.run(`INSERT INTO ${table} (value) VALUES (?)`, text);
    ids.set(text, id);
    return id;
  }

  get(id: number): Item {
    const { sql, table, items } = this;
    if (!items.has(id))
      items.set(id, JSON.parse(sql.value<string>(`SELECT value FROM ${table} WHERE id = ?`, id) ?? ''));
    return items.get(id)!;
  }

  /** Removes those that a query does not give. */
  keep(used: string): void {
    this.sql.run(`DELETE FROM ${this.table} WHERE id NOT IN (${used})`);
    this.forget();
  }

  forget(): void {
    this.ids.clear();
    this.items.clear();
  }
}

/** An open database. */
export class Tables {
  readonly sql: Sqlite;
  readonly profiles: Dictionary<Profile>;
  readonly facets: Dictionary<Facet>;
  /** The words that a run can be found by, in lower case and a line each. */
  readonly terms: Dictionary<string>;

  /** Without a path it is in memory. */
  constructor(path = ':memory:') {
    const sql = new Sqlite(path);
    this.sql = sql;
    // With one connection, the log needs no shared memory, whose mapping would end the process on a full disk.
    sql.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
      PRAGMA secure_delete = ON; PRAGMA cache_size = -32000; PRAGMA cache_spill = OFF;
      PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 64000000`);
    const version = sql.value('PRAGMA user_version');
    if (version === 0) sql.exec(`BEGIN; ${SCHEMA} COMMIT`);
    else if (version !== VERSION) throw new SyntaxError(`it has version ${version}, and this release needs ${VERSION}`);
    this.profiles = new Dictionary(sql, 'profiles');
    this.facets = new Dictionary(sql, 'facets');
    this.terms = new Dictionary(sql, 'terms');
  }

  /** Undoes what has not been committed. */
  rollBack(): void {
    if (this.sql.inTransaction) this.sql.exec('ROLLBACK');
    for (const dictionary of [this.profiles, this.facets, this.terms]) dictionary.forget();
  }

  record<Value>({ name }: Kind<Value>, key = ''): Value | undefined {
    const text = this.sql.value<string>('SELECT value FROM state WHERE kind = ? AND key = ?', name, key);
    return text === undefined ? undefined : JSON.parse(text);
  }

  records(): Update[] {
    const rows = this.sql.all<[string, string, string]>('SELECT kind, key, value FROM state');
    return rows.map(([kind, key, value]) => [kind, key, JSON.parse(value)]);
  }

  partsOf(run: number): RunSummary[] {
    return JSON.parse(this.sql.value<string>('SELECT parts FROM summaries WHERE run = ?', run) ?? '');
  }

  summaryOf(run: number): RunSummary {
    return joinParts(this.partsOf(run));
  }

  /** Of the runs that a query gives. */
  summaries(query: Clause): RunSummary[] {
    return this.sql.column(...query).map((run) => this.summaryOf(run));
  }
}
