// Writes a run's steps as messages, each once, whichever spans carry their words.
import type { Run } from '../engine/runs/run.js';
import type { Cursor } from '../engine/score/cursor.js';
import { groupBy } from '../ml/collections.js';
import type { Call, Message } from '../steps/reading.js';
import type { SpanRecord } from '../steps/record.js';
import { spoken } from '../steps/symbols/symbols.js';
import { type Step, Timeline } from '../steps/timeline/timeline.js';
import { argumentsText, type Contents, resultText } from './contents.js';
import type { ChatMessage, ToolCall } from './schema.js';

/** Where a step stands among the messages. */
export interface Place {
  message: number;
  call?: number | undefined;
  result?: number;
}

/** A call whose result has not been written yet. One from a history has no step. */
interface PendingCall {
  call: ToolCall;
  givenId: string | undefined;
  cursor: Cursor | undefined;
  step?: Step | undefined;
}

export class Transcript {
  readonly messages: ChatMessage[] = [];
  readonly places = new Map<Step, Place>();
  private open: PendingCall[] = [];
  private readonly ids = new Set<string>();
  private readonly executions = new Map<Step, SpanRecord[]>();
  /** For each cursor, the input of a model call that failed, which its retry repeats. */
  private readonly retried = new Map<Cursor, string>();

  constructor(
    run: Run,
    private readonly contents: Contents,
    private readonly numbers: ReadonlyMap<Step, number>,
  ) {
    const cursors = [...run.cursors.values()];
    const records = cursors.flatMap((cursor) => {
      const steps = cursor.seekEnd().filter(({ passive }) => !passive);
      // A step does not keep the tool span that claimed it, so the records are folded once more.
      const timeline = new Timeline(false);
      for (const record of cursor.records) {
        const step = steps[timeline.add(record)?.index ?? -1];
        if (step && record.kind === 'tool') this.executions.set(step, [...(this.executions.get(step) ?? []), record]);
      }
      const opened = groupBy(steps, ({ source }) => source);
      return cursor.records.map((record) => ({ record, cursor, steps: opened.get(record) ?? [] }));
    });
    if (cursors.length > 1) records.sort((a, b) => a.record.start - b.record.start);
    const several = new Set(records.flatMap(({ record }) => record.agent ?? [])).size > 1;
    const first = records.find(({ record }) => record.kind === 'model');
    if (first) this.addPast(contents.pastOf(first.record));
    for (const { record, cursor, steps } of records) {
      if (record.kind !== 'model' && steps.length === 0) continue;
      const isOver = ({ step }: PendingCall): boolean => Boolean(step?.executed) && step!.end <= record.start;
      const { input = [] } = contents.of(record);
      this.answer((each) => each.cursor === cursor || !each.step || isOver(each), input, cursor);
      this.addInput(record, input, cursor);
      this.addReply(record, steps, cursor, several ? record.agent : undefined);
    }
    this.answer(() => true, [], undefined);
  }

  private addPast(past: readonly Message[]): void {
    let input: Message[] = [];
    for (const message of past) {
      if (message.role !== 'assistant') {
        input.push(message);
        continue;
      }
      // One reply may be listed as several messages, whose results all come afterwards.
      if (input.length > 0) this.answer(() => true, input, undefined);
      this.addWords(input);
      input = [];
      const calls = message.calls.map((call) => this.request(call, undefined));
      this.messages.push({
        role: 'assistant',
        content: message.text || null,
        tool_calls: calls.length ? calls : undefined,
      });
    }
    this.addWords(input);
  }

  private addWords(input: readonly Message[]): void {
    for (const { role, text, media } of input) {
      const content = text || (media && '(a picture, a sound or a file)');
      // smolagents repeats calls and results as texts with roles of their own.
      if (!content || (role.startsWith('tool') && this.messages.at(-1)?.role === 'tool')) continue;
      this.messages.push({ role: role === 'user' ? role : 'system', content });
    }
  }

