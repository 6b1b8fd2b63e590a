import type { Step } from '../activity/timeline.js';
import type { Declaration } from '../config/declared.js';
import { spoken } from './loop.js';

export const VIOLATIONS = ['transition', 'terminal', 'limit', 'undeclared'] as const;

/** Where a run stands in a declared machine after a step. */
export interface Standing {
  /** Nothing, before the first step. */
  state: string | undefined;
  iterations: number;
  violations: number;
  /** The last step's. */
  violation: { kind: (typeof VIOLATIONS)[number]; reason: string } | undefined;
}

export const UNBEGUN: Standing = { state: undefined, iterations: 0, violations: 0, violation: undefined };

/** Whether the user has spoken since the step before. After a reply that was not captured, we cannot tell that they have not. */
const opensTurn = ({ user, source }: Step, before: Step | undefined): boolean =>
  Boolean(user || before?.source.blind) || source.trace !== before?.source.trace;

/** A declared machine, ready to follow runs. */
export class DeclaredMachine {
  private static readonly compiled = new WeakMap<Declaration, DeclaredMachine>();
  private readonly exact = new Map<string, string>();
  /** Longest first. */
  private readonly prefixes: [prefix: string, state: string][] = [];
  /** The states that a step may be in after each, looking past optional ones. The start is under `undefined`. */
  private readonly allowed = new Map<string | undefined, Set<string>>();

  static of(declaration: Declaration): DeclaredMachine {
    const machine = DeclaredMachine.compiled.get(declaration) ?? new DeclaredMachine(declaration);
    DeclaredMachine.compiled.set(declaration, machine);
    return machine;
  }

  private constructor(private readonly declaration: Declaration) {
    const { states, initial } = declaration;
    const reach = (first: readonly string[]): Set<string> => {
      const reached = new Set(first);
      for (const name of reached) {
        const { optional, symbols, next } = states[name]!;
        if (optional || symbols.length === 0) for (const other of next) reached.add(other);
      }
      return reached;
    };
    this.allowed.set(undefined, reach([initial ?? Object.keys(states)[0]!]));
    for (const [name, { symbols, next }] of Object.entries(states)) {
      this.allowed.set(name, reach(next).add(name));
      for (const symbol of symbols) {
        if (symbol.endsWith('*')) this.prefixes.push([symbol.slice(0, -1), name]);
        else this.exact.set(symbol, name);
      }
    }
    this.prefixes.sort(([a], [b]) => b.length - a.length);
  }

  /** After a violation, the run goes on from the step's own state. */
  after(standing: Standing, steps: readonly Step[], index: number): Standing {
    const { states, limit, iteration } = this.declaration;
    const step = steps[index]!;
    if (step.passive) return { ...standing, violation: undefined };
    const { symbol } = step.action;
    const over = standing.state !== undefined && Boolean(states[standing.state]!.terminal);
    const anew = over && (opensTurn(step, steps[index - 1]) || Boolean(steps[index - 1]?.passive));
    const from = anew ? undefined : standing.state;
    const to = this.exact.get(symbol) ?? this.prefixes.find(([prefix]) => symbol.startsWith(prefix))?.[1];
    const counts = !iteration || to === iteration;
    const iterations = (anew ? 0 : standing.iterations) + Number(counts);
    let violation: Standing['violation'];
    if (to === undefined) violation = { kind: 'undeclared', reason: `${spoken(symbol)} belongs to no state` };
    else if (over && !anew) violation = { kind: 'terminal', reason: `${to} came after the terminal state ${from}` };
    else if (!this.allowed.get(from)!.has(to))
      violation = { kind: 'transition', reason: `${from ?? 'the start'} → ${to} is not allowed` };
    else if (counts && iterations > limit)
      violation = { kind: 'limit', reason: `the limit of ${limit} iterations is passed` };
    return { state: to ?? from, iterations, violations: standing.violations + Number(Boolean(violation)), violation };
  }
}
