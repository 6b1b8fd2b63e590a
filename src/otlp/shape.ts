import { isOurs } from './span.js';

/** Keys that shapes may hold between them, after which we begin afresh. Only a flood of new keys gets there. */
const BUDGET = 200_000;
const LONGEST_KEY = 256;

let spent = 0;

/**
 * A list of attribute keys. Spans from one place in a program have the same keys in the same order, so they share one
 * shape, and whatever follows from the keys alone is worked out once.
 */
export class Shape {
  private static root = new Shape(undefined, '');
  /** The shape that last followed this one: most likely the next to. */
  likely: Shape | undefined;
  /** Whether its last key is one of ours. */
  readonly endsOurs: boolean;
  private longer: Map<string, Shape> | undefined;
  private listed: string[] | undefined;
  private places: Map<string, number> | undefined;

  private constructor(
    private readonly shorter: Shape | undefined,
    readonly key: string,
  ) {
    this.endsOurs = isOurs(key);
  }

  static get empty(): Shape {
    if (spent > BUDGET) [Shape.root, spent] = [new Shape(undefined, ''), 0];
    return Shape.root;
  }

  /** The same array for the same keys. */
  get keys(): readonly string[] {
    if (!this.listed) {
      this.listed = [];
      for (let shape: Shape = this; shape.shorter; shape = shape.shorter) this.listed.push(shape.key);
      this.listed.reverse();
      spent += this.listed.length;
    }
    return this.listed;
  }

  /** The place of a key; the last, if it comes twice. */
  placeOf(key: string): number | undefined {
    this.places ??= new Map(this.keys.map((each, place) => [each, place]));
    return this.places.get(key);
  }

  with(key: string): Shape {
    if (this.likely?.key === key) return this.likely;
    let next = this.longer?.get(key);
    if (!next) {
      next = new Shape(this, key);
      spent += 4 + (key.length > LONGEST_KEY ? key.length / 16 : 0);
      // Most shapes only ever have one that follows, and need no Map.
      if (this.likely) this.longer ??= new Map([[this.likely.key, this.likely]]);
      this.longer?.set(key, next);
    }
    this.likely = next;
    return next;
  }
}

export const shapeOf = (keys: readonly string[]): Shape => keys.reduce((shape, key) => shape.with(key), Shape.empty);