  private addInput(record: SpanRecord, input: readonly Message[], cursor: Cursor): void {
    const words = JSON.stringify(input.map(({ text }) => text));
    if (this.retried.get(cursor) !== words) this.addWords(input);
    this.retried.set(cursor, record.failed || record.empty ? words : '');
  }

  private addReply(record: SpanRecord, steps: readonly Step[], cursor: Cursor, agent: string | undefined): void {
    const { output, finish, error } = this.contents.of(record);
    const requests = output?.flatMap(({ calls }) => calls) ?? [];
    const text = output?.find((each) => each.text)?.text;
    if (steps.length === 0 && !text) return;
    const [message, calls] = [this.messages.length, [] as ToolCall[]];
    let spokenStep: Step | undefined;
    for (const step of steps) {
      const { kind, tool, callId, symbol } = step.action;
      const executions = this.executions.get(step)?.map((each) => this.contents.of(each));
      if (!executions && (kind === 'reply' || kind === 'command')) {
        spokenStep = step;
        this.places.set(step, { message });
        continue;
      }
      const at = [
        requests.findIndex(({ id, name }) => id === callId && name === tool),
        requests.findIndex(({ name }) => name === tool),
      ].find((index) => index >= 0);
      const [request] = requests.splice(at ?? 0, 1);
      const args = request?.args ?? executions?.find((each) => each.args !== undefined)?.args;
      const name = request?.name ?? tool ?? spoken(symbol);
      this.places.set(step, { message, call: calls.length });
      calls.push(this.request({ name, id: request?.id ?? callId, args }, cursor, step));
    }
    const { llm: model, inputTokens: input_tokens, outputTokens: output_tokens } = record;
    this.messages.push({
      ...{
        role: 'assistant',
        content: text ?? (record.empty ? '' : null),
        tool_calls: calls.length ? calls : undefined,
      },
      error: record.kind === 'model' && record.failed ? error || true : undefined,
      ...{ step: spokenStep && this.numbers.get(spokenStep), agent, model, finish_reason: finish },
      usage: (input_tokens ?? output_tokens) === undefined ? undefined : { input_tokens, output_tokens },
    });
  }

  /** Some providers give every call the same id, and some give none. */
  private request({ name, id: givenId, args }: Call, cursor: Cursor | undefined, step?: Step): ToolCall {
    let id = givenId;
    for (let n = this.ids.size + 1; !id || this.ids.has(id); n++) id = `call_${n}`;
    this.ids.add(id);
    const call: ToolCall = {
      ...{ id, type: 'function', function: { name, arguments: argumentsText(args) } },
      step: step && this.numbers.get(step),
    };
    this.open.push({ call, givenId, cursor, step });
    return call;
  }

  /** Writes the results of the calls that are `due`: from their tool spans, or else from the model's next `input`. */
  private answer(due: (open: PendingCall) => boolean, input: readonly Message[], cursor: Cursor | undefined): void {
    const results = input.flatMap((message) => message.results);
    for (const { call, givenId, step, cursor: own } of this.open.filter(due)) {
      const at = results.findIndex(({ id }) => !id || !givenId || id === givenId);
      const [reported] = at >= 0 && (own ?? cursor) === cursor ? results.splice(at, 1) : [];
      const spans = (step && this.executions.get(step)?.map((each) => this.contents.of(each))) ?? [];
      if (!reported && !step?.executed) continue;
      const error = spans.findLast((each) => each.error)?.error;
      const content = resultText(spans.findLast(({ result }) => result !== undefined)?.result ?? reported?.content);
      if (step) this.places.get(step)!.result = this.messages.length;
      this.messages.push({
        ...{ role: 'tool', content: content ?? error ?? null, tool_call_id: call.id, name: call.function.name },
        error: step?.failed ? (content !== undefined && error) || true : undefined,
        step: call.step,
      });
    }
    this.open = this.open.filter((each) => !due(each));
  }
}
