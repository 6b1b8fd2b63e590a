import type { CallError } from './failures/error-class.js';
import type { Cause } from './failures/outcome.js';
import type { AnswerHarm, CallHarm } from './harm/kept.js';
import type { Fingerprint } from './hashing/fingerprint.js';
import type { Deed } from './language/deeds.js';
import { CLOCK_SLACK } from './timeline/overlap.js';

/** What a condition gave, or the hash of an argument that a rule compares; else why there is neither. */
export type Outcome = boolean | number | 'error' | 'no_content' | 'content_cut' | 'too_costly';

/** By `conditionKey` or `argumentKey`. One that is absent was not asked for when the span was read. */
export type Outcomes = Record<string, Outcome>;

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
  /** Hashes of the ids in its arguments. See identifiers.ts. */
  ids?: string | undefined;
  /** What a command or MCP's annotations show that it does. A `search` or a `print` passes on the text of others. */
  effect?: 'search' | 'print' | 'read' | 'write' | undefined;
  /** It is a command that sleeps first, or a blank one that only lets a program run on. */
  waits?: true | undefined;
  /** It is a command that runs tests after something else, which gave it its symbol. */
  tests?: true | undefined;
  /** A hash of its arguments' names, which `content` leaves out of a lone argument. Nothing, where they have none. */
  keys?: number | undefined;
  /** A hash of its `request_id` and `timestamp`, which `content` leaves out too. */
  stamp?: number | undefined;
  /** What it searches for, without the flags and places that a batch of searches has in common. */
  query?: Pick<Fingerprint, 'hash' | 'sketch'> | undefined;
  /** Where one of the user's rules named it: its symbol with content capture off. */
  maskedSymbol?: string | undefined;
  /** What the rules' conditions made of its arguments. */
  outcomes?: Outcomes | undefined;
  /** The arguments that name something: each one's name, and then a hash of its value. */
  references?: (string | number)[] | undefined;
  harm?: CallHarm | undefined;
}

/** What came back: a tool's result, a command's output or a user's turn. */
export interface Answer extends Fingerprint {
  /** It reads like a failure. Whether it is one also depends on the call: see `failedBy`. */
  failed?: boolean | undefined;
  callId?: string | undefined;
  harm?: AnswerHarm | undefined;
  cause?: Cause | undefined;
  /** Its hash without clocks, request ids and the like, if it has any. */
  stable?: number | undefined;
  /** Hashes of the ids in it. Nothing, where they are not all known. */
  ids?: string | undefined;
  /** The verbs that it denies, and the `tool` of each of the `failures` settings that it matches. */
  denies?: string[] | undefined;
  failsFor?: string[] | undefined;
  /** It has lost its end. */
  cut?: true | undefined;
  /** Its words of an error may be the title of a page or a line of a log. */
  document?: true | undefined;
  /** It failed because this verb's work had been done before. For a thing that exists already, the verb is `create`. */
  already?: string | undefined;
  /** Why it failed, if it says. */
  error?: CallError | undefined;
  /** It sums up a run of tests, some of which failed. */
  testsFail?: true | undefined;
  /** What the rules' conditions made of it. */
  outcomes?: Outcomes | undefined;
}

/** A user's turn. */
export interface Prompt extends Answer {
  /** A sketch of its words without those that any request has. Nothing, for a short answer such as "yes". */
  gist?: string | undefined;
  /** A hash of the numbers in it. */
  figures?: number | undefined;
  /** It says that a timer sent it, or it asks the model to go on. */
  scheduled?: true | undefined;
  continues?: true | undefined;
  /** It asks for something to be done once more. */
  again?: true | undefined;
  /** It asks how things stand, and for no change. */
  inquires?: true | undefined;
}

/** Where a span stands in its trace, and whose it is. */
export interface Header {
  trace: string;
  span: string;
  parent: string;
  /** `model` and `tool` spans make steps. An `agent` span reports on its run; a `wrapper` is any other ancestor. */
  kind: 'model' | 'tool' | 'agent' | 'wrapper';
  top: boolean;
  start: number;
  end: number;
  service: string;
  environment: string | undefined;
  agent: string | undefined;
  conversation: string | undefined;
}

