import type { Config } from '../config/schema.js';
import type { Span } from '../otlp/span.js';
import type { History } from './content/history.js';
import type { Digester, ToolStatus } from './hashing/digester.js';
import type { Account } from './language/claims.js';
import type { ModelReading, Role, ToolReading } from './reading.js';
import type { Facts, SpanRecord } from './record.js';
import type { Namer } from './symbols/symbols.js';

/** What a fact is read from. */
export interface Source {
  span: Span;
  role: Role;
  /** It already has the facts that stand earlier in the list. */
  record: SpanRecord;
  digester: Digester;
  name: Namer;
  config: Config;
  /** What several facts read, kept once the first has needed it. Read them with `historyOf` and `accountOf`. */
  history?: History;
  account?: Account;
}

/**
 * Something that is read from a span once, and kept without its content. Its value is any plain data. To add one, give
 * `Facts` a field and declare it in `facts`: reading, packing, sealing and masking all follow from the declaration.
 */
export interface Fact<Kept> {
  /** Its number in a run log. A tag keeps its meaning for good. */
  tag: number;
  /** Whether a span has it only with content capture on. It is then sealed in every store, and masked to learn from runs without. */
  content: boolean;
  /** Its value with content capture off, where only a part of it rests on content. `masked` has the earlier facts. */
  mask?(record: SpanRecord, masked: SpanRecord): Kept | undefined;
  /**
   * What may be stored unsealed, where a part of it would let a guess at content be tested: the same value, if no part
   * would. Without this, a fact with a `mask` is sealed whole.
   */
  clear?(value: Kept, record: SpanRecord): Kept | undefined;
  /** Reads it from a model call, from a tool call, or from a span of any kind. A paused call has no status. */
  model?(source: Source, call: ModelReading): Kept | undefined;
  tool?(source: Source, call: ToolReading, status: ToolStatus | undefined): Kept | undefined;
  span?(source: Source): Kept | undefined;
}

export type FactTable = { [Name in keyof Facts]?: Fact<NonNullable<Facts[Name]>> };
