import { joinOutcomes } from '../conditions.js';
import type { CallError } from '../failures/error-class.js';
import type { Fingerprint } from '../hashing/fingerprint.js';
import { MAX_CALLS } from '../reading.js';
import type { Action, Answer, Prompt, SpanRecord } from '../record.js';
import { failedBy } from '../symbols/effects.js';
import { RANK, TOOL_RESULT, USER_TURN } from '../symbols/symbols.js';
import { type Execution, ranDuring, ranEarly, repeats, sameArguments } from './executions.js';
import { agree, CLOCK_SLACK, differ } from './overlap.js';

/** What led up to a step. When a model call opens several steps, the first has it; when none, the next step does. */
interface Lead {
  user: Prompt | undefined;
  reply: Fingerprint | undefined;
  inputTokens: number;
  outputTokens: number;
}

/** One action of the agent, with what is known of its outcome. */
export interface Step extends Lead {
  readonly index: number;
  /** The record that opened it. */
  readonly source: SpanRecord;
  /** The model calls that the run had made by then. */
  readonly modelCalls: number;
  action: Action;
  result: Answer | undefined;
  failed: boolean;
  /** What its span's status says of why it failed. Read it with `errorOf`, which also asks its result. */
  error: CallError | undefined;
  /** When its last span ended. */
  end: number;
  /** A tool span has said that it waits for approval. */
  paused: boolean;
  /** A tool span has reported on it. */
  executed: boolean;
  /** It is only a step because every message counts as one. */
  readonly passive: boolean;
}

/** How many steps back a request, or a second span of a call, looks for the tool span that it belongs with. */
const REACH = 64;

const noLead = (): Lead => ({ user: undefined, reply: undefined, inputTokens: 0, outputTokens: 0 });

/** Whether a tool span shows that the model call before it, whose reply we could not see, was its request. */
export const revealsRequest = (model: SpanRecord, next: SpanRecord): boolean =>
  Boolean(model.uncaptured) &&
  next.kind === 'tool' &&
  next.trace === model.trace &&
  next.actions[0]?.kind !== 'retrieval';

/** Folds records, taken in start order, into steps: a request and the span that executes it become one. */
export class Timeline {
  steps: Step[] = [];
  /** Steps before this index are not expected to change. */
  stable = 0;
  /** The earliest step that has changed since a reader last reset this. */
  changed = Number.POSITIVE_INFINITY;
  private lead = noLead();
  private modelCalls = 0;
  private previous: SpanRecord | undefined;
  /** Requests that no tool span has claimed, or whose span had no result, oldest first. */
  private requests: Step[] = [];
  /** Steps whose tool span may have come before its request. Copies share this list and the next, so they are replaced. */
  private unrequested: readonly Step[] = [];
  /** The tool calls that are running or have just ended. */
  private executions: readonly Execution[] = [];
  private latestModel: SpanRecord | undefined;
  /** The latest model call may have asked for tools without naming them. */
  private unnamed = false;

  /** Where each symbol first came. Copies share it, so an entry counts only while the steps bear it out. */
  constructor(
    private readonly everyMessage: boolean,
    private readonly firstSeen = new Map<string, number>(),
  ) {}

  /** Whether no earlier step has this one's symbol. Ask it of the earlier steps first. */
  isFirstOfItsSymbol(index: number): boolean {
    const { symbol } = this.steps[index]!.action;
    const first = this.firstSeen.get(symbol) ?? index;
    if (first < index && this.steps[first]!.action.symbol === symbol) return false;
    this.firstSeen.set(symbol, index);
    return true;
  }

  /** The step whose attributes the span carries, if any. */
  add(record: SpanRecord): Step | undefined {
    const step = record.kind === 'model' ? this.addModelCall(record) : this.addToolCall(record, record.actions[0]!);
    this.previous = record;
    return step;
  }

  /** One that goes on by itself. Only open requests can still change, so the other steps are shared. */
  copy(): Timeline {
    const copy = new Timeline(this.everyMessage, this.firstSeen);
    copy.steps = this.steps.slice();
    copy.requests = this.requests.map((request) => ({ ...request }));
    for (const request of copy.requests)
      if (this.steps[request.index]?.source === request.source) copy.steps[request.index] = request;
    copy.stable = this.stable;
    copy.lead = { ...this.lead };
    copy.modelCalls = this.modelCalls;
    copy.previous = this.previous;
    copy.unrequested = this.unrequested;
    copy.executions = this.executions;
    copy.latestModel = this.latestModel;
    copy.unnamed = this.unnamed;
    return copy;
  }

