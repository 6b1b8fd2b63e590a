// Evaluates the rules' conditions as a span is read, since afterwards there is no content to evaluate them on.

import { type Condition, compileCondition } from '../config/cel/condition.js';
import { everyRule, VARIABLES } from '../config/rules.js';
import type { Config } from '../config/schema.js';
import type { Value } from '../otlp/span.js';
import { cutLength } from './content/cuts.js';
import { hasHidden } from './content/payload.js';
import { plainArguments, plainResult } from './content/plain-values.js';
import { fields, flatText, isFields, parsed, unlessHidden } from './content/values.js';
import { wideHash } from './hashing/fingerprint.js';
import type { Action, Outcome, Outcomes } from './record.js';
import { isNamedBy } from './symbols/effects.js';

const keyOf = ({ hash_key }: Config, text: string): string => `k${(wideHash(hash_key, text) % 2 ** 40).toString(36)}`;

/** A condition is known by its text, so a rule that is renamed still judges old runs, and one that is rewritten does not. */
export const conditionKey = (config: Config, source: string): string => keyOf(config, `when ${source}`);
export const argumentKey = (config: Config, name: string): string => keyOf(config, `argument ${name}`);

const compiled = new Map<string, Condition>();

/** The config has been checked, so each of its conditions reads only what its place has. */
export function conditionOf(source: string): Condition {
  if (!compiled.has(source)) compiled.set(source, compileCondition(source, [...VARIABLES.earlier, ...VARIABLES.user]));
  return compiled.get(source)!;
}

/** What to note of the steps that fit a pattern. */
interface Question<Asked> {
  step: string;
  key: string;
  asked: Asked;
}

/** A value that may not be all that the tool had: an error may then be the capture's, and a `false` too if it was cut. */
interface Reading {
  value: Value | undefined;
  loss?: 'no_content' | 'content_cut' | undefined;
}

/** By its own name, or by a path such as `order.id`. */
function argumentAt(args: Value | undefined, name: string): Value | undefined {
  const own = (value: Value | undefined, key: string): Value | undefined =>
    Object.hasOwn(fields(value), key) ? fields(value)[key] : undefined;
  return own(args, name) ?? name.split('.').reduce(own, args) ?? undefined;
}

/** Without the fields that instrumentation has hidden, so that a condition which reads one cannot take it for the value. */
function visible(value: Value, depth = 0): Value {
  if (Array.isArray(value)) return depth < 4 ? value.map((item) => visible(item, depth + 1)) : value;
  if (!isFields(value) || depth >= 4) return value;
  const shown = Object.entries(value).filter(([, inner]) => inner === null || unlessHidden(inner) !== undefined);
  return Object.fromEntries(shown.map(([key, inner]) => [key, visible(inner, depth + 1)]));
}

function evaluate(condition: Condition, readings: Partial<Record<string, Reading>>): Outcome {
  const used = condition.reads.map((name) => readings[name]!);
  const loss = used.find((each) => each.loss)?.loss;
  if (used.some(({ value }) => value === undefined)) return loss ?? 'error';
  const outcome = condition.evaluate(Object.fromEntries(condition.reads.map((name, i) => [name, used[i]!.value])));
  return loss && (outcome === 'error' || (outcome === false && loss === 'content_cut')) ? loss : outcome;
}

/** What one set of rules asks of calls, results and users' turns. Each method gives nothing if nothing is asked. */
export class Conditions {
  private readonly compared: Question<string>[] = [];
  private readonly onCalls: Question<Condition>[] = [];
  private readonly onResults: Question<Condition>[] = [];
  private readonly onTurns = new Map<string, Condition>();
  /** What is known of each object of arguments, which a request and its tool's span may share. */
  private readonly known = new WeakMap<object, Outcomes>();

  /** With `verbatim`, content comes from the agent itself, so none of it is cut or hidden. */
  constructor(
    private readonly config: Config,
    private readonly verbatim: boolean,
  ) {
    const ask = (step = '', source: string | undefined, names: readonly string[]): void => {
      for (const name of names) this.compared.push({ step, key: argumentKey(config, name), asked: name });
      if (!source) return;
      const asked = conditionOf(source);
      const list = asked.reads.includes('result') ? this.onResults : this.onCalls;
      list.push({ step, key: conditionKey(config, source), asked });
    };
    for (const { step, when, per = [], requires, not_after } of everyRule(config)) {
      ask(step, when, [...per, ...Object.keys({ ...requires?.same, ...not_after?.same })]);
      for (const earlier of [requires, not_after]) {
        ask(earlier?.step, earlier?.when, Object.values(earlier?.same ?? {}));
        if (earlier?.user) this.onTurns.set(conditionKey(config, earlier.user), conditionOf(earlier.user));
      }
    }
  }

