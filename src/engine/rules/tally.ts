// The lists that rules keep of a run's steps. They only grow, so that a late span can take back exactly what came after it.
import type { Reason } from '../../signals/reasons.js';
import type { Step } from '../../steps/timeline/timeline.js';

/** Yes, no, or why it cannot tell. */
export type Truth = boolean | Reason;

export const both = (a: Truth, b: Truth): Truth => (a === false || b === false ? false : a === true ? b : a);

/** Appends to lists, and can take the latest additions back. */
export class UndoLog {
  private readonly lists: unknown[][] = [];

  get size(): number {
    return this.lists.length;
  }

  append<Item>(list: Item[], item: Item): void {
    list.push(item);
    this.lists.push(list);
  }

  truncate(size: number): void {
    while (this.lists.length > size) this.lists.pop()!.pop();
  }
}

/** The values that a rule compares, as one text. Without one of them, a call counts as equal to every other. */
export type Key = { values: string } | { missing: true } | { doubt: Reason };

/** The steps that have a key. Those that only may have it, or may not count, are `unsure` for a `doubt`. */
export interface Count {
  sure: number;
  unsure: number;
  step: Step | undefined;
  doubt: Reason | undefined;
}

interface Bucket {
  sure: Step[];
  unsure: Reason[];
}

const bucket = (): Bucket => ({ sure: [], unsure: [] });

/** Counts steps by their key, in constant time. */
export class Tally {
  private readonly all = bucket();
  private readonly keyless = bucket();
  private readonly byValues = new Map<string, Bucket>();

  constructor(private readonly log: UndoLog) {}

  add(step: Step, key: Key, counts: Truth): void {
    const truth = both(counts, 'doubt' in key ? key.doubt : true);
    if (truth === false) return;
    if ('values' in key && !this.byValues.has(key.values)) this.byValues.set(key.values, bucket());
    for (const { sure, unsure } of [this.all, 'values' in key ? this.byValues.get(key.values)! : this.keyless]) {
      if (truth === true) this.log.append(sure, step);
      else this.log.append(unsure, truth);
    }
  }

  count(key: Key): Count {
    const [a, b = bucket()] = 'values' in key ? [this.keyless, this.byValues.get(key.values)] : [this.all];
    const [sure, unsure] = [a.sure.length + b.sure.length, a.unsure.length + b.unsure.length];
    if ('doubt' in key)
      return { sure: 0, unsure: sure + unsure, step: undefined, doubt: sure + unsure ? key.doubt : undefined };
    return { sure, unsure, step: b.sure[0] ?? a.sure[0], doubt: b.unsure[0] ?? a.unsure[0] };
  }
}
