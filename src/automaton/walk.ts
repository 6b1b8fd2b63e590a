import type { Automaton } from './automaton.js';
import type { Context } from './context.js';
import { INIT } from './counts.js';

/** One run's way through a machine. */
export class Walk {
  steps = 0;
  /** Of the last step: −log₂ of its probability, and whether its transition is missing. */
  surprise = 0;
  unseen = false;
  bits = 0;
  /** What may come next. */
  context: Context;
  private fitting = 0;
  private history: readonly number[] = [INIT];

  constructor(readonly automaton: Automaton) {
    this.context = automaton.context(this.history);
  }

  get crossEntropy(): number {
    return this.bits / this.steps;
  }

  /** The share of steps whose transition exists. */
  get fitness(): number {
    return this.fitting / this.steps;
  }

  get likeliest(): string {
    return this.automaton.symbols[this.context.ranking[0]!]!;
  }

  /** The conformal prediction set: the next symbols that would be no more surprising than this, and never none. */
  likely(bits: number): string[] {
    const { ranking, probabilities } = this.context;
    const beyond = ranking.findIndex((symbol, rank) => rank > 0 && -Math.log2(probabilities[symbol]!) > bits);
    return ranking.slice(0, beyond < 0 ? undefined : beyond).map((symbol) => this.automaton.symbols[symbol]!);
  }

  /** After a missing transition, the walk goes on from the symbol's own state. */
  take(symbol: string): this {
    const { automaton, history } = this;
    const index = automaton.indexOf(symbol);
    this.surprise = -Math.log2(this.context.probabilities[index]!);
    this.unseen = !automaton.allows(history[0]!, index);
    this.steps++;
    this.bits += this.surprise;
    if (!this.unseen) this.fitting++;
    this.history = [index, ...history.slice(0, automaton.depth - 1)];
    this.context = automaton.context(this.history);
    return this;
  }

  copy(): Walk {
    return Object.assign(new Walk(this.automaton), this);
  }
}

export const walkThrough = (automaton: Automaton, symbols: readonly string[]): Walk =>
  symbols.reduce((walk, symbol) => walk.take(symbol), new Walk(automaton));