  private addModelCall(record: SpanRecord): Step | undefined {
    this.takeAnswers(record);
    if (this.requests.some(({ executed }) => executed))
      this.requests = this.requests.filter(({ executed }) => !executed);
    this.modelCalls++;
    this.lead.reply = record.reply;
    this.lead.inputTokens += record.inputTokens ?? 0;
    this.lead.outputTokens += record.outputTokens ?? 0;
    const first = this.steps.length;
    let step: Step | undefined;
    for (const action of record.actions) {
      step = this.executedEarly(action, record);
      if (step) continue;
      step = this.open(record, action);
      step.failed = Boolean(record.failed);
      step.error = record.error;
      if (action.kind !== 'reply') this.requests.push(step);
    }
    this.latestModel = record;
    this.unnamed = record.actions.length === 0 || (Boolean(record.uncaptured) && this.steps.length > first);
    if (this.steps.length > first) this.stable = first;
    if (this.requests.length > 2 * MAX_CALLS) this.requests = this.requests.slice(-MAX_CALLS);
    return step;
  }

  /** Where no span gives a call's result, the next model call's input shows how it went. */
  private takeAnswers(record: SpanRecord): void {
    const { prompt, results = [] } = record;
    if (!prompt && results.length === 0) return;
    for (const answer of results) if (answer.outcomes) this.completeOutcomes(answer);
    const open = this.requests.filter(
      (step) => step.index >= this.stable && !step.result && step === this.steps[step.index],
    );
    // Without ids, results go by their order, which holds only if no other call has had its own.
    const ordered = results.length === open.length || results.every(({ callId }) => callId);
    const waiting = open.filter(({ executed }) => ordered || !executed).sort((a, b) => a.index - b.index);
    const command = waiting.find(({ action }) => action.kind === 'command');
    for (const answer of command && prompt ? [prompt] : results) {
      const index = answer.callId ? waiting.findIndex(({ action }) => action.callId === answer.callId) : 0;
      const step = index < 0 ? undefined : waiting.splice(index, 1)[0];
      if (!step) continue;
      this.settle(step, answer, (step.executed && step.failed) || failedBy(step.action, answer));
      if (!step.executed) this.message(record, TOOL_RESULT);
    }
    if (!prompt || command) return;
    this.message(record, USER_TURN);
    this.lead.user = prompt;
  }

  /** A tool span may lack the arguments that a condition on its result reads, which the next model call's input has. */
  private completeOutcomes({ callId, outcomes }: Answer): void {
    const step = this.steps.slice(this.stable).find(({ action }) => agree(action.callId, callId));
    const known = step?.result?.outcomes;
    if (!known || !Object.values(known).includes('no_content')) return;
    // Copies of the timeline share a finished step.
    this.steps[step.index] = { ...step, result: { ...step.result!, outcomes: joinOutcomes(known, outcomes) } };
    this.changed = Math.min(this.changed, step.index);
  }

  /** With tied or skewed clocks, a tool span can sort before the model call that asked for it. */
  private executedEarly(request: Action, model: SpanRecord): Step | undefined {
    const { unrequested } = this;
    if (unrequested.length === 0) return undefined;
    const named = ({ action }: Step): boolean => agree(action.callId, request.callId) && action.tool === request.tool;
    const fits = ({ source }: Step): boolean =>
      model.uncaptured ? ranDuring(source, model) : request.kind === 'tool' && ranEarly(source, model, request);
    const exact = (step: Step): boolean => sameArguments(step.action, request) && fits(step);
    const early = unrequested.find(exact) ?? unrequested.find(named) ?? unrequested.find(fits);
    if (!early) return undefined;
    // A reply that was not captured stands for all the calls that it made.
    this.unrequested = unrequested.filter((step) => step !== early && !(model.uncaptured && fits(step)));
    return this.steps[early.index];
  }

  /** Where two handlers record one call, the second span reports on the step of the first. */
  private recordedBefore(record: SpanRecord, action: Action): Step | undefined {
    const copies = this.latestModel?.copies ?? 1;
    const execution = this.executions.find((each) => repeats(each, record, copies));
    if (!execution) return undefined;
    // The model may have asked for the same call twice.
    const fits = ({ action: other }: Step): boolean =>
      other.tool === action.tool &&
      !differ(other.callId, action.callId) &&
      (!action.content || sameArguments(other, action) || sameArguments(other, execution.request ?? action));
    if (this.requests.some((request) => !request.result && !request.executed && fits(request))) return undefined;
    const joined = { ...execution, spans: [...execution.spans.slice(0, REACH), record] };
    this.executions = this.executions.map((each) => (each === execution ? joined : each));
    const known = this.steps[execution.step]!;
    if ((known.result || !record.result) && (known.failed || !record.failed)) return known;
    // Copies of the timeline share a finished step.
    const step = { ...known, action: known.action.content ? known.action : action };
    this.steps[step.index] = step;
    step.error ??= record.error;
    this.settle(step, known.result ?? record.result, known.failed || record.failed);
    return step;
  }

