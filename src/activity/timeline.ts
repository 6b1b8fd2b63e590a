import { MAX_CALLS } from './actions.js';
import type { Fingerprint } from './fingerprint.js';
import type { Action, SpanRecord } from './record.js';
import { RANK, TOOL_RESULT, USER_TURN } from './symbols.js';

/** What led up to a step. When a model call opens several steps, the first has it; when none, the next step does. */
interface Lead {
  user: Fingerprint | undefined;
  said: Fingerprint | undefined;
  inputTokens: number;
  outputTokens: number;
}

/** One action of the agent, with what is known of its outcome. */
export interface Step extends Lead {
  readonly index: number;
  /** The record that opened it. */
  readonly source: SpanRecord;
  action: Action;
  result: Fingerprint | undefined;
  failed: boolean;
  /** A tool span has reported on it. */
  executed: boolean;
  /** It is only a step because every message counts as one. */
  readonly passive: boolean;
}

const noLead = (): Lead => ({ user: undefined, said: undefined, inputTokens: 0, outputTokens: 0 });

/** Whether a tool span shows that the model call before it, whose reply we could not see, was its request. */
export const revealsRequest = (model: SpanRecord, next: SpanRecord): boolean =>
  Boolean(model.blind) && next.kind === 'tool' && next.trace === model.trace && next.actions[0]?.kind !== 'retrieval';

/** Folds records, taken in start order, into steps: a request and the span that executes it become one. */
export class Timeline {
  steps: Step[] = [];
  /** Steps before this index are not expected to change. */
  stable = 0;
  /** The earliest step that has changed since a reader last reset this. */
  changed = Number.POSITIVE_INFINITY;
  private lead = noLead();
  private previous: SpanRecord | undefined;
  /** Requests that no tool span has claimed, oldest first. */
  private requests: Step[] = [];

  constructor(private readonly everyMessage: boolean) {}

  /** The step whose attributes the span carries, if any. */
  add(record: SpanRecord): Step | undefined {
    const step = record.kind === 'model' ? this.addModelCall(record) : this.addToolCall(record, record.actions[0]!);
    this.previous = record;
    return step;
  }

  /** One that goes on by itself. Only open requests can still change, so the other steps are shared. */
  copy(): Timeline {
    const copy = new Timeline(this.everyMessage);
    copy.steps = this.steps.slice();
    copy.requests = this.requests.map((request) => ({ ...request }));
    for (const request of copy.requests)
      if (this.steps[request.index]?.source === request.source) copy.steps[request.index] = request;
    copy.stable = this.stable;
    copy.lead = { ...this.lead };
    copy.previous = this.previous;
    return copy;
  }

  private addModelCall(record: SpanRecord): Step | undefined {
    this.takeAnswers(record);
    this.lead.said = record.said;
    this.lead.inputTokens += record.inputTokens ?? 0;
    this.lead.outputTokens += record.outputTokens ?? 0;
    const first = this.steps.length;
    let step: Step | undefined;
    for (const action of record.actions) {
      step = this.executedEarly(action);
      if (step) continue;
      step = this.open(record, action);
      step.failed = Boolean(record.failed);
      if (action.kind !== 'reply') this.requests.push(step);
    }
    if (this.steps.length > first) this.stable = first;
    if (this.requests.length > 2 * MAX_CALLS) this.requests = this.requests.slice(-MAX_CALLS);
    return step;
  }

  /** Where no span executes a call, the next model call's input shows how it went. */
  private takeAnswers(record: SpanRecord): void {
    const { heard, results = [] } = record;
    if (!heard && results.length === 0) return;
    const waiting = this.requests.filter(({ index, result }) => index >= this.stable && !result);
    const command = waiting.find(({ action }) => action.kind === 'command');
    for (const answer of command && heard ? [heard] : results) {
      const index = answer.callId ? waiting.findIndex(({ action }) => action.callId === answer.callId) : 0;
      const step = index < 0 ? undefined : waiting.splice(index, 1)[0];
      if (!step) continue;
      this.settle(step, answer, answer.failed);
      this.message(record, TOOL_RESULT);
    }
    if (!heard || command) return;
    this.message(record, USER_TURN);
    this.lead.user = heard;
  }

