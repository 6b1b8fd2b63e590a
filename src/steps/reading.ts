import type { Span, Value } from '../otlp/span.js';

export interface Call {
  name: string;
  id?: string | undefined;
  args?: Value | undefined;
}

export interface Message {
  role: string;
  text: string;
  calls: Call[];
  /** It holds a picture, a sound, a file or a refusal. */
  media?: true;
  /** Tool results, which some libraries put under the role `user`. */
  results: { id?: string | undefined; content: Value | undefined }[];
}

// Readings hold content, so they never outlive their span.

/** Counts as the emitter gives them, which may or may not overlap. `tokensOf` says what they come to. */
export interface StatedTokens {
  inputTokens?: number | undefined;
  outputTokens?: number | undefined;
  totalTokens?: number | undefined;
  cacheReadTokens?: number | undefined;
  cacheWriteTokens?: number | undefined;
  /** Of the writes, those kept for five minutes and those kept for an hour. */
  briefWriteTokens?: number | undefined;
  hourWriteTokens?: number | undefined;
  reasoningTokens?: number | undefined;
  /** The emitter is known to leave the cache out of the input, or reasoning out of the output. */
  cacheApart?: boolean | undefined;
  reasoningApart?: boolean | undefined;
}

export interface ModelReading extends StatedTokens {
  model?: string | undefined;
  provider?: string | undefined;
  /** Messages are missing when content capture is off. */
  input?: Message[] | undefined;
  /** An empty list is a reply that was captured and says nothing. */
  output?: Message[] | undefined;
  finish?: string | undefined;
  /** The provider may keep the history of a turn, so that only the turn's first call shows it. */
  threaded?: boolean | undefined;
  /** The instrumentation says that it has left out some content. */
  cut?: boolean | undefined;
  /** US dollars, where the span states it. */
  cost?: number | undefined;
  /** What the dialect itself says of the outcome, over the span's status. */
  failed?: boolean | undefined;
}

/** A word that goes on with arguments: a call's bracket, JSON, or after a space a quote, a value, an e-mail address or a URL. */
const CALL = /^[\w.:/-]+(?=\((?!\))|\s*\{"|\s+(?:["']|\w+=|[\w.+-]+@[\w-]+\.[a-z]|https?:\/\/))/;

/** A tool's name as it is stored and shown. A model may write its arguments into the name, and instrumentation into a span's. */
export function withoutArguments(name: string): string {
  const word = CALL.exec(name)?.[0];
  return word ? `${word}…` : name;
}

/** Calls and results read from one model call. The rest still count, when their tool spans come. */
export const MAX_CALLS = 256;

/** Further messages are other candidates or, in some libraries, further parts of the same reply. */
export const replyText = ({ output }: ModelReading): string => output?.find(({ text }) => text)?.text ?? '';

/** For a hand-off, the name is that of the next agent. */
export interface ToolReading extends Call {
  result?: Value | undefined;
  failed?: boolean | undefined;
  /** It stopped to wait for approval, and may run again. */
  paused?: boolean | undefined;
}

/** What a span is. A `part` belongs to the tool span above it; a `copy` repeats what other spans say. */
export type Role = 'model' | 'tool' | 'retrieval' | 'handoff' | 'part' | 'copy' | 'agent' | 'wrapper';

/** One family of instrumentation. */
export interface Dialect {
  name: string;
  /** Attributes that name the conversation or the agent. They count on a span of any dialect, or none. */
  conversationKeys?: readonly string[];
  agentKeys?: readonly string[];
  /** It knows only spans whose names begin so. */
  namePrefix?: string;
  /** False if no span with these keys and this scope can be of this dialect. It is asked once for each such pair. */
  mayKnow(keys: readonly string[], scope: string): boolean;
  /** Nothing, if the span is not of this dialect. It runs on every span that `mayKnow` lets through, so it must not parse content. */
  roleOf(span: Span): Role | undefined;
  model(span: Span): ModelReading;
  tool(span: Span, role: Role): ToolReading;
}
