// Codex's rollouts, in ~/.codex/sessions: items of the Responses API, among events that repeat them and give running totals.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { listed, microseconds } from '../exports/exported.js';
import type { Part } from '../transcripts/parts.js';
import { RunningTotal, usageIn } from '../usage.js';
import { outcomeOfOutput, reportsFailure, scriptedCall } from './codex-results.js';
import { contentIn, contentReader, type Log, type LogFormat, unreadLine } from './reader.js';
import type { Reading } from './reading.js';
import { HALT, Session } from './session.js';

/** Codex writes these in the user's role. */
const INJECTED = /^\s*(?:<[a-z]+_\w+>|<skill>|# AGENTS\.md instructions|Warning: )/;
const BOOKKEEPING = /^(?:ghost_snapshot|(?:context_)?compaction(?:_\w+)?|additional_tools|other)$/;

class CodexLog implements Log {
  private session: Session | undefined;
  private readonly partsOf;
  private total = new RunningTotal();
  /** Nothing in a rollout names a response, so they are counted. Its usage or a result ends one. */
  private response = 0;
  private ended = true;
  /** A fork may begin with a copy of its parent's lines, under new times, and a whole file may be there twice. */
  private copying = false;
  private origin = '';
  /** A sub-agent's rollout says at which line its copy ends. */
  private firstOwn = 0;
  private readonly failed = new Set<string>();
  private time = 0;

  constructor(private readonly reading: Reading) {
    this.partsOf = contentReader(reading);
  }

  read(line: JsonObject): void {
    // The first releases wrote bare items, after a line with the id and the only time.
    const bare = { type: line.type ? 'response_item' : line.id && 'session_meta', payload: line };
    const { type, payload } = isObject(line.payload) ? line : bare;
    const body = object(payload);
    if (line.timestamp) this.time = microseconds(line.timestamp);
    if (Number(line.ordinal) < this.firstOwn) return;
    this.firstOwn = 0;
    if (type === 'session_meta' || !this.session) this.begin(type === 'session_meta' ? body : {});
    const session = this.session!;
    if (type === 'turn_context') session.model = text(body.model);
    else if (type === 'response_item') this.item(session, body);
    else if (type === 'event_msg') this.event(session, body);
    else if (type === 'compacted') this.compacted(session, text(body.message));
    else if (/_call(?:_output)?$/.test(text(body.type))) throw unreadLine(text(type));
  }

  end(cut: boolean): void {
    this.session?.finish(cut);
  }

  private begin(meta: JsonObject): void {
    const { id, forked_from_id, parent_thread_id, source, cli_version } = meta;
    if (this.session && (this.copying || id === this.session.identity.id)) return;
    this.end(false);
    const caller = text(parent_thread_id ?? object(object(object(source).subagent).thread_spawn).parent_thread_id);
    const [own, parent] = [text(id) || `rollout-${this.time}`, caller || text(forked_from_id) || undefined];
    const identity = { service: 'codex', version: text(cli_version), id: own, parent, subagent: Boolean(caller) };
    this.firstOwn = Number(meta.subagent_history_start_ordinal ?? 0);
    this.copying = Boolean((forked_from_id && !meta.history_base && !this.firstOwn) || this.reading.recall(own));
    this.session = new Session(this.reading, identity);
    this.origin = this.session.conversation;
    [this.total, this.ended] = [new RunningTotal(), true];
  }

  private isCopy(session: Session, what: unknown): boolean {
    const seen = session.isCopy([this.origin, what]);
    this.copying &&= seen;
    return this.copying;
  }

  private item(session: Session, item: JsonObject): void {
    const { type, role, name, namespace } = item;
    if (BOOKKEEPING.test(text(type))) return;
    if (type === 'agent_message' || (type === 'message' && role !== 'assistant')) {
      const said = contentIn(
        this.partsOf(listed(item.content).filter((part) => object(part).type !== 'encrypted_content')),
      );
      const typed = role === 'user' && !INJECTED.test(said.text) && (said.text || !session.reply?.calls.length);
      session[typed ? 'prompt' : 'addInput'](said, this.time);
      this.ended = true;
      return;
    }
    if (type === 'reasoning' && this.copying) return;
    const mcp = text(namespace).startsWith('mcp__') && `${text(namespace).replace(/__$/, '')}__${name}`;
    const { internal_chat_message_metadata_passthrough: _, ...given } = item;
    const parts = this.partsOf(type === 'message' ? item.content : mcp ? { ...given, name: mcp } : given);
    if (type !== 'reasoning' && this.isCopy(session, [type, item.call_id ?? item.id ?? parts])) return;
    const [first] = parts;
    if (first && 'result' in first) {
      const { result } = first;
      const outcome = outcomeOfOutput(result.content);
      session.answer({ ...result, ...outcome, failed: this.failed.delete(result.id) || outcome.failed }, this.time);
      this.ended = true;
    } else this.say(session, parts);
  }

  private say(session: Session, parts: Part[]): void {
    if (this.ended) this.response++;
    session.say(this.response, parts, this.time);
    this.ended = false;
  }

  private event(session: Session, event: JsonObject): void {
    const { type, info, error } = event;
    const call = object(event.item ?? event);
    const id = text(call.call_id ?? call.id);
    if (type === 'token_count' && isObject(info)) this.count(session, info);
    else if (this.copying) return;
    else if (type === 'turn_aborted') session.endTurn(HALT.stopped);
    else if (type === 'task_complete' && error)
      session.fail(`${object(error).message} ${JSON.stringify(object(error).codex_error_info)}`, this.time);
    else if (type === 'task_complete' || type === 'task_started') session.endTurn();
    else if (id.startsWith('exec-') && /^item_completed$|_end$/.test(text(type))) {
      const ran = scriptedCall(id, call);
      session.start(ran.call, this.time);
      session.answer({ id, name: ran.call.name, ...ran.outcome }, this.time);
    } else if (id && reportsFailure(call)) this.failed.add(id);
  }

  private count(session: Session, { total_token_usage: total, last_token_usage: last }: JsonObject): void {
    const spent = this.total.spent(usageIn(total ?? last), last ? usageIn(last) : undefined);
    if (!spent || this.isCopy(session, total)) return;
    const { reply } = session;
    // Early releases wrote a response's usage before its items.
    if (reply?.tokens.input === undefined) this.ended = true;
    session.count(spent);
    // Codex treats a response that was cut short as an error, and counts nothing for it.
    if (reply) reply.finish ||= reply.calls.length > 0 ? 'tool_calls' : 'stop';
  }

  private compacted(session: Session, summary: string): void {
    const { reply } = session;
    session.spend();
    // The summary is also written as a reply, which no user was given.
    if (reply?.text && reply.calls.length === 0 && summary.endsWith(reply.text)) reply.text = 'A summary follows.';
    session.addInput({ text: summary }, this.time);
  }
}

export const codex: LogFormat = {
  claims: (line) =>
    isObject(line.payload)
      ? /^(?:session_meta|response_item|event_msg|turn_context)$/.test(text(line.type))
      : line.record_type === 'state' || /^id,timestamp(?:,instructions)?(?:,git)?$/.test(Object.keys(line).join()),
  open: (reading) => new CodexLog(reading),
};