/**
 * How a span above the steps ended: at its framework's limit on steps, to wait for a person, because its caller stopped
 * it, on another error, or as it was meant to. Nothing, where it does not show.
 */
export type Halt = 'limit' | 'paused' | 'stopped' | 'error' | 'returned';

interface Wording {
  /** The writes that it reports, and that no result in its history speaks of. Where its span lists the tools on offer, `writers` are those that may change something. */
  deeds?: Deed[];
  writers?: string[];
  testsPass?: true;
  /** The verb of what it promises to do now. */
  promise?: string;
  declines?: true;
  /** It says that a system has failed. */
  outage?: true;
  /** The tool that it calls in its text, or '' for one whose name is not known. */
  call?: string;
  reasoning?: true;
  /** It is not in English, so the phrases say nothing of it. */
  foreign?: true;
}

/** Some log records of one span that came in one request. */
export interface Piece {
  /** The same for a retry. */
  id: string;
  side: 'input' | 'output' | 'evaluation';
  /** When the last of them was made, in microseconds. */
  at: number;
  /** It voids the earlier pieces of its side, as a reply in a history does all that came before it. */
  replaces: boolean;
  /** The facts that it gave. */
  tags: number[];
}

/** What is read from a span once, and kept without its content. `fact-table.ts` says how each is read and stored. */
export interface Facts {
  /** The text that a model wrote, apart from its calls. */
  reply: Fingerprint | undefined;
  /** What a span requests or carries out. */
  actions: readonly Action[] | undefined;
  /** How many calls a model call requests beyond those that are read. Only their tool spans can show them. */
  moreCalls: number | undefined;
  /** A model call lists the tools that it may use, and the last one that it requests is not among them. */
  unoffered: true | undefined;

  /** What a tool span returned, or else its error. */
  result: Answer | undefined;
  /** The user's turn that a model call answers, or the output of its last command. */
  prompt: Prompt | undefined;
  /** The tool results that a model call was given. */
  results: Answer[] | undefined;

  /** The call failed, by its status or by its result. */
  failed: true | undefined;
  /** Only the result shows that the call failed. */
  failedByContent: true | undefined;
  /** Why a call failed, by its span's status and exception. What a result says is in the result. */
  error: CallError | undefined;
  /** Why a model call failed: a hash of its error without numbers, whether trying again is right, and whether somebody stopped it. */
  modelError: { hash?: number; transient: boolean; stopped?: boolean } | undefined;
  halt: Halt | undefined;
  /** The tool stopped to wait for approval. */
  paused: true | undefined;
  /** Whether the model stopped at a limit on tokens: its reply's, or its context window's. Nothing, without a finish reason. */
  cutOff: boolean | undefined;

  /** A model's reply was not captured or is empty, so only a following tool span can show that it was a request. */
  uncaptured: true | undefined;
  /** A model's reply was captured, and holds neither text nor a call. */
  empty: true | undefined;
  /** A sketch of the sentences in which a reply says that something was done. */
  claimsDone: string | undefined;
  /** A reply names a failure or an obstacle. */
  ownsUp: true | undefined;
  /** A reply asks whether to do something once more. */
  offersRepeat: true | undefined;
  /** What findings need to know of a reply's words. Most replies have none of it. */
  wording: Wording | undefined;
  /** An agent's span states its output, and that has no trace of reasoning. So the application took out any that the model wrote. */
  cleanOutput: true | undefined;

  /** TRACER's U: the mean −log p of a reply's content tokens, where its span carries log-probabilities. */
  uncertainty: number | undefined;

  /** The ids in what a model call was newly told beside its user's last turn and its results, such as a system prompt. A picture or a file may hold any. */
  contextIds: (Pick<Answer, 'ids' | 'cut'> & { media?: true }) | undefined;
  /**
   * For each write that a model call requests, by the hash of its arguments: the ids in them that the call was not shown,
   * and those that it was shown only as the model's own earlier words.
   */
  unseenIds: [call: number, ids: string, own?: string][] | undefined;
  /** How many of the model's own replies a call's history holds. More than the run has seen means that spans are missing. */
  earlierReplies: number | undefined;
  /** How often each tool is called in a model call's history. It shows what the spans that are missing were about. */
  earlierCalls: [tool: string, count: number][] | undefined;
  /**
   * The length at which a limit has cut a span's content, or 0 if that is not known. Looking takes all of its content, so it is done only where
   * something could not be read, or where an id was not found in it.
   */
  cutAt: number | undefined;
  /** A model call has as many attributes as an SDK keeps, so others were probably dropped. */
  crowded: true | undefined;
  /** A model call goes on from a response that its provider keeps, or from a log that was not read, so its span does not hold its history. */
  resumes: true | undefined;

