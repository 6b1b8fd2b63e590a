import { closeSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { causeOf } from '../config/input-error.js';
import { scrub } from './scrub.js';
import { isCorrupt } from './sqlite.js';
import { Tables } from './tables.js';
import { type Batch, Writer } from './write.js';

/** A check reads the whole file. Damage to a larger one is found by the query that meets it. */
const CHECKED_BYTES = 64 * 1024 * 1024;
/** How many changes may wait in memory for the disk. */
const MOST_WAITING = 50_000;
const REST_FACTOR = 10;

const sizeOf = ({ state = [], runs = [], labels = [] }: Batch): number => state.length + runs.length + labels.length;

/** What a write came to. With a `failure`, it shows in every answer but is not on disk yet. */
export interface Written {
  failure: string | undefined;
  /** Summaries that were not sound. */
  skipped: number;
}

/** The database in a file. While the disk takes nothing, its transaction stays open, so that problems are still seen. */
export class Database {
  readonly tables: Tables;
  private readonly writer: Writer;
  private waiting: Batch[] = [];
  private size = 0;
  private failure: string | undefined;
  private retryAt = 0;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    closeSync(openSync(path, 'a', 0o600));
    this.tables = new Tables(path);
    const verdict = statSync(path).size > CHECKED_BYTES ? 'ok' : this.tables.sql.value<string>('PRAGMA quick_check(1)');
    if (verdict !== 'ok') throw new SyntaxError(`its check failed: ${verdict?.slice(0, 200)}`);
    this.writer = new Writer(this.tables);
  }

  /** If it throws, this object is of no more use. */
  write(batch: Batch): Written {
    if (this.failure && this.size > MOST_WAITING) throw new Error(`too much has waited for the disk: ${this.failure}`);
    const skipped = this.apply(batch);
    if (Date.now() >= this.retryAt) this.commit();
    return { failure: this.failure, skipped };
  }

  /** A part of the work of clearing what is left of deleted rows. Give it what it gave, until that is nothing. */
  scrub(from?: number): number | undefined {
    this.commit();
    if (this.failure) throw new Error(this.failure);
    this.tables.sql.exec('BEGIN');
    try {
      return scrub(this.tables.sql, from);
    } finally {
      this.commit();
    }
  }

  /** Moves all changes into the main file, and empties the log, which still has what was deleted. */
  checkpoint(): void {
    this.commit();
    if (this.failure) throw new Error(this.failure);
    this.tables.sql.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  }

  /** One summary that is not sound must not keep the others out. */
  private apply(batch: Batch): number {
    try {
      if (!this.tables.sql.inTransaction) this.tables.sql.exec('BEGIN');
      this.writer.write(batch);
      this.waiting.push(batch);
      this.size += sizeOf(batch);
      return 0;
    } catch (error) {
      const { runs = [], files, ...others } = batch;
      if (isCorrupt(error) || runs.length === 0) throw error;
      this.redo();
      if (sizeOf(batch) === 1) return 1;
      const half = runs.length >> 1;
      const parts = [others, { runs: runs.slice(0, half) }, { runs: runs.slice(half) }, { files }];
      return parts.reduce((skipped, part) => skipped + this.apply(part), 0);
    }
  }

  private commit(): void {
    const began = Date.now();
    try {
      if (this.tables.sql.inTransaction) this.tables.sql.exec('COMMIT');
      [this.waiting, this.size, this.failure] = [[], 0, undefined];
    } catch (error) {
      if (isCorrupt(error)) throw error;
      this.failure = causeOf(error);
      this.redo();
      this.retryAt = Date.now() + REST_FACTOR * (Date.now() - began);
    }
  }

  /** A failure ends the transaction, so what it had is done again. */
  private redo(): void {
    this.tables.rollBack();
    this.writer.reset();
    this.tables.sql.exec('BEGIN');
    for (const batch of this.waiting) this.writer.write(batch);
  }
}
