// Every change to the database. Each may be made twice, and summaries may come in any order.
import { DELETED, digestOf, isDeleted, labelDigest } from '../archive/deletions.js';
import type { Update } from '../archive/state.js';
import { FEEDBACK } from '../archive/triage.js';
import type { Outcome } from '../config/outcome.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import { joinParts } from '../insights/runs/resumed.js';
import { clause, oneOf } from './clause.js';
import { EXPIRY, HISTORY, type History, noteProblem } from './history.js';
import { addRows, removeRows, verdictsOn } from './rows.js';
import type { Tables } from './tables.js';

const MOST_PARTS = 1000;

/** What changes in one transaction. */
export interface Batch {
  state?: readonly Update[];
  /** Each is a summary in JSON, or names a part of a run that is gone by the digest of its key. */
  runs?: readonly (string | { digest: string; since: number })[];
  labels?: readonly (readonly [id: string, outcome: Outcome | null, at: number])[];
  /** The size of each file of the archive, if all that they hold has been given by now. */
  files?: readonly (readonly [name: string, bytes: number])[] | undefined;
}

const hashIn = (digest: string): number => Number.parseInt(digest.slice(0, 13), 16);

export const runsWithId = ({ sql }: Tables, id: string): number[] =>
  JSON.parse(sql.value<string>('SELECT json_group_array(run) FROM ids WHERE id = ?', id)!);

/** A SyntaxError would be taken for damage to the database. */
function summaryFrom(json: string): RunSummary {
  try {
    return JSON.parse(json);
  } catch {
    throw new TypeError('a summary is not JSON');
  }
}

export class Writer {
  private deletions = new Map<string, number>();
  private expiry = -1;

  constructor(private readonly tables: Tables) {
    this.reset();
  }

  /** Call after a rollback. */
  reset(): void {
    const rows = this.tables.sql.all<[string, string]>('SELECT key, value FROM state WHERE kind = ?', DELETED.name);
    this.deletions = new Map(rows.map(([key, at]) => [key, Number(at)]));
    this.expiry = this.tables.record(EXPIRY) ?? -1;
  }

  write({ state = [], runs = [], labels = [], files }: Batch): void {
    const { sql } = this.tables;
    for (const update of state) this.update(update);
    for (const [id, outcome, at] of labels) this.label(id, outcome, at);
    for (const run of runs) {
      if (typeof run === 'string') this.put(summaryFrom(run));
      else this.dropParts(run.digest, (since) => since === run.since);
    }
    if (files) sql.run('DELETE FROM files');
    if (files) sql.run('INSERT INTO files SELECT value ->> 0, value ->> 1 FROM json_each(?)', JSON.stringify(files));
  }

  /** Files state their runs' `outcome` beside them. */
  put(part: RunSummary, outcome?: Outcome): void {
    if (this.hasExpired(part) || isDeleted(this.deletions, part)) return;
    if (part.fragment && this.hasJoined(part)) return;
    const replacing = (parts: RunSummary[]): RunSummary[] => {
      const known = parts.find(({ since }) => since === part.since);
      if (known && (known.at - part.at || known.spans - part.spans) > 0) return parts;
      return [...parts.filter((each) => each !== known && !this.hasExpired(each)), part]
        .sort((a, b) => a.since - b.since)
        .slice(-MOST_PARTS);
    };
    this.change(part.key, replacing, outcome);
    if (part.unit === 'conversation') this.dropJoined(part);
  }

  /** A clock that was once far ahead must not keep every later run out. */
  private hasExpired({ at }: RunSummary): boolean {
    return at <= this.expiry && this.expiry <= Date.now();
  }

  private change(key: string, edit: (parts: RunSummary[]) => RunSummary[], outcome?: Outcome): void {
    const { tables } = this;
    const { sql } = tables;
    const hash = hashIn(digestOf(key));
    const [known, before = '[]'] =
      sql.get<[number, string]>(
        'SELECT run, parts FROM runs JOIN summaries USING (run) WHERE hash = ? AND key = ?',
        hash,
        key,
      ) ?? [];
    const earlier: RunSummary[] = JSON.parse(before);
    const parts = edit(earlier);
    const text = JSON.stringify(parts);
    if (text === before) return;
    if (known) this.remove(known, earlier);
    if (parts.length === 0) return;
    const run = sql.run('INSERT INTO summaries VALUES (?, ?, ?)', known, key, text);
    const summary = joinParts(parts);
    for (const id of summary.ids) sql.run('INSERT OR IGNORE INTO ids VALUES (?, ?)', id, run);
    for (const user of summary.users ?? []) sql.run('INSERT OR IGNORE INTO users VALUES (?, ?)', user, run);
    const said = verdictsOn(tables, summary);
    addRows(tables, { run, hash, outcome: outcome ?? said.outcome, feedback: said.feedback }, summary);
  }

