import type { Fetched } from '../kafka/read.js';
import type { Arrived, Unwrapper } from './parcel.js';

/** Parcels of one such stretch of record time are taken like the traces of one request: by the start of their spans. */
const WINDOW_MS = 250;

/** Every parcel that lies before `read` and is older than `time` has been dealt with, and so has all before `from`. */
export interface MergeMark {
  from: number;
  read: number;
  time: number;
}

const windowOf = (time: number): number => WINDOW_MS * Math.floor(time / WINDOW_MS);

function inOrder(parcels: Arrived[]): Arrived[] {
  const starts = new Map<string, number>();
  const keyOf = ({ time, trace }: Arrived): string => `${windowOf(time)} ${trace}`;
  for (const parcel of parcels)
    starts.set(keyOf(parcel), Math.min(parcel.start, starts.get(keyOf(parcel)) ?? parcel.start));
  return parcels
    .map((parcel) => ({
      parcel,
      window: windowOf(parcel.time),
      start: starts.get(keyOf(parcel))!,
      trace: parcel.trace,
    }))
    .sort((a, b) => a.window - b.window || a.start - b.start || Number(a.trace > b.trace) - Number(a.trace < b.trace))
    .map(({ parcel }) => parcel);
}

/**
 * Gives out the parcels of one partition in the order of their input records, however far apart their senders are.
 * Without it, a conversation's attributes would depend on which worker had crashed, and a backlog would shuffle its turns.
 */
export class Merge {
  /** The next offset to fetch. */
  offset: number;
  /** Parcels older than this have been given out. */
  time: number;
  private waiting: Arrived[] = [];
  /** Once we have read to `end`, we have every parcel from before `time`. */
  private goal: { time: number; end: number } | undefined;

  constructor(
    private readonly restored: MergeMark,
    private readonly unwrapper: Unwrapper,
  ) {
    this.offset = restored.from;
    this.time = restored.time;
  }

  get mark(): MergeMark {
    const from = Math.min(this.offset, this.unwrapper.oldest, ...this.waiting.slice(0, 1).map(({ offset }) => offset));
    return { from, read: Math.max(this.offset, this.restored.read), time: this.time };
  }

  /** Takes in what was fetched after the group's clock had shown `groupTime`, and gives the parcels that are due. */
  take({ records, next, end }: Fetched, groupTime: number): Arrived[] {
    const { restored, waiting } = this;
    for (const record of records) {
      const parcel = this.unwrapper.take(record);
      if (!parcel || (parcel.lastOffset < restored.read && parcel.time < restored.time)) continue;
      // One of many parts may have begun before others that came whole.
      let at = waiting.length;
      while (at > 0 && waiting[at - 1]!.offset > parcel.offset) at--;
      waiting.splice(at, 0, parcel);
    }
    this.offset = next;
    const goals = [this.goal, { time: windowOf(groupTime), end: Math.max(end, restored.read) }];
    for (const goal of goals) if (goal && next >= goal.end) this.time = Math.max(this.time, goal.time);
    this.goal = goals.find((goal) => goal && next < goal.end && Number.isFinite(goal.end));
    this.waiting = waiting.filter(({ time }) => time >= this.time);
    return inOrder(waiting.filter(({ time }) => time < this.time));
  }
}
