import { shapeOf } from './shape.js';
import type { Attributes, Value } from './span.js';

/** The attributes in an object, as they are now. The keys are listed only if they are asked for. */
export class PlainAttributes implements Attributes {
  private listed: readonly string[] | undefined;

  constructor(private readonly plain: Record<string, unknown> = {}) {}

  get keys(): readonly string[] {
    this.listed ??= shapeOf(Object.keys(this.plain)).keys;
    return this.listed;
  }

  get(key: string): Value | undefined {
    const value = Object.hasOwn(this.plain, key) ? this.plain[key] : undefined;
    return value instanceof Uint8Array ? Buffer.from(value).toString() : ((value ?? undefined) as Value | undefined);
  }

  at(index: number): Value | undefined {
    return this.get(this.keys[index]!);
  }
}
