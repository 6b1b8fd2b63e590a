import type { Run } from './run.js';

/** A run that has seen no span for this long is packed away. */
const AWAKE_MS = 60_000;

/** Runs, longest idle first, each with its size when it was counted. */
interface Room {
  sizes: Map<Run, number>;
  spans: number;
  share: number;
}

const room = (share: number): Room => ({ sizes: new Map(), spans: 0, share });

/** The runs whose entries are in memory. Sleep costs an abandoned run nothing, so most room is for those that came back. */
export class Awake {
  private readonly fresh = room(0.1);
  private readonly woken = room(0.9);
  private readonly rooms = [this.fresh, this.woken];

  count(run: Run): void {
    this.remove(run);
    const own = run.woken ? this.woken : this.fresh;
    own.sizes.set(run, run.size);
    own.spans += run.size;
  }

  remove(run: Run): void {
    for (const each of this.rooms) {
      each.spans -= each.sizes.get(run) ?? 0;
      each.sizes.delete(run);
    }
  }

  /** The runs to remove, one after another, to keep to a cap on spans. Once over it, they go down to a part of it. */
  *beyond(cap: number, part: number): Generator<Run> {
    for (const each of this.rooms) {
      if (each.spans <= cap * each.share) continue;
      for (const run of each.sizes.keys()) {
        // A run that is larger than the cap stays, since waking it for every span would cost its whole length.
        if (each.spans <= cap * each.share * part || each.sizes.size === 1) break;
        yield run;
      }
    }
  }

  *idleAt(now: number): Generator<Run> {
    for (const { sizes } of this.rooms) {
      for (const run of sizes.keys()) {
        if (run.lastSeen + AWAKE_MS > now) break;
        yield run;
      }
    }
  }
}