  /** The name of the language model. */
  llm: string | undefined;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  /** What a model call cost, in US dollars: by its span, else by `prices` in the config, else by the price list. */
  cost: number | undefined;
  /** A model call's span left the cache out of its input tokens, and we have added it. */
  cacheApart: true | undefined;

  /** Another name that labels may use for the run. */
  alias: string | undefined;
  /** The version of the service that made the span, or whatever else `releases.attribute` names. */
  release: string | undefined;
  /** Whom the span served, as a hash under the storage key. A host with no key stores nothing, and does not read it. */
  user: string | undefined;
  /** The id of the sub-agent that a span belongs to. A session's log states it, and engine/resolve/trace.ts finds it for other spans. */
  subagent: string | undefined;
  /** Tells apart copies of one agent that work side by side, as a hash of the id that their spans give. */
  instance: number | undefined;
  /** A hash of the id that the provider gave to a model's response. */
  response: number | undefined;
  /** A short hash of the instrumentation scope that recorded a call. Calls that run in parallel share one. */
  handler: number | undefined;
  /** The span usually lies within another for the same call: it is an MCP client's, or a part that is never a step. */
  layer: 'mcp' | 'part' | undefined;
  /** The scores of the evaluations on a span. */
  scores: [name: string, score: number][] | undefined;
  /** How much was read from a model call. One that an earlier release stored has no edition, and nothing of `wording`, `halt` or harm. */
  edition: number | undefined;

  /** Another span stands for the same action. No span shows that by itself, so it is set by engine/resolve/nesting.ts. */
  redundant: true | undefined;
  /** How often one instrumentation recorded this model call, if more than once. It is set by engine/resolve/nesting.ts. */
  copies: number | undefined;
  /** The log records that a record has facts from. It is set by steps/notes. */
  logged: Piece[] | undefined;
  /** The attributes that a span left with, where late content has since changed its scores. See engine/runs/revise.ts. */
  written: object | undefined;
  /**
   * Where the record's sealed facts are, while their key is missing: a block in base64, and the record's place in it. They
   * move with the record from log to log, so that they open once the key is back. It is set by runlog/lines.ts.
   */
  locked: [block: string, place: number][] | undefined;
}

/** All that is remembered of a span. It holds no prompt, argument or result, and never changes: a revision is a copy. */
export interface SpanRecord extends Readonly<Header>, Readonly<Facts> {
  readonly actions: readonly Action[];
  /** The facts of a later release, which are stored again as they came. */
  readonly unknown: readonly (readonly [tag: number, value: unknown])[] | undefined;
}

export const isCall = ({ kind }: SpanRecord): boolean => kind === 'model' || kind === 'tool';

export const makesSteps = (record: SpanRecord): boolean => isCall(record) && !record.redundant;

/** An SDK's clock can put a parent's end just before that of its last child, though it ended later. */
const endOf = (record: SpanRecord): number => record.end + (isCall(record) ? 0 : CLOCK_SLACK);

/** The order in which an SDK would send them. */
export const byEnd = (a: SpanRecord, b: SpanRecord): number => endOf(a) - endOf(b);

export const hasContent = ({ actions, reply }: SpanRecord): boolean => Boolean(reply ?? actions[0]?.content);

/** Whether some of their evidence is sealed under a key that is missing. */
export const anyLocked = (records: readonly SpanRecord[]): boolean => records.some(({ locked }) => locked);

export const recordId = ({ trace, span }: Pick<SpanRecord, 'trace' | 'span'>): string => trace + span;

/** The memory that a record and its steps take, in the units of 2 kB that the caps count as one span. */
export const weightOf = ({ actions, results, scores, earlierCalls }: SpanRecord): number =>
  1 +
  Math.floor((actions.length + (results?.length ?? 0) + (scores?.length ?? 0)) / 6 + (earlierCalls?.length ?? 0) / 32);