  get readsTurns(): boolean {
    return this.onTurns.size > 0;
  }

  /** A tool span may give a lone argument without its name, so only a `request` shows that arguments are malformed. */
  ofCall(action: Action, given: Value | undefined, request: boolean): Outcomes | undefined {
    if (this.compared.length + this.onCalls.length === 0) return undefined;
    const named = ({ step }: Question<unknown>): boolean => isNamedBy(step, action);
    const [compared, conditions] = [this.compared.filter(named), this.onCalls.filter(named)];
    if (compared.length + conditions.length === 0) return undefined;
    const outcomes: Outcomes = { ...(isFields(given) && this.known.get(given)) };
    const args = this.argumentsIn(given, request);
    for (const { key, asked } of conditions) outcomes[key] ??= evaluate(asked, { args });
    for (const { key, asked } of compared) outcomes[key] ??= this.hashOf(args, asked);
    if (isFields(given)) this.known.set(given, outcomes);
    return outcomes;
  }

  /** In a model call's input, a result does not show which `action` it answers, so every condition is tried on it. */
  ofResult(action: Action | undefined, given: Value, argsOf: () => Value | undefined): Outcomes | undefined {
    const conditions = this.onResults.filter(({ step }) => !action || isNamedBy(step, action));
    if (conditions.length === 0) return undefined;
    const result = this.reading(plainResult(given));
    const args = conditions.some(({ asked }) => asked.reads.includes('args'))
      ? this.argumentsIn(argsOf(), !action)
      : undefined;
    const outcomes: Outcomes = {};
    for (const { key, asked } of conditions) {
      outcomes[key] ??= evaluate(asked, { args, result });
      // What looks like an envelope, such as `{"result": "ok"}`, may be the tool's own answer.
      const whole = outcomes[key] === 'error' ? parsed(given) : undefined;
      if (Object.keys(fields(whole)).length === 1) outcomes[key] = evaluate(asked, { args, result: { value: whole } });
    }
    return outcomes;
  }

  /** Where an agent writes commands in its replies, a user's turn may also be the result of one. */
  ofTurn(text: string): Outcomes | undefined {
    const asResult =
      this.onResults.some(({ step }) => !step.startsWith('tool:')) && this.ofResult(undefined, text, () => undefined);
    if (!this.readsTurns) return asResult || undefined;
    const readings = { text: this.reading(text) };
    const asTurn = [...this.onTurns].map(([key, condition]) => [key, evaluate(condition, readings)]);
    return { ...asResult, ...Object.fromEntries(asTurn) };
  }

  private hashOf(args: Reading, name: string): Outcome {
    const value = argumentAt(args.value, name);
    return value === undefined ? (args.loss ?? 'error') : wideHash(this.config.hash_key, flatText(value));
  }

  private argumentsIn(given: Value | undefined, request: boolean): Reading {
    const { value, loss } = this.reading(plainArguments(given));
    return { value, loss: loss ?? (isFields(value) || request || this.verbatim ? undefined : 'no_content') };
  }

  private reading(value: Value | undefined): Reading {
    if (this.verbatim) return { value };
    if (value === undefined) return { value, loss: 'no_content' };
    if (typeof value === 'string' && cutLength(value) !== undefined) return { value, loss: 'content_cut' };
    if (!hasHidden(value, 0)) return { value };
    return { value: typeof value === 'string' ? undefined : visible(value), loss: 'no_content' };
  }
}

/** A request's outcomes, and those of the span that ran it. What really ran may have been edited into what a rule is about. */
export function joinOutcomes(request: Outcomes | undefined, run: Outcomes | undefined): Outcomes | undefined {
  if (!request || !run) return request ?? run;
  const joined = { ...request };
  for (const [key, outcome] of Object.entries(run))
    if (outcome === true || !(key in request) || (typeof request[key] === 'string' && typeof outcome !== 'string'))
      joined[key] = outcome;
  return joined;
}
