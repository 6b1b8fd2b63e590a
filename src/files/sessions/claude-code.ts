// Claude Code's session logs, in ~/.claude/projects. A reply has a line for each of its blocks, and each repeats its usage.
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import type { Value } from '../../otlp/span.js';
import { flatText } from '../../steps/content/values.js';
import { microseconds } from '../exports/exported.js';
import { looksLikeCall } from '../transcripts/faults.js';
import { denial, type Result } from '../transcripts/results.js';
import { UNDATED } from '../transcripts/times.js';
import { usageIn } from '../usage.js';
import { contentIn, contentReader, isInterruption, type Log, type LogFormat, unreadLine } from './reader.js';
import type { Reading } from './reading.js';
import { HALT, Session } from './session.js';

/** Claude Code writes these in the user's role. */
const INJECTED = /^\s*<(?:local-command-|bash-std|system-reminder>[\s\S]*<\/system-reminder>\s*$)/;
/** These lines repeat messages that other lines, or a sub-agent's file, hold. */
const COPIES = /^(?:progress|api-request-blob)$/;
/** A call that its permissions, a hook or the failure of its neighbour kept from running says nothing of its tool. */
const NOT_RUN =
  /^(?:<tool_use_error>)?(?:Permission to use|Claude requested permissions|Sibling tool call errored|Cancelled: parallel|\[Request interrupted|Warmup$)/;

class ClaudeLog implements Log {
  /** The main thread under '', and each sub-agent under its id. Early releases wrote both to one file. */
  private readonly sessions = new Map<string, Session>();
  /** In those releases, the first line of the sub-agent that each line belongs to. */
  private readonly chains = new Map<unknown, string>();
  private readonly partsOf;
  private latest = '';

  constructor(private readonly reading: Reading) {
    this.partsOf = contentReader(reading);
  }

  read(line: JsonObject): void {
    const type = text(line.type);
    if (type !== 'user' && type !== 'assistant' && type !== 'attachment') {
      if (!COPIES.test(type) && looksLikeCall(object(line.message).content)) throw unreadLine(type);
      if (this.chains.has(line.parentUuid)) this.chains.set(line.uuid, this.chains.get(line.parentUuid)!);
      return;
    }
    const [session, time] = [this.sessionOf(line), line.timestamp ? microseconds(line.timestamp) : UNDATED];
    session.identity.version = text(line.version);
    const origin = text(line.requestSessionId ?? object(line.forkedFrom).sessionId);
    if (origin && origin !== line.sessionId && !session.identity.subagent) {
      session.joins(origin);
      // A compaction keeps the last replies, without their usage.
      if (object(object(line.message).usage).input_tokens === 0) return;
    }
    // Only a whole UUID is unique beyond its session.
    const scope = text(line.uuid).length < 32 && line.sessionId;
    if (line.uuid && session.isCopy([scope, line.uuid, line.timestamp, object(line.message).id])) return;
    if (type === 'assistant') this.reply(session, line, time);
    else if (type === 'user') this.message(session, line, time);
    else this.attachment(session, object(line.attachment), time);
  }

  end(cut: boolean): void {
    for (const session of this.sessions.values()) session.finish(cut);
    this.sessions.clear();
  }

  private sessionOf({ sessionId, isSidechain, agentId, uuid, parentUuid }: JsonObject): Session {
    const id = text(sessionId);
    const agent = isSidechain === true ? text(agentId) || (this.chains.get(parentUuid) ?? text(uuid)) : '';
    if (agent && !agentId) this.chains.set(uuid, agent);
    // Files may have been joined. Within a resumed one, the id changes and the chain of lines goes on.
    if (!agent && !parentUuid && id !== this.latest) this.end(false);
    if (!agent) this.latest = id;
    const identity = agent ? { id: agent, parent: id, subagent: true } : { id };
    if (!this.sessions.has(agent))
      this.sessions.set(agent, new Session(this.reading, { service: 'claude-code', ...identity }));
    return this.sessions.get(agent)!;
  }

  private reply(session: Session, line: JsonObject, time: number): void {
    const { id, model, content, usage, stop_reason } = object(line.message);
    const parts = this.partsOf(content);
    if (line.isApiErrorMessage || model === '<synthetic>') {
      // Claude Code itself wrote it: to report an error, or to close a turn that was left open.
      if (line.isApiErrorMessage) session.fail(contentIn(parts).text, time);
      else session.endTurn(HALT.stopped);
      return;
    }
    const reply = session.say(id ?? line.requestId ?? line, parts, time);
    const tokens = usageIn(usage, text(model));
    // The count of output grows as a reply is streamed.
    if ((tokens.output ?? 0) >= (reply.tokens.output ?? 0)) reply.tokens = tokens;
    reply.model = text(model);
    reply.finish = text(stop_reason) || reply.finish;
  }

  private message(session: Session, line: JsonObject, time: number): void {
    const parts = this.partsOf(object(line.message).content);
    const results = parts.flatMap((part): Result[] => ('result' in part ? [part.result] : []));
    for (const result of results) {
      const declined = result.failed && (line.toolDenialKind || NOT_RUN.test(result.content));
      session.answer(declined ? { ...result, ...denial(result.content) } : result, time);
    }
    const subagent = text(object(line.toolUseResult).agentId);
    if (subagent) this.reading.noteSubagent(subagent, false);
    const said = contentIn(parts);
    if (line.isCompactSummary && !session.reply) session.resumes = true;
    if (isInterruption(said)) session.endTurn(HALT.stopped);
    else if (line.isMeta || line.isCompactSummary || INJECTED.test(said.text) || results.length > 0)
      session.addInput(said, time);
    else session.prompt(said, time);
  }

  private attachment(session: Session, attachment: JsonObject, time: number): void {
    if (attachment.type === 'max_turns_reached') session.endTurn(HALT.limit);
    // What a user types while the agent is at work.
    else if (attachment.type === 'queued_command') session.prompt(contentIn(this.partsOf(attachment.prompt)), time);
    // Files, notes and the output of hooks may give the agent an id.
    else if (/file|memory|directory|hook_a|selected|resource/.test(text(attachment.type)))
      session.addInput({ text: flatText(attachment as Value) }, time);
  }
}

export const claudeCode: LogFormat = {
  claims(line) {
    const { type, sessionId, message, leafUuid, snapshot } = line;
    const bookkeeping = /^(?:summary|[a-z]+(?:-[a-z]+)+)$/.test(text(type));
    const spoken = (type === 'user' || type === 'assistant') && object(message).role;
    return Boolean(
      text(sessionId) ? bookkeeping || spoken || 'parentUuid' in line : bookkeeping && (leafUuid || snapshot),
    );
  },
  open: (reading) => new ClaudeLog(reading),
};