  private addToolCall(record: SpanRecord, action: Action): Step {
    const { previous } = this;
    const running = ({ spans }: Execution): boolean => spans[0]!.end + CLOCK_SLACK >= record.start;
    this.executions = this.executions.filter(running).slice(-REACH);
    const repeated = record.paused ? undefined : this.recordedBefore(record, action);
    if (repeated) return repeated;
    let step = this.claim(action, record);
    const request = step?.source.kind === 'model' ? step.action : undefined;
    if (step) {
      const { symbol, rank } = action.rank > step.action.rank ? action : step.action;
      const effect = action.effect ?? step.action.effect;
      const outcomes = joinOutcomes(step.action.outcomes, action.outcomes);
      step.action = { ...(step.action.content ? step.action : action), symbol, rank, effect };
      if (outcomes) step.action.outcomes = outcomes;
      this.changed = Math.min(this.changed, step.index);
    } else {
      const last = this.steps.at(-1);
      if (last && last.source === this.previous && revealsRequest(last.source, record)) this.retract(last);
      this.stable = this.steps.length;
      step = this.open(record, action);
      const retry = previous?.kind === 'tool' && previous.failed && previous.actions[0]!.tool === action.tool;
      if (!retry && !this.unnamed) this.unrequested = [...this.unrequested.slice(1 - REACH), step];
    }
    // A paused call is still open: the span that resumes it is the same step.
    step.end = record.end;
    step.paused = Boolean(record.paused);
    step.error = record.error;
    if (record.paused) {
      this.requests.push(step);
      return step;
    }
    step.executed = true;
    if (request?.kind === 'tool' && !record.result) this.requests.push(step);
    this.executions = [...this.executions, { step: step.index, spans: [record], request }];
    this.settle(step, record.result, record.failed);
    return this.message(record, TOOL_RESULT) ?? step;
  }

  /** By call id, else by name and arguments, else by name, in the order of the latest model call that asked for it. */
  private claim(action: Action, record: SpanRecord): Step | undefined {
    const requests = this.requests.filter(({ executed }) => !executed);
    if (requests.length === 0) return undefined;
    const firstOfLatest = (matches: (request: Step) => boolean): number => {
      const source = requests.findLast(matches)?.source;
      return requests.findIndex((request) => request.source === source && matches(request));
    };
    const open = (request: Step): boolean => request.source.trace === record.trace || !request.result;
    const latest = (request: Step): boolean => request.index >= this.stable;
    const sameId = (request: Step): boolean => agree(request.action.callId, action.callId);
    const sameTool = (request: Step): boolean => request.action.tool === action.tool;
    const exact = (request: Step): boolean =>
      sameTool(request) && sameArguments(request.action, action) && !differ(request.action.callId, action.callId);
    // Some providers give every call the same id.
    let index = firstOfLatest((request) => exact(request) && (sameId(request) || (latest(request) && open(request))));
    if (index < 0) index = firstOfLatest((request) => sameId(request) && sameTool(request) && latest(request));
    if (index < 0) index = firstOfLatest(sameId);
    if (index < 0) index = firstOfLatest((request) => sameTool(request) && open(request));
    // Frameworks put the server's name before that of an MCP tool.
    if (index < 0 && record.layer === 'mcp')
      index = firstOfLatest((request) => latest(request) && Boolean(request.action.tool?.endsWith(action.tool!)));
    if (index < 0 && (action.kind === 'handoff' || action.rank === RANK.command)) {
      const kind = action.kind === 'handoff' ? 'tool' : 'command';
      index = requests.findLastIndex((request) => request.action.kind === kind && latest(request));
    }
    return index < 0 ? undefined : this.requests.splice(this.requests.indexOf(requests[index]!), 1)[0];
  }

  private retract(step: Step): void {
    const { user, reply, inputTokens, outputTokens } = this.steps.pop()!;
    this.lead = { user, reply, inputTokens, outputTokens };
    this.changed = Math.min(this.changed, step.index);
  }

  private settle(step: Step, result: Answer | undefined, failed: boolean | undefined): void {
    step.result = result;
    step.failed = Boolean(failed);
    this.changed = Math.min(this.changed, step.index);
  }

  private message(source: SpanRecord, symbol: string): Step | undefined {
    return this.everyMessage ? this.open(source, { symbol, rank: RANK.plain, kind: 'reply' }, true) : undefined;
  }

  private open(source: SpanRecord, action: Action, passive = false): Step {
    const { user, reply, inputTokens, outputTokens } = this.lead;
    const index = this.steps.length;
    const step: Step = {
      index,
      source,
      modelCalls: this.modelCalls,
      action,
      passive,
      user,
      reply,
      inputTokens,
      outputTokens,
      result: undefined,
      failed: false,
      error: undefined,
      end: source.end,
      paused: false,
      executed: false,
    };
    this.lead = noLead();
    this.steps.push(step);
    return step;
  }
}