  private remove(run: number, parts = this.tables.partsOf(run)): void {
    const { sql } = this.tables;
    for (const id of parts.flatMap(({ ids }) => ids)) sql.run('DELETE FROM ids WHERE id = ? AND run = ?', id, run);
    for (const user of parts.flatMap(({ users }) => users ?? []))
      sql.run('DELETE FROM users WHERE user = ? AND run = ?', user, run);
    sql.run('DELETE FROM summaries WHERE run = ?', run);
    removeRows(this.tables, run);
  }

  /** A trace may have been stored before it turned out to be part of a conversation. One that began earlier is its caller. */
  private hasJoined({ id, service, start }: RunSummary): boolean {
    return runsWithId(this.tables, labelId(id))
      .flatMap((run) => this.tables.partsOf(run))
      .some((other) => other.unit === 'conversation' && other.service === service && start >= other.start);
  }

  private dropJoined({ key, ids, service, start }: RunSummary): void {
    const others = this.tables.sql.value<string>(
      ...clause`SELECT json_group_array(run) FROM summaries
      WHERE run IN (SELECT run FROM ids WHERE ${oneOf('id', ids)}) AND key <> ${key}`,
    );
    for (const run of JSON.parse(others!) as number[]) {
      const other = this.tables.summaryOf(run);
      if (other.fragment && other.service === service && other.start >= start) this.remove(run);
    }
  }

  /** Makes the rows of the runs with this id again, since people have said something new of them. */
  private recount(id: string): void {
    const { tables } = this;
    for (const run of runsWithId(tables, id)) {
      const summary = tables.summaryOf(run);
      removeRows(tables, run);
      addRows(tables, { run, hash: hashIn(digestOf(summary.key)), ...verdictsOn(tables, summary) }, summary);
    }
  }

  private label(id: string, outcome: Outcome | null, at: number): void {
    const { sql } = this.tables;
    const digest = labelDigest(id);
    if (at <= (this.deletions.get(digest) ?? -1)) return;
    const known = sql.value<Outcome>('SELECT outcome FROM labels WHERE digest = ?', digest);
    if (outcome) sql.run('REPLACE INTO labels VALUES (?, ?, ?)', digest, outcome, at);
    else sql.run('DELETE FROM labels WHERE digest = ?', digest);
    if (outcome !== (known ?? null)) this.recount(id);
  }

  private update([kind, key, value]: Update): void {
    const { sql } = this.tables;
    if (value === null) sql.run('DELETE FROM state WHERE kind = ? AND key = ?', kind, key);
    else sql.run('REPLACE INTO state VALUES (?, ?, ?)', kind, key, JSON.stringify(value));
    if (kind === FEEDBACK.name) this.recount(labelId(JSON.parse(key)[1]));
    else if (kind === HISTORY.name) this.remember(key, value as History | null);
    else if (kind === DELETED.name) this.erase(key, value as number | null);
    else if (kind === EXPIRY.name) this.expire((value as number | null) ?? -1);
  }

  private remember(key: string, history: History | null): void {
    if (history) noteProblem(this.tables, key, history);
    else
      this.tables.sql.run(
        'DELETE FROM problems WHERE key = ? AND NOT EXISTS (SELECT 1 FROM showings WHERE problem = problems.id)',
        key,
      );
  }

  private erase(digest: string, at: number | null): void {
    if (at === null) return void this.deletions.delete(digest);
    this.deletions.set(digest, at);
    const { sql } = this.tables;
    sql.run('DELETE FROM labels WHERE digest = ? AND at <= ?', digest, at);
    this.dropParts(digest, (since) => since <= at);
  }

  private dropParts(digest: string, goes: (since: number) => boolean): void {
    const key = this.tables.sql.value<string>(
      'SELECT key FROM runs JOIN summaries USING (run) WHERE hash = ?',
      hashIn(digest),
    );
    if (key !== undefined && digestOf(key) === digest)
      this.change(key, (parts) => parts.filter(({ since }) => !goes(since)));
  }

  private expire(until: number): void {
    this.expiry = until;
    if (until > Date.now()) return;
    const { sql } = this.tables;
    for (const run of sql.column('SELECT run FROM runs WHERE at <= ?', until)) this.remove(run);
    sql.run('DELETE FROM labels WHERE at <= ?', until);
  }
}
