// Makes spans of what an agent's log says, as it is read: a trace for each turn, and one conversation for all.
import type { JsonObject } from '../../otlp/json-document.js';
import { isDated, TRANSCRIPT } from '../../otlp/transcript-keys.js';
import type { Call } from '../../steps/reading.js';
import type { Interval } from '../../steps/timeline/overlap.js';
import {
  agentDraft,
  chatDraft,
  idFrom,
  inputMessage,
  type MessageContent,
  nthSpanId,
  type Reply,
  type SpanDraft,
  serialised,
  toolDraft,
  toRequest,
  toSpan,
} from '../drafts.js';
import type { Part } from '../transcripts/parts.js';
import type { Result } from '../transcripts/results.js';
import { TICK } from '../transcripts/times.js';
import { added, NO_TOKENS, type Usage } from '../usage.js';
import type { ConversationRef, Reading } from './reading.js';

/** In microseconds: how long a log may be silent while its agent is at work, and how soon after a result a message that steers is taken up. */
const [IDLE, STEERING] = [30 * 60e6, 2 * 60e6];
const TOP_SPAN = nthSpanId(1);

/** src/steps/facts/failures.ts reads these words as a turn that its user stopped, and one that reached a limit on steps. */
export const HALT = { stopped: 'The turn was interrupted.', limit: 'The agent reached its step limit.' } as const;

export interface Identity {
  service: string;
  version?: string | undefined;
  id: string;
  /** The session that this one is a part of, as a sub-agent, or goes on from. */
  parent?: string | undefined;
  subagent?: boolean | undefined;
  /** The task of a benchmark, which labels may also call it by. */
  task?: string | undefined;
}

interface Turn {
  traceId: string;
  start: number;
  spans: number;
  /** When it ended, and why if that was not the agent's choice. */
  end?: number;
  halt?: string | undefined;
}

interface OpenReply extends Reply {
  key: unknown;
  turn: Turn;
  input: JsonObject[];
  start: number;
  end: number;
  resumes: boolean;
  /** Its tools that have answered. A tool may do so while the rest of the reply is still coming. */
  tools: JsonObject[];
  hosted: boolean;
  spoke: boolean;
}

export class Session {
  model = '';
  /** Its log lacks the beginning of the conversation. */
  resumes = false;
  private readonly own: ConversationRef;
  /** The latest time in the log, and that of the latest step. */
  private now = 0;
  private worked = 0;
  private turn: Turn | undefined;
  private open: OpenReply | undefined;
  private input: JsonObject[] = [];
  /** A call that has been answered stays, without its content. */
  private readonly calls = new Map<string, { call: Call; turn: Turn; start: number } | undefined>();
  private unspent: Usage = {};
  private waiting = 0;
  private named = false;

  constructor(
    private readonly reading: Reading,
    readonly identity: Identity,
  ) {
    const { id, parent, subagent } = identity;
    const known = reading.recall(parent ?? id);
    this.own = {
      conversation: known?.conversation ?? ((subagent && parent) || id),
      service: known?.service ?? identity.service,
    };
    this.resumes = Boolean(parent && !known && !subagent);
    reading.remember(id, this.own);
    if (subagent) reading.noteSubagent(id, true);
  }

  get conversation(): string {
    return this.own.conversation;
  }

  /** The latest reply. It can be added to until the next begins. */
  get reply(): Reply | undefined {
    return this.open;
  }

  hasCall(id: string): boolean {
    return this.calls.has(id);
  }

  /** Whether something has been read before, as in the file that this one was copied from. The two are then one conversation. */
  isCopy(source: unknown): boolean {
    const key = idFrom(source, 16);
    const known = this.reading.recall(key);
    if (!known) this.reading.remember(key, this.own);
    else if (!this.turn) [this.own.conversation, this.input, this.resumes] = [known.conversation, [], false];
    // The rest of this turn was read from the copy.
    else if (known !== this.own && this.open?.calls.length) this.endTurn(HALT.stopped);
    return Boolean(known);
  }

  /** What follows was copied from another session, which may be read later. */
  joins(id: string): void {
    if (!this.turn) this.own.conversation = this.reading.recall(id)?.conversation ?? id;
  }

  /** A user's words begin a turn, unless they steer one that is under way. */
  prompt(said: MessageContent, time: number): void {
    if (this.open?.calls.length === 0 || time - this.worked > STEERING) this.endTurn();
    this.addInput(said, time, 'user');
  }

  /** The model is told something that no user has said. */
  addInput(said: MessageContent, time: number, role = 'system'): void {
    this.now = Math.max(this.now, time);
    if (said.text || said.media) this.input.push(inputMessage(role, said));
  }

  /** Adds to the reply with this key, which begins if it is not the latest. */
  say(key: unknown, parts: readonly Part[], time: number): Reply {
    let reply = this.open && this.open.key === key ? this.open : this.begin(key);
    for (const part of parts) {
      // What follows the result of a tool that the provider runs is the model's next step.
      if (reply.hosted && reply.tools.length > 0 && !('result' in part)) {
        const { tokens } = reply;
        reply.tokens = NO_TOKENS;
        reply = this.begin(key);
        this.spend(tokens);
      }
      if (reply.tools.length === 0) reply.end = this.advance(time);
      reply.spoke = true;
      if ('text' in part) reply.text += reply.text && part.text ? `\n${part.text}` : part.text;
      else if ('media' in part) reply.media = true;
      else if ('result' in part) this.answer(part.result, time);
      else if ('call' in part && !(part.call.id && reply.calls.some(({ id }) => id === part.call.id))) {
        reply.calls.push(part.call);
        reply.hosted ||= Boolean(part.hosted);
        this.start(part.call, time);
      }
    }
    if (reply.tools.length === 0) reply.end = this.advance(time);
    return reply;
  }

