import { type Entry, readLog, writeLog } from '../engine/log.js';
import type { Received } from '../kafka/read.js';
import type { Outgoing } from '../kafka/write.js';
import { partsOf, stamp, unstamp } from './stamp.js';

/** Work for the partition that has a run. */
export interface Errand {
  /** To `release` is to take records out of the run, for the run `to` to `adopt`. */
  kind: 'advance' | 'release' | 'adopt';
  run: string;
  entries: Entry[];
  to?: string | undefined;
  silent?: boolean | undefined;
  /** The place of the span that is to carry the attributes. */
  span?: number | undefined;
}

/** What one partition hands to another: errands for one trace with their spans, or spans that are yet to be resolved. */
export interface Parcel {
  /** The time of the input record that it came of. */
  time: number;
  /** Parcels of one trace keep their order. Those of different traces, at about the same time, go by `start`. */
  trace: string;
  start: number;
  errands: Errand[] | undefined;
  /** An export request, in protobuf. */
  spans: Buffer;
}

interface Head extends Omit<Parcel, 'spans' | 'errands'> {
  errands: (Omit<Errand, 'entries'> & { count: number })[] | undefined;
  logBytes: number;
}

/** A parcel may be larger than a record, so it goes in parts, under the key of the partition that sends it. */
export function wrapParcel({ spans, errands, ...rest }: Parcel, source: number): Pick<Outgoing, 'key' | 'value'>[] {
  const log = Buffer.from(writeLog(errands?.flatMap(({ entries }) => entries) ?? []), 'latin1');
  const head: Head = {
    ...rest,
    errands: errands?.map(({ entries, ...errand }) => ({ ...errand, count: entries.length })),
    logBytes: log.length,
  };
  return partsOf(stamp(head, log, spans)).map((value, part, { length }) => ({
    key: `${source} ${part} ${length}`,
    value,
  }));
}

export interface Arrived extends Parcel {
  /** The offsets of its first part and its last. */
  offset: number;
  lastOffset: number;
}

/** Puts parcels together from their parts, between which those of other senders may come. */
export class Unwrapper {
  private readonly begun = new Map<string, Received[]>();

  constructor(
    private readonly topic: string,
    private readonly onForeign: (record: Received) => void,
  ) {}

  /** Where the oldest parcel that is not yet whole began. */
  get oldest(): number {
    return Math.min(...[...this.begun.values()].map((parts) => parts[0]!.offset));
  }

  take(record: Received): Arrived | undefined {
    const [, source = '', part, count] = /^(\d+) (\d+) (\d+)$/.exec(String(record.key)) ?? [];
    if (!count || !record.value) return void this.onForeign(record);
    const parts = part === '0' ? [] : this.begun.get(source);
    // Reading went on from the middle of a parcel, which had been dealt with.
    if (!parts) return undefined;
    if (parts.push(record) < Number(count)) return void this.begun.set(source, parts);
    this.begun.delete(source);
    const whole = parts.length > 1 ? Buffer.concat(parts.map(({ value }) => value!)) : record.value;
    const { head, rest } = unstamp<Head>(whole, this.topic) ?? {};
    if (!head || !rest) return void this.onForeign(record);
    const entries = readLog(rest.toString('latin1', 0, head.logBytes)).lines as Entry[];
    return {
      time: head.time,
      trace: head.trace,
      start: head.start,
      errands: head.errands?.map(({ count, ...errand }) => ({ ...errand, entries: entries.splice(0, count) })),
      spans: rest.subarray(head.logBytes),
      offset: parts[0]!.offset,
      lastOffset: record.offset,
    };
  }
}
