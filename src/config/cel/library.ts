// The CEL library, set up for JSON values and with a meter on its work.
import { createRequire } from 'node:module';
import type * as Cel from '@bufbuild/cel';
import type * as Extensions from '@bufbuild/cel/ext';
import { RE2JS } from '@bufbuild/re2';

/** Work is counted in characters read. One turn of a macro such as `exists` takes as long as this many. */
const TURN = 100;
/** An evaluation may do this much work, and this much more for each character of its input, up to the most. */
const BUDGET = { base: 500_000, perCharacter: 8, most: 5_000_000 };
const MAX_DEPTH = 100;
/** Their results can be far longer than their arguments. */
const UNBOUNDED = ['replace', 'join', 'format'];

/**
 * Functions that pass their argument on, and that no expression can spell. They charge for reading it or for going through it,
 * or make sure that it has fields.
 */
export const WRAPPERS = { read: '@read', iterate: '@iterate', fields: '@fields' };

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '_+_': (a, b) => a + b,
  '_-_': (a, b) => a - b,
  '_*_': (a, b) => a * b,
  '_/_': (a, b) => a / b,
  '_%_': (a, b) => a % b,
};

export class Library {
  private static loaded: Library | undefined;
  readonly cel: typeof Cel;
  readonly env: Cel.CelEnv;
  private readonly patterns = new Map<string, RE2JS>();
  private readonly converted = new WeakMap<object, Cel.CelInput>();
  private readonly sizes = new WeakMap<object, number>();
  private left = 0;

  /** Loading takes a tenth of a second, so it waits for the first condition. */
  static get(): Library {
    Library.loaded ??= new Library();
    return Library.loaded;
  }

  private constructor() {
    const require = createRequire(import.meta.url);
    this.cel = require('@bufbuild/cel');
    const { strings }: typeof Extensions = require('@bufbuild/cel/ext');
    const funcs = [...strings.filter(({ name }) => !UNBOUNDED.includes(name)), ...this.ownFunctions()];
    this.env = this.cel.celEnv({ funcs, re2: { compile: (pattern) => this.matcher(pattern) } });
  }

  /** Throws if RE2 does not take the pattern. */
  matcher(pattern: string): RE2JS {
    if (!this.patterns.has(pattern)) this.patterns.set(pattern, RE2JS.compile(pattern));
    return this.patterns.get(pattern)!;
  }

  /** Runs a planned expression on JSON values. Nothing, if that takes more work than it may do. */
  run(planned: (bindings: Record<string, Cel.CelInput>) => unknown, values: Record<string, unknown>): unknown {
    const bindings: Record<string, Cel.CelInput> = {};
    let size = 0;
    this.left = 0;
    for (const name in values) {
      bindings[name] = this.convert(values[name], 0);
      size += this.sizeOf(bindings[name]);
    }
    if (this.left < 0) return undefined;
    this.left = Math.min(BUDGET.most, BUDGET.base + BUDGET.perCharacter * size);
    const value = planned(bindings);
    return this.left < 0 ? undefined : value;
  }

  /** Objects become maps, or the library would take one with the key `$typeName` or `constructor` for something else. */
  private convert(value: unknown, depth: number): Cel.CelInput {
    if (typeof value !== 'object' || value === null) return (value ?? null) as Cel.CelInput;
    if (depth > MAX_DEPTH) this.left = -1;
    if (this.left < 0) return null;
    const known = this.converted.get(value);
    if (known) return known;
    const entries = Object.entries(value).map(([key, inner]) => [key, this.convert(inner, depth + 1)] as const);
    const made = Array.isArray(value)
      ? this.cel.celList(entries.map(([, inner]) => inner))
      : this.cel.celMap(new Map(entries));
    this.sizes.set(
      made,
      entries.reduce((size, [key, inner]) => size + key.length + this.sizeOf(inner), 1),
    );
    if (depth === 0 && this.left === 0) this.converted.set(value, made);
    return made;
  }

  private sizeOf(value: unknown): number {
    if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
    return typeof value === 'object' && value ? (this.sizes.get(value) ?? this.countOf(value)) : 1;
  }

  private countOf(value: unknown): number {
    return this.cel.isCelList(value) || this.cel.isCelMap(value) ? value.size : 1;
  }

  private charge<Value>(value: Value, work: number): Value {
    this.left -= work;
    if (this.left < 0) throw new Error('the budget is spent');
    return value;
  }

  private ownFunctions(): Cel.CelFunc[] {
    const { celFunc, CelScalar, listType, mapType } = this.cel;
    const { DYN, DOUBLE, INT, STRING } = CelScalar;
    const [LIST, MAP] = [listType(DYN), mapType(DYN, DYN)];
    return [
      celFunc(WRAPPERS.read, [DYN], DYN, (value) => this.charge(value, this.sizeOf(value))),
      celFunc(WRAPPERS.iterate, [DYN], DYN, (value) => this.charge(value, TURN * this.countOf(value))),
      // The library finds no field in a text, so that `!has(result.error)` would hold for "Internal error".
      celFunc(WRAPPERS.fields, [MAP], MAP, (map) => map),
      // JSON has only doubles, and `args.count * 2` should not need `2.0`.
      ...Object.entries(ARITHMETIC).flatMap(([name, apply]) => [
        celFunc(name, [DOUBLE, INT], DOUBLE, (a, b) => apply(a, Number(b))),
        celFunc(name, [INT, DOUBLE], DOUBLE, (a, b) => apply(Number(a), b)),
      ]),
      // The library makes NaN of "$4,999", which is greater than no limit.
      celFunc('double', [STRING], DOUBLE, (text) => {
        if (!text.trim() || Number.isNaN(Number(text))) throw new Error('not a number');
        return Number(text);
      }),
      // The library nests the lists that `map` and `filter` build, and a few thousand levels overflow the stack.
      celFunc('_+_', [LIST, LIST], LIST, (a, b) => [...a, ...b]),
    ];
  }
}