  /** A call begins. One that a script makes is in no reply. */
  start(call: Call, time: number): void {
    this.calls.set(call.id ?? '', { call, turn: this.currentTurn(), start: this.advance(time) });
    this.waiting++;
  }

  answer({ id, name, ...outcome }: Result, time: number): void {
    if (!this.calls.has(id)) {
      this.reading.warn('a tool result answers no call in the log, and is a step without arguments');
      this.start({ id, name: name || 'unknown' }, time);
    }
    const asked = this.calls.get(id);
    if (!asked) {
      this.addInput({ text: outcome.content }, time);
      return;
    }
    this.calls.set(id, undefined);
    if (asked.turn === this.turn) this.waiting--;
    const end = this.advance(Math.max(time, asked.start + TICK));
    const span = this.span(toolDraft(asked.call, outcome), asked.turn, { start: asked.start, end });
    if (this.open) this.open.tools.push(span);
    else this.reading.requests.push(this.request([span]));
  }

  /** Counts the tokens of one reply: the latest, unless that has its own, and then the next. */
  count(tokens: Usage): void {
    if (this.open && this.open.tokens.input === undefined) this.spend(tokens);
    else this.unspent = added(this.unspent, tokens);
  }

  /** Adds tokens to the latest reply, with any that were waiting for the next. */
  spend(tokens: Usage = {}): void {
    if (!this.open) return;
    this.open.tokens = added(added(this.open.tokens, this.unspent), tokens);
    this.unspent = {};
  }

  /** A log that is read later under this key is a part of this conversation. */
  expect(key: string): void {
    this.reading.remember(key, this.own);
  }

  /** A model call has failed for good, which ends the turn. */
  fail(error: string, time: number): void {
    this.say(Symbol(), [], time).error = error;
    this.spend(NO_TOKENS);
    this.endTurn();
  }

  endTurn(halt?: string): void {
    if (this.turn && this.turn.end === undefined) Object.assign(this.turn, { end: this.worked, halt });
  }

  /** A turn that `mayGoOn` gets no top span, so that it is not taken to have stopped without an answer. */
  finish(mayGoOn: boolean): void {
    const { open } = this;
    const answered = open?.calls.length === 0 && Boolean(open.text) && !/tool/.test(open.finish);
    // A call without a result may have been waiting for permission.
    if (answered || !(mayGoOn || this.waiting > 0 || Date.now() * 1000 - this.now < IDLE)) this.endTurn();
    this.spend();
    this.flushReply();
    const top = this.topSpan();
    if (top && this.identity.subagent) this.reading.requests.push(top);
    else if (top) this.reading.hold(top);
  }

  private advance(time: number): number {
    this.now = this.worked = Math.max(this.now, time);
    return this.now;
  }

  private currentTurn(): Turn {
    if (this.turn && this.turn.end === undefined) return this.turn;
    const top = this.topSpan();
    if (top) this.reading.requests.push(top);
    const { service, id } = this.identity;
    this.waiting = 0;
    this.turn = { traceId: idFrom([service, id, this.now], 32), start: this.now, spans: 1 };
    return this.turn;
  }

  private begin(key: unknown): OpenReply {
    this.flushReply();
    const [turn, start, { model, resumes }] = [this.currentTurn(), this.now, this];
    const blank = { text: '', calls: [], tokens: this.unspent, finish: '', tools: [], hosted: false, spoke: false };
    this.open = { ...blank, key, model, turn, start, end: this.advance(start + TICK), input: this.input, resumes };
    [this.input, this.resumes, this.unspent] = [[], false, {}];
    return this.open;
  }

  private flushReply(): void {
    const { open } = this;
    if (!open) return;
    this.open = undefined;
    const draft = chatDraft(open, open.input);
    draft.attributes[TRANSCRIPT.resumes] = open.resumes || undefined;
    // A reply that was broken off before its first word is not an empty one.
    if (!open.spoke && !open.finish) draft.attributes['gen_ai.output.messages'] = undefined;
    this.reading.requests.push(this.request([this.span(draft, open.turn, open), ...open.tools]));
  }

  private topSpan(): JsonObject | undefined {
    const { turn, conversation, identity } = this;
    if (turn?.end === undefined) return undefined;
    const { id, task, subagent } = identity;
    const alias = this.named || subagent ? undefined : (task ?? (id === conversation ? undefined : id));
    this.named = true;
    const draft = {
      ...agentDraft({ [TRANSCRIPT.id]: alias, 'task.id': task }),
      ...(turn.halt && { failed: true, error: turn.halt }),
    };
    // The end of a sub-agent's turn is not that of its user's, so its span lies beneath another.
    const parentSpanId = subagent ? idFrom(conversation, 16) : '';
    const span = this.span(draft, turn, { start: turn.start, end: turn.end });
    return this.request([{ ...span, spanId: TOP_SPAN, parentSpanId }]);
  }

  private span(draft: SpanDraft, turn: Turn, times: Interval): JsonObject {
    const { id, subagent } = this.identity;
    draft.attributes['gen_ai.conversation.id'] = this.conversation;
    draft.attributes[TRANSCRIPT.subagent] = subagent ? id : undefined;
    const spanId = nthSpanId(++turn.spans);
    return toSpan(serialised(draft), { traceId: turn.traceId, spanId, parentSpanId: TOP_SPAN }, times);
  }

  private request(spans: JsonObject[]): JsonObject {
    const [{ service }, { version }] = [this.own, this.identity];
    const scope = isDated(this.now) ? TRANSCRIPT.timedScope : TRANSCRIPT.scope;
    return toRequest({ 'service.name': service, 'service.version': version || undefined }, scope, spans);
  }
}
