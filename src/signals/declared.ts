import { sum } from '../ml/data.js';
import { spoken } from '../steps/symbols/symbols.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { DeclaredMachine } from './declared-machine.js';
import { defineSignal } from './signal.js';
import { type SignalState, slots } from './state.js';

export const VIOLATIONS = ['transition', 'terminal', 'limit', 'undeclared'] as const;
type Violation = (typeof VIOLATIONS)[number];

/** States are stored by their place from 1, so that 0 stands for none. */
const slot = slots('state', 'iterations', 'violations');
/** Of the latest violation: its step, counted from 1, its kind, and the states before and after. */
const latest = slots('step', 'kind', 'from', 'to');

/** Whether the user has spoken since the step before. After a reply that was not captured, we cannot tell that they have not. */
const opensTurn = ({ user, source }: Step, before: Step | undefined): boolean =>
  Boolean(user || before?.source.uncaptured || before?.passive || (source.locked && before?.action.kind === 'reply')) ||
  source.trace !== before?.source.trace;

/** One step through a machine: the states before and after, the iterations so far, and how it broke the machine. */
export interface Move {
  from: number;
  to: number;
  iterations: number;
  violation?: Violation | undefined;
}

export const START: Move = { from: 0, to: 0, iterations: 0 };

/** After a violation, a run goes on from the step's own state. */
export function move(machine: DeclaredMachine, last: Omit<Move, 'from'>, step: Step, before: Step | undefined): Move {
  const { states, limit, iteration } = machine.declaration;
  const over = last.to > 0 && Boolean(states[machine.names[last.to - 1]!]!.terminal);
  const anew = over && opensTurn(step, before);
  const state = machine.stateOf(step.action.symbol);
  const counts = !iteration || state === iteration;
  const from = anew ? 0 : last.to;
  const iterations = (anew ? 0 : last.iterations) + Number(counts);
  let violation: Violation | undefined;
  if (state === undefined) violation = 'undeclared';
  else if (over && !anew) violation = 'terminal';
  else if (!machine.allows(machine.names[from - 1], state)) violation = 'transition';
  else if (counts && iterations > limit) violation = 'limit';
  return { from, to: state === undefined ? from : machine.names.indexOf(state) + 1, iterations, violation };
}

export function reasonFor(
  { names, declaration }: DeclaredMachine,
  moved: Omit<Move, 'iterations'>,
  step: Step,
): string {
  const [from, to] = [names[moved.from - 1], names[moved.to - 1]];
  if (moved.violation === 'undeclared') return `${spoken(step.action.symbol)} belongs to no state`;
  if (moved.violation === 'terminal') return `${to} came after the terminal state ${from}`;
  if (moved.violation === 'transition') return `${from ?? 'the start'} → ${to} is not allowed`;
  return `the limit of ${declaration.limit} iterations is passed`;
}

export function latestViolation({
  values,
  steps,
  context,
}: SignalState): { step: Step; kind: Violation; reason: string } | undefined {
  const step = values[latest.step]! > 0 && steps[values[latest.step]! - 1];
  if (!step) return undefined;
  const moved = { from: values[latest.from]!, to: values[latest.to]!, violation: VIOLATIONS[values[latest.kind]!]! };
  return { step, kind: moved.violation, reason: reasonFor(context.declared!, moved, step) };
}

/** Where a run stands in a machine that a person has written down. */
export const declared = defineSignal({
  name: 'declared',
  revision: 1,
  needs: 'declared',
  step({ values, context, steps }, step, index) {
    if (step.passive) return;
    const last = { to: values[slot.state]!, iterations: values[slot.iterations]! };
    const { from, to, iterations, violation } = move(context.declared!, last, step, steps[index - 1]);
    values[slot.state] = to;
    values[slot.iterations] = iterations;
    if (!violation) return;
    values.set([index + 1, VIOLATIONS.indexOf(violation), from, to], latest.step);
    values[slot.violations]!++;
  },
  // biome-ignore format: a table
  attributes: {
    'declared.state': { tag: 20, type: 'string', when: 'with a declared machine', about: "The step's state in it." },
    'declared.violation': { tag: 21, type: 'bool', when: 'with a declared machine', about: 'This step breaks it.' },
    'declared.kind': { tag: 22, type: 'string', when: 'with a violation', about: '`transition`, `terminal`, `limit` or `undeclared`.' },
    'declared.reason': { tag: 23, type: 'string', when: 'with a violation', about: 'What was broken, in a sentence.' },
    'run.violations': { tag: 32, type: 'int', when: 'with a declared machine', about: 'Steps so far that broke it.' },
  },
  annotate(state, out) {
    const violation = state.values[latest.step] === state.count ? latestViolation(state) : undefined;
    out['declared.state'] =
      violation?.kind === 'undeclared' ? undefined : state.context.declared!.names[state.values[slot.state]! - 1];
    out['declared.violation'] = Boolean(violation);
    out['declared.kind'] = violation?.kind;
    out['declared.reason'] = violation?.reason;
  },
  report(states, out) {
    out['run.violations'] = sum(states.map(({ values }) => values[slot.violations]!));
  },
});
