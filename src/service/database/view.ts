import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { State, Update } from '../../archive/state.js';
import { causeOf } from '../../config/input-error.js';
import type { Written } from '../../database/database.js';
import type { Batch } from '../../database/write.js';
import { type Context, reportStoreError } from '../context.js';
import { HttpError } from '../http-error.js';
import { sharedTurns } from '../scheduling.js';
import { type Ask, Connection } from './connection.js';

/** How long a request waits for the database to catch up. */
const PATIENCE_MS = 5000;
const REOPEN_MS = 5000;
const CLOSE_MS = 2000;
const FOLDER = 'database';

/** What a feed is given to fill one connection's database. */
export interface Sink {
  ask: Ask;
  write(batch: Batch): Promise<void>;
  /** Takes note of what a write through `ask` came to. */
  note(written: Written): void;
}

/** Where a backend's summaries and labels come from. */
export interface Feed {
  /** There is a new connection, whose database has read these files. */
  begin(files: Map<string, number>): void;
  /** Writes all that there is by now. */
  catchUp(sink: Sink): Promise<void>;
  /** How far it has come, in words. */
  readonly progress: string;
}

export const databaseIn = (folder: string): string => join(folder, FOLDER, 'agent-fsm.sqlite');

/** The database, as a view of the state and of a backend's runs. It is opened when it is first needed. */
export class View {
  /** When it last lacked, or could not keep, something that it should have. */
  staleAt = Date.now();
  /** When summaries were last lost, which may have been the only sign of a problem. */
  lostAt = 0;
  private connection: Connection | undefined;
  private updates: Update[] = [];
  private ready = false;
  private failing = false;
  private reopenAt = 0;
  private closed = false;

  constructor(
    private readonly context: Context,
    private readonly state: State,
    private readonly folder: string,
    private readonly feed: Feed,
  ) {
    state.listeners.add((updates) => {
      if (this.connection && !this.connection.ended) for (const update of updates) this.updates.push(update);
    });
  }

  get opened(): boolean {
    return this.connection !== undefined;
  }

  get behind(): boolean {
    return this.connection !== undefined && (!this.ready || this.connection.ended !== undefined);
  }

  /** Resolves once the database has all that there was at the time of the call. */
  readonly sync: () => Promise<Connection> = sharedTurns(() => this.round());

  /** Answers for all runs up to now, or says that it is behind. It never answers for a part of them. */
  readonly ask: Ask = (name, ...args) =>
    this.retrying(async () => {
      const waiting = new AbortController();
      const impatience = sleep(PATIENCE_MS, undefined, waiting).catch(() => {});
      const connection = await Promise.race([this.sync(), impatience]).finally(() => waiting.abort());
      if (connection) return connection.ask(name, ...args);
      throw new HttpError(503, `the database is behind, and is catching up: ${this.feed.progress}; try again soon`);
    });

  /** The same, however long that takes. */
  readonly whenReady: Ask = (name, ...args) => this.retrying(async () => (await this.sync()).ask(name, ...args));

  /** Leaves nothing of deleted runs in its files. */
  async purge(): Promise<void> {
    const { ask } = await this.sync();
    for (let from = await ask('scrub', undefined); from; ) from = await ask('scrub', from);
    await ask('checkpoint');
    this.removeDamaged();
  }

  async close(): Promise<void> {
    // What it misses is read again at the next start.
    if (this.ready)
      await Promise.race([this.whenReady('checkpoint').catch(() => {}), sleep(CLOSE_MS, undefined, { ref: false })]);
    this.closed = true;
    await this.connection?.close();
  }

  /** Damage shows only when it is met, and the next try has a new database. */
  private async retrying<Result>(work: () => Promise<Result>): Promise<Result> {
    return work().catch((error: unknown) => {
      if (!this.connection?.ended?.damaged) throw error;
      return work();
    });
  }

  private async round(): Promise<Connection> {
    const connection = this.connection && !this.connection.ended ? this.connection : await this.open();
    const write = async (batch: Batch): Promise<void> =>
      this.note(await connection.ask('write', { ...batch, state: this.updates.splice(0) }));
    await this.feed.catchUp({ ask: connection.ask, write, note: (written) => this.note(written) });
    if (this.updates.length > 0 || this.failing) await write({});
    if (!this.ready) this.staleAt = Date.now();
    this.ready = true;
    return connection;
  }

  private async open(): Promise<Connection> {
    if (this.connection) await this.retire(this.connection);
    if (this.closed) throw new Error('the service is stopping');
    const connection = new Connection(databaseIn(this.folder));
    [this.connection, this.updates] = [connection, []];
    const { files, ...written } = await connection.ask('begin', this.state.dump());
    this.note(written);
    this.feed.begin(new Map(files));
    return connection;
  }

  private async retire(connection: Connection): Promise<void> {
    const { cause, damaged } = connection.ended!;
    if (this.ready || damaged) this.lostAt = Date.now();
    this.ready = false;
    await connection.close();
    if (Date.now() < this.reopenAt) throw new HttpError(503, `the database cannot be used: ${cause}`);
    this.reopenAt = Date.now() + REOPEN_MS;
    if (!damaged) return reportStoreError(this.context, new Error(`the database: ${cause}`));
    this.removeDamaged();
    const file = join(this.folder, `${FOLDER}.damaged-${Date.now()}`);
    renameSync(join(this.folder, FOLDER), file);
    this.connection = undefined;
    this.context.onDamage({ store: 'database', file, cause: `it is set aside, and built again: ${cause}`, count: 1 });
  }

  private removeDamaged(): void {
    for (const name of readdirSync(this.folder))
      if (name.startsWith(`${FOLDER}.damaged-`)) rmSync(join(this.folder, name), { recursive: true, force: true });
  }

  private note({ failure, skipped }: Written): void {
    const { metrics, log } = this.context;
    if (failure || this.failing) this.staleAt = Date.now();
    this.failing = failure !== undefined;
    if (failure) reportStoreError(this.context, new Error(`the database: ${causeOf(failure)}`));
    if (skipped === 0) return;
    metrics.store_damage_total.inc({ store: 'database' }, skipped);
    log.recurring({ skipped }, 'summaries that are not sound were left out of the database');
  }
}
