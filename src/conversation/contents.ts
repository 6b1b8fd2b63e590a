// What spans say, as text for a person. The engine keeps none of this, so it is read again when somebody asks.
import type { Observer } from '../engine/observer.js';
import type { LogEvent, Span, Value } from '../otlp/span.js';
import { formsOf } from '../steps/content/input-forms.js';
import { allMessages } from '../steps/content/messages.js';
import { resultOf, unwrapArguments } from '../steps/content/payload.js';
import { asName, fields, first, flatText, items, parsed } from '../steps/content/values.js';
import { genai } from '../steps/dialects/genai.js';
import { errorOf, exceptionTypeOf } from '../steps/failures/failure.js';
import { boundedId } from '../steps/hashing/fingerprint.js';
import { contentSpans } from '../steps/notes/events.js';
import type { Message, ModelReading, ToolReading } from '../steps/reading.js';
import { isCall, recordId, type SpanRecord } from '../steps/record.js';

export type Content = Pick<ModelReading, 'input' | 'output' | 'finish'> &
  Partial<ToolReading> & { error?: string | undefined };

/** A value without its framework's envelope. Where it has none, it stays as it was written. */
function textOf(given: Value | undefined, unwrap: (value: Value | undefined) => Value | undefined): string | undefined {
  const value = parsed(given);
  const inner = unwrap(value);
  if (inner === undefined || inner === null) return undefined;
  if (typeof inner === 'string') return inner;
  if (inner === value && typeof given === 'string') return given;
  try {
    return JSON.stringify(inner);
  } catch {
    // It is nested too deeply.
    return flatText(inner);
  }
}

export const argumentsText = (args: Value | undefined): string | undefined => textOf(args, unwrapArguments);
export const resultText = (result: Value | undefined): string | undefined => textOf(result, resultOf);

function errorText(span: Span): string | undefined {
  const message = errorOf(span);
  if (message === undefined) return undefined;
  const type = asName(span.attributes.get('error.type')) ?? exceptionTypeOf(span);
  return [message.includes(type) ? '' : type, message].filter(Boolean).join(': ');
}

/** What a model call was given up to its last reply, and so before the `input` that is new to it. */
function pastOf(span: Span): Message[] {
  const parts = items(parsed(first(span.attributes, 'gen_ai.system_instructions')));
  const text = parts.map((part) => flatText(fields(part).content ?? part)).join('\n');
  const all = Array.from(formsOf(span), allMessages).find((some) => some.some(({ role }) => role === 'user')) ?? [];
  return [
    ...(text ? [{ role: 'system', text, calls: [], results: [] }] : []),
    ...all.slice(0, all.findLastIndex(({ role }) => role === 'assistant') + 1),
  ];
}

const placeOf = ({ trace, service }: SpanRecord): string => `${trace} ${service}`;

export class Contents {
  private readonly spans = new Map<string, Content>();
  private readonly logged = new Map<string, Content>();
  /** Histories repeat one another, so only that of a trace's first model call is kept. */
  private readonly pasts = new Map<string, { record: SpanRecord; messages: Message[] }>();

  readonly read: NonNullable<Observer['read']> = (span, record, recorder) => {
    if (!record || !isCall(record)) return;
    const { dialect, role } = recorder.recognise(span)!;
    const reading = record.kind === 'model' ? dialect.model(span) : dialect.tool(span, role);
    this.spans.set(recordId(record), { ...reading, error: errorText(span) });
    if (record.kind === 'model' && record.start < (this.pasts.get(placeOf(record))?.record.start ?? Infinity))
      this.pasts.set(placeOf(record), { record, messages: pastOf(span) });
  };

  readLogs(events: readonly LogEvent[]): void {
    for (const span of contentSpans(events)) {
      const id = recordId({ trace: boundedId(span.traceId), span: boundedId(span.spanId) });
      const { input = [], output, finish } = genai.model(span);
      const known = this.logged.get(id);
      const before = span.replaces ? [] : (known?.input ?? []);
      this.logged.set(id, {
        ...known,
        ...(span.side === 'input' ? { input: [...before, ...input] } : { output, finish }),
      });
    }
  }

  of(record: SpanRecord): Content {
    const [own = {}, logged = {}] = [this.spans.get(recordId(record)), this.logged.get(recordId(record))];
    const input = own.input?.length ? own.input : logged.input;
    return { ...own, input, output: own.output ?? logged.output, finish: own.finish ?? logged.finish };
  }

  pastOf(record: SpanRecord): Message[] {
    return this.pasts.get(placeOf(record))?.messages ?? [];
  }
}
