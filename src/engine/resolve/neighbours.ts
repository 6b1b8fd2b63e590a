import type { SpanRecord } from '../../steps/record.js';
import { overlap } from '../../steps/timeline/overlap.js';

/** How many spans on each side are looked at. */
const REACH = 16;

/** Spans by start time, so that those which ran together are found in any order of arrival. */
export class Neighbours {
  private readonly byStart: SpanRecord[] = [];
  private latestEnd = Number.NEGATIVE_INFINITY;

  /** Returns the earlier arrivals that overlap it in time. */
  add(record: SpanRecord): SpanRecord[] {
    const { byStart, latestEnd } = this;
    this.latestEnd = Math.max(latestEnd, record.end);
    const place = byStart.findLastIndex(({ start }) => start <= record.start) + 1;
    const near = record.start >= latestEnd ? [] : byStart.slice(Math.max(0, place - REACH), place + REACH);
    byStart.splice(place, 0, record);
    return near.filter((other) => overlap(other, record) > 0);
  }
}
