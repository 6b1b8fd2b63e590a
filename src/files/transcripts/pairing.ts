// Gives each result to the call that it answers.
import type { JsonObject } from '../../otlp/json-document.js';
import type { Call } from '../../steps/reading.js';
import type { Faults } from './faults.js';
import type { Result } from './results.js';
import type { PlacedResult, Turn } from './turns.js';

export interface AnsweredCall {
  call: Call;
  result: Result;
  /** The message of the result. */
  source: JsonObject;
}

/** Calls that await their results. */
class OpenCalls {
  private readonly open = new Set<Call>();
  /** The latest reply's calls under each id, each name and '', oldest last. */
  private latest = new Map<string, Call[]>();
  private readonly byId = new Map<string, Call>();
  /** Calls that results were given to by their order alone, with the position of such a result. */
  private readonly guesses = new Map<Call[], number>();

  constructor(private readonly faults: Faults) {}

  add(calls: Call[]): void {
    this.latest = new Map();
    for (const call of calls.toReversed()) {
      this.open.add(call);
      if (call.id) this.byId.set(call.id, call);
      for (const key of [`id ${call.id ?? ''}`, `name ${call.name}`, '']) {
        if (!this.latest.has(key)) this.latest.set(key, []);
        this.latest.get(key)!.push(call);
      }
    }
  }

  /** Hands out the call with this id, once. */
  identified(id: string): Call | undefined {
    const call = id ? (this.oldest(`id ${id}`) ?? this.byId.get(id)) : undefined;
    return call && this.open.delete(call) ? call : undefined;
  }

  /** Hands out the latest reply's oldest call of that name, else its oldest. */
  likely({ id, name }: Result): Call | undefined {
    const call = this.oldest(`name ${name}`) ?? this.oldest('');
    if (!call) return undefined;
    if ((id && call.id) || (name && name !== call.name))
      this.faults.ambiguous(`the ${id && call.id ? 'id' : 'name'} of a tool result fits no unanswered call`);
    this.open.delete(call);
    return call;
  }

  /** Order tells which call a result answers only if all of them have been answered. */
  checkGuesses(): void {
    for (const [calls, position] of this.guesses) {
      this.faults.position = position;
      if (calls.some((call) => this.open.has(call)))
        this.faults.ambiguous('a tool result could answer several calls, and not all of them are answered');
    }
  }

  private oldest(key: string): Call | undefined {
    const calls = this.latest.get(key) ?? [];
    while (calls.length > 0 && !this.open.has(calls.at(-1)!)) calls.pop();
    if (calls.length > 1) this.guesses.set(calls, this.faults.position);
    return calls.at(-1);
  }
}

/** The turns, with each result beside its call. */
export function paired(turns: (Turn | PlacedResult)[], faults: Faults): (Turn | AnsweredCall)[] {
  const calls = new OpenCalls(faults);
  const denied = new Map<string, AnsweredCall>();
  const all: (Turn | AnsweredCall)[] = [];
  for (const turn of turns) {
    if ('role' in turn) {
      if (turn.role === 'assistant') calls.add(turn.calls);
      all.push(turn);
      continue;
    }
    const { result, source } = turn;
    faults.position = turn.position;
    const identified = calls.identified(result.id);
    const denial = identified ? undefined : denied.get(result.id);
    // A call that succeeded after its approval was denied has run all the same.
    if (denial && !result.failed) denial.result = result;
    if (denial || (result.provisional && !identified)) continue;
    const asked = identified ?? calls.likely(result);
    // A history may have been cut between a call and its result.
    if (!asked) faults.ambiguous('a tool result answers no call');
    const call = asked ?? { id: result.id || undefined, name: result.name || 'unknown' };
    const answered = { call, result, source };
    if (result.provisional) denied.set(result.id, answered);
    else denied.delete(result.id);
    all.push(answered);
  }
  calls.checkGuesses();
  return all;
}
