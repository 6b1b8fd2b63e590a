import { type Counts, INIT } from './counts.js';

export interface Edge {
  from: string;
  to: string;
  count: number;
  /** Its share of the exits from its state. */
  share: number;
}

interface State {
  /** By symbol index; the last is for any unknown symbol. */
  bits: Float64Array;
  allowed: Set<number>;
  likeliest: number;
}

/** A learned machine, ready to follow runs. A state is the index of the last symbol, or INIT. */
export class Automaton {
  readonly symbols: readonly string[];
  readonly edges: Edge[] = [];
  private readonly indexes: Map<string, number>;
  private readonly states = new Map<number, State>();
  private readonly unvisited: State;

  constructor({ symbols, smoothing, contexts }: Counts) {
    this.symbols = symbols;
    this.indexes = new Map(symbols.map((symbol, i) => [symbol, i]));
    const build = (next: [number, number][]): State => {
      const total = next.reduce((sum, [, count]) => sum + count, 0);
      // P(a | q) = (C(q,a) + α) / (ΣC(q,·) + α|A|), where A has room for one unknown symbol.
      const bitsOf = (count: number): number =>
        Math.log2((total + smoothing * (symbols.length + 1)) / (count + smoothing));
      const bits = new Float64Array(symbols.length + 1).fill(bitsOf(0));
      for (const [to, count] of next) bits[to] = bitsOf(count);
      // A transition seen once is noise, unless it is its state's only exit.
      const kept = next.filter(([, count]) => count > 1 || next.length === 1);
      return { bits, allowed: new Set(kept.map(([to]) => to)), likeliest: next[0]?.[0] ?? 0 };
    };
    this.unvisited = build([]);
    for (const { after, next } of contexts) {
      const state = build(next);
      const total = next.reduce((sum, [, count]) => sum + count, 0);
      this.states.set(after[0]!, state);
      for (const [to, count] of next.filter(([to]) => state.allowed.has(to))) {
        this.edges.push({
          from: after[0] === INIT ? 'init' : symbols[after[0]!]!,
          to: symbols[to]!,
          count,
          share: count / total,
        });
      }
    }
  }

  /** One state for each symbol, and `init`. */
  get size(): number {
    return this.symbols.length + 1;
  }

  /** Every unknown symbol shares the index after the last. */
  indexOf(symbol: string): number {
    return this.indexes.get(symbol) ?? this.symbols.length;
  }

  /** −log₂ P(symbol | state). */
  surprise(state: number, symbol: number): number {
    return this.state(state).bits[symbol]!;
  }

  allows(state: number, symbol: number): boolean {
    return this.state(state).allowed.has(symbol);
  }

  /** From a state that training never left, the commonest symbol overall. */
  likeliest(state: number): string {
    return this.symbols[this.state(state).likeliest]!;
  }

  private state(index: number): State {
    return this.states.get(index) ?? this.unvisited;
  }
}
