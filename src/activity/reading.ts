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
  /** Tool results, which some libraries put under the role `user`. */
  results: { id?: string | undefined; content: Value | undefined }[];
}

interface Named {
  agent?: string | undefined;
  conversation?: string | undefined;
}

export interface ModelReading extends Named {
  kind: 'model';
  model?: string | undefined;
  /** Messages are missing when content capture is off. */
  input?: Message[] | undefined;
  output?: Message[] | undefined;
  finish?: string | undefined;
  inputTokens?: number | undefined;
  outputTokens?: number | undefined;
}

export interface ToolReading extends Named, Call {
  kind: 'tool' | 'retrieval' | 'handoff';
  result?: Value | undefined;
  /** What the dialect itself says of the outcome, over the span's status. */
  failed?: boolean | undefined;
}

export interface OtherReading extends Named {
  kind: 'agent' | 'wrapper';
}

/** What a span says, in no dialect's terms. It holds content, so it never outlives the span. */
export type Reading = ModelReading | ToolReading | OtherReading;

/** One family of instrumentation. */
export interface Dialect {
  name: string;
  /** Nothing, if the span is not of this dialect. */
  read(span: Span): Reading | undefined;
}
