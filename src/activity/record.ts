import type { Fingerprint } from './fingerprint.js';

/** One action that a span requests or carries out. */
export interface Action {
  symbol: string;
  /** See RANK. */
  rank: number;
  kind: 'tool' | 'command' | 'reply' | 'retrieval' | 'handoff';
  tool?: string | undefined;
  callId?: string | undefined;
  /** The arguments, the command or the reply. */
  content?: Fingerprint | undefined;
  /** A hash of what the call is aimed at. */
  target?: number | undefined;
}

/** What came back: a tool's result, a command's output or a user's turn. */
export interface Answer extends Fingerprint {
  failed?: boolean | undefined;
  callId?: string | undefined;
}

/**
 * All that is remembered of a span. It holds no prompt, argument or result. A new field needs a place in a run's log
 * (engine/log.ts).
 */
export interface SpanRecord {
  trace: string;
  span: string;
  parent: string;
  /** `model` and `tool` spans make steps. An `agent` span reports on its run; a `wrapper` is any other ancestor. */
  kind: 'model' | 'tool' | 'agent' | 'wrapper';
  top: boolean;
  start: number;
  end: number;
  service: string;
  environment?: string | undefined;
  agent?: string | undefined;
  conversation?: string | undefined;
  actions: readonly Action[];
  /** Another name that labels may use for its run. */
  alias?: string | undefined;
  /** The scores of the evaluations on it. */
  scores?: [name: string, score: number][] | undefined;
  /** A span that usually lies within another for the same call: an MCP client's, or a part that is never a step. */
  layer?: 'mcp' | 'part' | undefined;
  /** Another span stands for the same action. */
  echo?: true | undefined;
  /** The tool stopped to wait for approval. */
  paused?: boolean | undefined;
  failed?: boolean | undefined;
  /** Only its content shows that it failed. */
  inferred?: boolean | undefined;
  /** The result of a tool span. */
  result?: Fingerprint | undefined;
  /** The rest describe a model call. */
  llm?: string | undefined;
  /** Its reply was not captured, so only a following tool span can show that it was a request. */
  blind?: boolean | undefined;
  /** The text beside its calls. */
  said?: Fingerprint | undefined;
  /** The user's turn that it answers, or the output of its last command. */
  heard?: Answer | undefined;
  /** The tool results that it was given. */
  results?: Answer[] | undefined;
  inputTokens?: number | undefined;
  outputTokens?: number | undefined;
  /** The mean −log p of its reply's content tokens. */
  uncertainty?: number | undefined;
}

const NO_ACTIONS: readonly Action[] = [];

/** Every record has every field from the start, so that V8 sees one shape. */
export const emptyRecord = (trace: string, span: string, parent: string, kind: SpanRecord['kind']): SpanRecord => ({
  trace,
  span,
  parent,
  kind,
  top: false,
  start: 0,
  end: 0,
  service: '',
  environment: undefined,
  agent: undefined,
  conversation: undefined,
  actions: NO_ACTIONS,
  alias: undefined,
  scores: undefined,
  layer: undefined,
  echo: undefined,
  paused: undefined,
  failed: undefined,
  inferred: undefined,
  result: undefined,
  llm: undefined,
  blind: undefined,
  said: undefined,
  heard: undefined,
  results: undefined,
  inputTokens: undefined,
  outputTokens: undefined,
  uncertainty: undefined,
});

export const isCall = ({ kind }: SpanRecord): boolean => kind === 'model' || kind === 'tool';

export const makesSteps = (record: SpanRecord): boolean => isCall(record) && !record.echo;

export const hasContent = ({ actions, said }: SpanRecord): boolean => Boolean(said ?? actions[0]?.content);

export const recordId = ({ trace, span }: Pick<SpanRecord, 'trace' | 'span'>): string => trace + span;
