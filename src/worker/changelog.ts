import { type Change, forgetting } from '../engine/change.js';
import type { Connection, TopicPartition } from '../kafka/connection.js';
import { envelope, logEnvelope, openEnvelope, partsOf } from '../kafka/envelope.js';
import { type ConsumerRecord, readRange } from '../kafka/read.js';
import type { ProducerRecord } from '../kafka/write.js';
import type { MergePosition } from './merge.js';

/** The runs that a partition scores, and the records of its traces that it has handed to a conversation. */
export type Store = 'runs' | 'sent';

/** How far a partition has read. It is stored with the state, so that the two cannot disagree. */
export interface Checkpoint {
  offset: number;
  time: number;
  merge: MergePosition;
}

const CHECKPOINT = 'checkpoint';

type Head = Omit<Change, 'run' | 'from' | 'log'>;

/** One partition's state in the compacted topic. Each piece of a run's log has a key of its own, so none is written twice. */
export class Changelog {
  /** Where each stored run's pieces begin, for their tombstones. */
  private readonly pieces: Record<Store, Map<string, number[]>> = { runs: new Map(), sent: new Map() };
  private queued: { store: Store; change: Change }[] = [];
  /** The queued change of each run that its next one can join. */
  private readonly latest: Record<Store, Map<string, Change>> = { runs: new Map(), sent: new Map() };

  constructor(private readonly place: TopicPartition) {}

  async restore(connection: Connection): Promise<Record<Store, Change[]> & { checkpoint: Checkpoint | undefined }> {
    const found = { runs: [] as Change[], sent: [] as Change[], checkpoint: undefined as Checkpoint | undefined };
    const take = ({ key, value }: ConsumerRecord): void => {
      const name = String(key);
      if (name === CHECKPOINT) found.checkpoint = openEnvelope<Checkpoint>(value, this.place.topic)?.head;
      const [, prefix, from, run] = /^(runs|sent) (\d+) (.*)$/s.exec(name) ?? [];
      if (!run) return;
      const store = prefix as Store;
      const { head, rest } = openEnvelope<Change>(value, this.place.topic) ?? {};
      if (head && rest) {
        head.run = run;
        head.from = Number(from);
        head.log = rest.toString('latin1');
        this.note(store, head.run, head.from);
        found[store].push(head);
      } else if (!value && this.pieces[store].delete(run)) found[store].push(forgetting(run));
    };
    await readRange(connection, this.place, take);
    return found;
  }

  record(store: Store, change: Change): void {
    const earlier = this.latest[store].get(change.run);
    if (earlier && change.from > 0) {
      const traces = change.traces ? [...(earlier.traces ?? []), ...change.traces] : earlier.traces;
      Object.assign(earlier, change, { from: earlier.from, log: earlier.log + change.log, traces });
    } else {
      this.queued.push({ store, change });
      this.latest[store].set(change.run, change);
    }
  }

  get empty(): boolean {
    return this.queued.length === 0;
  }

  /** The records for the next transaction. */
  take(checkpoint: Checkpoint): ProducerRecord[] {
    const records: ProducerRecord[] = [];
    const add = (key: string, value: Buffer | null): number => records.push({ ...this.place, key, value });
    for (const { store, change } of this.queued) {
      const { run, from, log, ...head } = change;
      if (from === 0) {
        for (const piece of this.pieces[store].get(run) ?? []) add(`${store} ${piece} ${run}`, null);
        this.pieces[store].delete(run);
      }
      let at = from;
      for (const part of head.size > 0 ? partsOf(Buffer.from(log, 'latin1')) : []) {
        add(`${store} ${at} ${run}`, logEnvelope(head satisfies Head, part));
        this.note(store, run, at);
        at += part.length;
      }
    }
    add(CHECKPOINT, envelope(checkpoint));
    this.queued = [];
    for (const changes of Object.values(this.latest)) changes.clear();
    return records;
  }

  private note(store: Store, run: string, from: number): void {
    const pieces = this.pieces[store].get(run);
    if (!pieces) this.pieces[store].set(run, [from]);
    else if (pieces.at(-1) !== from) pieces.push(from);
  }
}
