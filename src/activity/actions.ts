import type { Config } from '../config/schema.js';
import type { Span, Value } from '../otlp/span.js';
import { commandFailed, errorOf, isPause, reportsFailure } from './failure.js';
import { bounded, Fingerprinter } from './fingerprint.js';
import { argumentsOf, argumentText, resultOf, targetText } from './payload.js';
import type { Call, Message, ModelReading, Role, ToolReading } from './reading.js';
import type { Action, Answer, SpanRecord } from './record.js';
import { commandInCall, commandInText } from './shell.js';
import { createNamer, RANK, type Subject } from './symbols.js';
import { uncertaintyOf } from './uncertainty.js';
import { flatText } from './values.js';

/** Calls and results read from one model call. The rest still count, when their tool spans come. */
export const MAX_CALLS = 256;

const TOOL_REQUEST = /tool[_-]?(?:call|use)|function_call/i;

/** Reduces what a span says to symbols, sizes and hashes. */
export class ActionReader {
  private readonly prints: Fingerprinter;
  private readonly name: ReturnType<typeof createNamer>;
  private readonly shellTools: string[];

  constructor({ hash_key, symbols }: Config) {
    this.prints = new Fingerprinter(hash_key);
    this.name = createNamer(symbols);
    this.shellTools = symbols.shell_tools;
  }

  readTool(record: SpanRecord, reading: ToolReading, role: Role, span: Span): void {
    const kind = role === 'handoff' || role === 'retrieval' ? role : 'tool';
    // A hand-off takes the name of the tool that models request it by, so that content on and off agree.
    const name =
      kind === 'handoff' ? `transfer_to_${reading.name.replace(/\W/g, '_').toLowerCase() || 'agent'}` : reading.name;
    const action = this.call({ ...reading, name }, kind, span);
    record.actions = [action];
    if (role === 'part') record.layer = 'part';
    else if (span.attributes.keys.includes('mcp.method.name')) record.layer = 'mcp';
    if (reading.paused || isPause(span)) {
      record.paused = true;
      return;
    }
    const error = errorOf(span);
    const result = resultOf(reading.result) ?? (error || undefined);
    const text = flatText(result);
    record.result = result === undefined ? undefined : this.prints.of(text);
    const stated = Boolean(reading.failed) || error !== undefined;
    record.failed = stated || reportsFailure(result) || (action.rank === RANK.command && commandFailed(text));
    if (record.failed && !stated) record.inferred = true;
  }

  readModel(record: SpanRecord, reading: ModelReading, span: Span): void {
    // Further messages are other candidates or, in some libraries, further parts of the same reply.
    const text = reading.output?.find((message) => message.text)?.text ?? '';
    const calls = reading.output?.flatMap((message) => message.calls).slice(0, MAX_CALLS) ?? [];
    record.llm = reading.model && bounded(reading.model);
    record.inputTokens = reading.inputTokens;
    record.outputTokens = reading.outputTokens;
    record.uncertainty = uncertaintyOf(span.attributes);
    record.said = text ? this.prints.of(text) : undefined;
    this.readInput(record, reading.input ?? []);
    if (calls.length) record.actions = calls.map((call) => this.call(call, 'tool', span));
    else if (!reading.output && (reading.failed || errorOf(span) !== undefined)) {
      record.failed = true;
      record.actions = [{ ...this.name({ kind: 'error', text }, span), kind: 'reply' }];
    } else if (!TOOL_REQUEST.test(reading.finish ?? '')) {
      const command = commandInText(text);
      record.blind = !reading.output;
      record.actions = [
        command
          ? this.describe({ kind: 'reply', text, command }, 'command', command, span)
          : { ...this.name({ kind: 'reply', text }, span), kind: 'reply', content: record.said },
      ];
    }
  }

  private readInput(record: SpanRecord, input: Message[]): void {
    const heard = input.findLast(({ role, text }) => role === 'user' && text)?.text;
    if (heard) record.heard = { ...this.prints.of(heard), failed: commandFailed(heard) };
    const results = input.flatMap((message) => message.results).filter(({ content }) => content !== undefined);
    if (results.length === 0) return;
    record.results = results.slice(-MAX_CALLS).map(({ id, content }): Answer => {
      const result = resultOf(content);
      return { ...this.prints.of(flatText(result)), failed: reportsFailure(result), callId: id && bounded(id) };
    });
  }

  private call({ name, id, args: given }: Call, kind: 'tool' | 'retrieval' | 'handoff', span: Span): Action {
    const args = argumentsOf(given);
    const command = commandInCall(name, args, this.shellTools);
    const subject: Subject = {
      kind: kind === 'retrieval' ? kind : 'tool',
      tool: name || undefined,
      text: command ?? (typeof given === 'string' ? given : flatText(given)),
      command,
    };
    const action = this.describe(subject, kind, command ?? args, span);
    action.tool = bounded(name);
    action.callId = id && bounded(id);
    return action;
  }

  private describe(subject: Subject, kind: Action['kind'], args: Value | undefined, span: Span): Action {
    const { symbol, rank } = this.name(subject, span);
    if (args === undefined) return { symbol, rank, kind };
    return {
      symbol,
      rank,
      kind,
      content: this.prints.of(argumentText(args)),
      target: this.prints.hash(targetText(args)),
    };
  }
}