  /** With tied or skewed clocks, a tool span can sort before the model call that asked for it. */
  private executedEarly({ callId, tool }: Action): Step | undefined {
    for (let i = this.steps.length - 1; callId && i >= Math.max(0, this.steps.length - 16); i--) {
      const step = this.steps[i]!;
      if (step.source.kind === 'tool' && step.action.callId === callId && step.action.tool === tool) return step;
    }
    return undefined;
  }

  private addToolCall(record: SpanRecord, action: Action): Step {
    let step = this.claim(action, record);
    if (step) {
      const { symbol, rank } = action.rank > step.action.rank ? action : step.action;
      const { kind, tool, callId, content, target } = step.action.content ? step.action : action;
      step.action = { symbol, rank, kind, tool, callId, content, target };
      this.changed = Math.min(this.changed, step.index);
    } else {
      const last = this.steps.at(-1);
      if (last && last.source === this.previous && revealsRequest(last.source, record)) this.retract(last);
      this.stable = this.steps.length;
      step = this.open(record, action);
    }
    // A paused call is still open: the span that resumes it is the same step.
    if (record.paused) {
      this.requests.push(step);
      return step;
    }
    step.executed = true;
    this.settle(step, record.result, record.failed);
    return this.message(record, TOOL_RESULT) ?? step;
  }

  /** By call id, else by name, in the order of the latest model call that asked for that tool. */
  private claim(action: Action, record: SpanRecord): Step | undefined {
    const { requests } = this;
    if (requests.length === 0) return undefined;
    const firstOfLatest = (matches: (request: Step) => boolean): number => {
      const source = requests.findLast(matches)?.source;
      return requests.findIndex((request) => request.source === source && matches(request));
    };
    const open = (request: Step): boolean => request.source.trace === record.trace || !request.result;
    const latest = (request: Step): boolean => request.index >= this.stable;
    let index = action.callId ? firstOfLatest((request) => request.action.callId === action.callId) : -1;
    if (index < 0) index = firstOfLatest((request) => request.action.tool === action.tool && open(request));
    // Frameworks put the server's name before that of an MCP tool.
    if (index < 0 && record.layer === 'mcp')
      index = firstOfLatest((request) => latest(request) && Boolean(request.action.tool?.endsWith(action.tool!)));
    if (index < 0 && (action.kind === 'handoff' || action.rank === RANK.command)) {
      const kind = action.kind === 'handoff' ? 'tool' : 'command';
      index = requests.findLastIndex((request) => request.action.kind === kind && latest(request));
    }
    return index < 0 ? undefined : requests.splice(index, 1)[0];
  }

  private retract(step: Step): void {
    const { user, said, inputTokens, outputTokens } = this.steps.pop()!;
    this.lead = { user, said, inputTokens, outputTokens };
    this.changed = Math.min(this.changed, step.index);
  }

  private settle(step: Step, result: Fingerprint | undefined, failed: boolean | undefined): void {
    step.result = result;
    step.failed = Boolean(failed);
    this.changed = Math.min(this.changed, step.index);
  }

  private message(source: SpanRecord, symbol: string): Step | undefined {
    return this.everyMessage ? this.open(source, { symbol, rank: RANK.plain, kind: 'reply' }, true) : undefined;
  }

  private open(source: SpanRecord, action: Action, passive = false): Step {
    const { user, said, inputTokens, outputTokens } = this.lead;
    const index = this.steps.length;
    const step: Step = {
      index,
      source,
      action,
      passive,
      user,
      said,
      inputTokens,
      outputTokens,
      result: undefined,
      failed: false,
      executed: false,
    };
    this.lead = noLead();
    this.steps.push(step);
    return step;
  }
}
