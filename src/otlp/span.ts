/** An attribute's value. Bytes are read as UTF-8 text. */
export type Value = string | number | boolean | null | Value[] | { [key: string]: Value };

export interface Attributes {
  readonly keys: readonly string[];
  get(key: string): Value | undefined;
  /** The value of `keys[index]`. */
  at(index: number): Value | undefined;
  /** About the last `size` bytes of a text that is longer than that, where they can be had without decoding the rest. */
  ending?(key: string, size: number): string | undefined;
}

export interface SpanEvent {
  readonly name: string;
  readonly attributes: Attributes;
}

/** A read-only view of one span, whatever form it came in. Ids are lower-case hex, or empty. */
export interface Span {
  readonly traceId: string;
  readonly spanId: string;
  readonly parentId: string;
  /** It has no parent in its own process. */
  readonly top: boolean;
  readonly server: boolean;
  readonly name: string;
  /** Microseconds since 1970, which a double holds exactly. */
  readonly start: number;
  readonly end: number;
  readonly failed: boolean;
  readonly statusMessage: string;
  readonly scope: string;
  readonly resource: Attributes;
  readonly attributes: Attributes;
  readonly events: readonly SpanEvent[];
}

export const PREFIX = 'agent_fsm.';
export const MIRROR = { span: 'langfuse.observation.metadata.agent_fsm_', trace: 'langfuse.trace.metadata.agent_fsm_' };

/** Whether a key is one that we write, and so replace. */
export const isOurs = (key: string): boolean =>
  key[0] === 'a'
    ? key.startsWith(PREFIX)
    : key[0] === 'l' && (key.startsWith(MIRROR.span) || key.startsWith(MIRROR.trace));

/** An attribute to write. The type is explicit, so that a score of exactly 1 stays a double. */
export interface Addition {
  key: string;
  type: 'string' | 'int' | 'double' | 'bool';
  value: string | number | boolean;
}

/** For each span of a batch: the attributes that replace its `agent_fsm.*` keys, or nothing to leave it alone. */
export type Additions = readonly (readonly Addition[] | undefined)[];

export type Encoding = 'protobuf' | 'json';

/** One export request. */
export interface Batch {
  readonly spans: readonly Span[];
  encode(additions: Additions): Buffer;
}

export const SPAN_KIND_SERVER = 2;
export const STATUS_ERROR = 2;

/** Span flags 0x100 ("known") and 0x200 ("remote") together. */
export const hasRemoteParent = (flags: number): boolean => (flags & 0x300) === 0x300;

/** Some exporters write "no parent" as zeros. */
export const idOrEmpty = (hex: string): string => (hex.startsWith('0') && /^0*$/.test(hex) ? '' : hex);

export const NO_ATTRIBUTES: Attributes = { keys: [], get: () => undefined, at: () => undefined };
