import type { Config } from '../config/schema.js';
import type { Span, Value } from '../otlp/span.js';
import { commandFailed, errorOf, isPause, reportsFailure } from './failure.js';
import { bounded, boundedId, type Fingerprint, Fingerprinter } from './fingerprint.js';
import { argumentsOf, argumentText, resultOf, targetText } from './payload.js';
import type { Call, Message, ModelReading, Role, ToolReading } from './reading.js';
import type { Action, Answer, SpanRecord } from './record.js';
import { commandInCall, commandInText } from './shell.js';
import { createNamer, type Naming, RANK, type Subject } from './symbols.js';
import { uncertaintyOf } from './uncertainty.js';
import { flatMap, flatText } from './values.js';

/** Calls and results read from one model call. The rest still count, when their tool spans come. */
export const MAX_CALLS = 256;

const TOOL_REQUEST = /tool[_-]?(?:call|use)|function_call/i;

/** What is kept of a tool's result. */
interface Result {
  print: Fingerprint;
  reportsFailure: boolean;
  text: string;
}

/** Longer texts are not worth looking up: V8 hashes only their length. */
const LONGEST_SHARED = 16_000;

const actionOf = ({ symbol, rank }: Naming, kind: Action['kind'], content?: Fingerprint, target?: number): Action => ({
  symbol,
  rank,
  kind,
  tool: undefined,
  callId: undefined,
  content,
  target,
});

const answerOf = ({ size, hash, sketch }: Fingerprint, failed: boolean, callId?: string): Answer => ({
  size,
  hash,
  sketch,
  failed,
  callId,
});

function shared<Kept>(known: Map<string, Kept>, text: string, make: () => Kept): Kept {
  if (text.length > LONGEST_SHARED) return make();
  let kept = known.get(text);
  if (!kept) {
    kept = make();
    known.set(text, kept);
  }
  return kept;
}

/** Reduces what a span says to symbols, sizes and hashes. */
export class ActionReader {
  private readonly prints: Fingerprinter;
  private readonly name: ReturnType<typeof createNamer>;
  private readonly shellTools: string[];
  private readonly hasRules: boolean;
  // A call's arguments and its result each come on two spans, often of one request. They are read once.
  private readonly results = new Map<string, Result | undefined>();
  private readonly calls = new Map<string, { content: Fingerprint; target: number; aim: string }>();

  constructor({ hash_key, symbols }: Config) {
    this.prints = new Fingerprinter(hash_key);
    this.name = createNamer(symbols);
    this.shellTools = symbols.shell_tools;
    this.hasRules = symbols.rules.length > 0;
  }

  /** Content must not outlive its request. */
  rest(): void {
    if (this.results.size > 0) this.results.clear();
    if (this.calls.size > 0) this.calls.clear();
  }

  readTool(record: SpanRecord, reading: ToolReading, role: Role, span: Span): void {
    const kind = role === 'handoff' || role === 'retrieval' ? role : 'tool';
    // A hand-off takes the name of the tool that models request it by, so that content on and off agree.
    const name =
      kind === 'handoff' ? `transfer_to_${reading.name.replace(/\W/g, '_').toLowerCase() || 'agent'}` : reading.name;
    const action = this.call(name, reading, kind, span);
    record.actions = [action];
    if (role === 'part') record.layer = 'part';
    else if (span.attributes.keys.includes('mcp.method.name')) record.layer = 'mcp';
    if (reading.paused || isPause(span)) {
      record.paused = true;
      return;
    }
    const error = errorOf(span);
    const result = this.result(reading.result) ?? (error ? this.describeResult(error) : undefined);
    record.result = result?.print;
    const stated = Boolean(reading.failed) || error !== undefined;
    record.failed =
      stated || Boolean(result?.reportsFailure) || (action.rank === RANK.command && commandFailed(result?.text ?? ''));
    if (record.failed && !stated) record.inferred = true;
  }

  readModel(record: SpanRecord, reading: ModelReading, span: Span): void {
    // Further messages are other candidates or, in some libraries, further parts of the same reply.
    const text = reading.output?.find((message) => message.text)?.text ?? '';
    const calls = reading.output ? flatMap(reading.output, (message) => message.calls).slice(0, MAX_CALLS) : [];
    record.llm = reading.model && bounded(reading.model);
    record.inputTokens = reading.inputTokens;
    record.outputTokens = reading.outputTokens;
    record.uncertainty = uncertaintyOf(span.attributes);
    record.said = text ? this.prints.of(text) : undefined;
    if (reading.input?.length) this.readInput(record, reading.input);
    if (calls.length) record.actions = calls.map((call) => this.call(call.name, call, 'tool', span));
    else if (!reading.output && (reading.failed || errorOf(span) !== undefined)) {
      record.failed = true;
      record.actions = [actionOf(this.name({ kind: 'error', text }, span), 'reply')];
    } else if (!TOOL_REQUEST.test(reading.finish ?? '')) {
      const command = commandInText(text);
      record.blind = !reading.output;
      record.actions = [
        command
          ? this.describe({ kind: 'reply', text, command }, 'command', command, span)
          : actionOf(this.name({ kind: 'reply', text }, span), 'reply', record.said),
      ];
    }
  }

  private readInput(record: SpanRecord, input: Message[]): void {
    const heard = input.findLast(({ role, text }) => role === 'user' && text)?.text;
    if (heard) record.heard = answerOf(this.prints.of(heard), commandFailed(heard));
    const results = flatMap(input, (message) => message.results).filter(({ content }) => content !== undefined);
    if (results.length === 0) return;
    record.results = results.slice(-MAX_CALLS).map(({ id, content }): Answer => {
      const { print, reportsFailure } = this.result(content) ?? this.describeResult(undefined);
      return answerOf(print, reportsFailure, id && boundedId(id));
    });
  }

  private result(given: Value | undefined): Result | undefined {
    if (given === undefined) return undefined;
    const read = (): Result | undefined => {
      const result = resultOf(given);
      return result === undefined ? undefined : this.describeResult(result);
    };
    return typeof given === 'string' ? shared(this.results, given, read) : read();
  }

  private describeResult(result: Value | undefined): Result {
    const text = flatText(result);
    return { print: this.prints.of(text), reportsFailure: reportsFailure(result), text };
  }

  private call(name: string, { id, args: given }: Call, kind: 'tool' | 'retrieval' | 'handoff', span: Span): Action {
    const args = given === undefined ? undefined : argumentsOf(given);
    const command = commandInCall(name, args, this.shellTools);
    const subject: Subject = {
      kind: kind === 'retrieval' ? kind : 'tool',
      tool: name || undefined,
      // Only the user's rules look at a call's text.
      text: command ?? (typeof given === 'string' ? given : this.hasRules ? flatText(given) : ''),
      command,
    };
    const action = this.describe(subject, kind, command ?? args, span);
    action.tool = bounded(name);
    action.callId = id && boundedId(id);
    return action;
  }

  private describe(subject: Subject, kind: Action['kind'], args: Value | undefined, span: Span): Action {
    const naming = this.name(subject, span);
    if (args === undefined) return actionOf(naming, kind);
    const [text, aim] = [argumentText(args), targetText(args)];
    const known = shared(this.calls, text, () => ({
      content: this.prints.of(text),
      target: this.prints.hash(aim),
      aim,
    }));
    return actionOf(naming, kind, known.content, known.aim === aim ? known.target : this.prints.hash(aim));
  }
}
