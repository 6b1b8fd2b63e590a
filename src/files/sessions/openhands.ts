// The events of OpenHands' SDK, which name their `kind`. A saved conversation has a file for each, and its usage in base_state.json.
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { idFrom } from '../drafts.js';
import { listed, microseconds } from '../exports/exported.js';
import { quoted } from '../transcripts/faults.js';
import { blocksText, denial, type Outcome } from '../transcripts/results.js';
import { added, RunningTotal, type Usage, usageIn } from '../usage.js';
import { isActionEvent, readAction } from './openhands-actions.js';
import { contentIn, contentReader, type Log, type LogFormat, withExitCode } from './reader.js';
import type { Reading } from './reading.js';
import { HALT, Session } from './session.js';

const PIECE = /^(.*?)[\\/]?(?:base_state|(?:events|event_cache)[\\/][^\\/]+|event[-_]\d[^\\/]*)\.json$/;
const CONVERSATION_FOLDER = /(?:([\da-f-]{32,36})[\\/]subagents[\\/])?([\da-f-]{32,36})$/;

const folderOf = (path: string): string | undefined => PIECE.exec(path)?.[1];

const isEvent = (event: JsonObject): boolean =>
  Boolean(
    event.timestamp &&
      event.source &&
      (/^[A-Z]\w*(?:Event|Observation)$|^Condensation/.test(text(event.kind)) || isActionEvent(event)),
  );

/** The events in a page of the server's API, a download or a row of an evaluation. The oldest rows have them in pairs. */
const eventsIn = ({ items, trajectory, history, events }: JsonObject): JsonObject[] =>
  listed(items ?? trajectory ?? history ?? events)
    .flat()
    .map(object);

/** The metrics of each of a conversation's LLMs. A sub-agent's are also in its own folder. */
const metricsIn = (stats: unknown): JsonObject[] =>
  Object.entries(object(object(stats).usage_to_metrics ?? object(stats).service_to_metrics)).flatMap(
    ([name, metrics]) => (/^(?:task|delegate):/.test(name) ? [] : [object(metrics)]),
  );

function outcomeOf({ content, output, is_error, error, exit_code, metadata }: JsonObject): Outcome {
  const [said, code] = [blocksText(content ?? output) || text(error), exit_code ?? object(metadata).exit_code];
  // A command that is still running has the code -1.
  return typeof code === 'number' && code >= 0 && !is_error
    ? withExitCode(code, said)
    : { content: said, failed: Boolean(is_error || error) };
}

class OpenHandsLog implements Log {
  private session: Session | undefined;
  private total = new RunningTotal();
  /** From base_state.json: the usage of each response, until its event comes. */
  private usage: Map<unknown, { tokens: Usage; model: string }> | undefined;
  private status = '';
  private readonly partsOf;

  constructor(
    private readonly reading: Reading,
    private readonly folder = '',
  ) {
    this.partsOf = contentReader(reading);
  }

  read(document: JsonObject): void {
    if (isEvent(document)) this.event(document);
    else if (document.stats) {
      this.status = text(document.execution_status);
      const calls = metricsIn(document.stats).flatMap(({ token_usages }) => listed(token_usages).map(object));
      this.usage = new Map(
        calls.map((call, i) => [call.response_id || i, { tokens: usageIn(call), model: text(call.model) }]),
      );
    } else {
      for (const event of eventsIn(document)) this.event(event, text(document.instance_id) || undefined);
      if (document.items) return;
      this.session?.endTurn(text(document.error) || undefined);
      this.end(false);
    }
  }

  end(cut: boolean): void {
    const { session } = this;
    if (!session) return;
    // The condenser's calls, and any whose events do not name them.
    for (const { tokens } of this.usage?.values() ?? []) session.spend(tokens);
    if (/^(?:finished|error|stuck)$/.test(this.status)) session.endTurn();
    session.finish(cut || /^(?:running|paused)$/.test(this.status));
    [this.session, this.usage, this.status, this.total] = [undefined, undefined, '', new RunningTotal()];
  }

  private event(event: JsonObject, task?: string): void {
    const { id, kind, timestamp } = event;
    if (!this.folder && (id === 0 || kind === 'SystemPromptEvent') && this.session?.reply) this.end(false);
    this.session ??= this.begin(event, task);
    // Pages of the same events are also kept in event_cache.
    if (this.session.isCopy([this.session.identity.id, id, timestamp, kind ?? event.action])) return;
    const time = microseconds(timestamp);
    if (isActionEvent(event)) readAction(this.session, event, time, this.total);
    else this.sdkEvent(this.session, event, time);
  }

  private begin(first: JsonObject, task: string | undefined): Session {
    const [, parent, named] = CONVERSATION_FOLDER.exec(this.folder) ?? [];
    const id = named ?? (text(first.id) || idFrom(first, 32));
    return new Session(this.reading, { service: 'openhands', id, parent, subagent: Boolean(parent), task });
  }

  private sdkEvent(session: Session, event: JsonObject, time: number): void {
    const { kind, source, tool_name, tool_call_id, observation } = event;
    const [id, name] = [text(tool_call_id), text(tool_name)];
    const answer = (outcome: Outcome): void => session.answer({ id, name, ...outcome }, time);
    const message = object(event.llm_message);
    if (kind === 'ActionEvent') {
      const call = object(object(event.tool_call).function ?? event.tool_call);
      const { kind: _, ...action } = object(event.action);
      this.say(
        event,
        [...listed(event.thought), { type: 'tool_call', id, name, arguments: call.arguments ?? action.data ?? action }],
        time,
      );
    } else if (kind === 'ACPToolCallEvent') {
      if (!/completed|failed/.test(text(event.status))) return;
      this.say(event, { type: 'tool_call', id, name: event.tool_kind ?? 'other', arguments: event.raw_input }, time);
      answer({ content: blocksText(event.raw_output ?? event.content), failed: event.status === 'failed' });
    } else if (kind === 'ObservationEvent') {
      answer(outcomeOf(object(observation)));
      if (name === 'finish') session.endTurn();
    } else if (kind === 'AgentErrorEvent') answer({ content: text(event.error), failed: true });
    else if (kind === 'UserRejectObservation') answer(denial(event.rejection_reason));
    else if (kind === 'MessageEvent' && message.role === 'assistant')
      this.say(event, ['', ...[message.content].flat()], time);
    else if (kind === 'MessageEvent') {
      session[source === 'user' ? 'prompt' : 'addInput'](contentIn(this.partsOf(message.content)), time);
      session.addInput(contentIn(this.partsOf(event.extended_content)), time);
    } else if (kind === 'ConversationErrorEvent') {
      if (/MaxIter/i.test(text(event.code))) session.endTurn(HALT.limit);
      else session.fail(`${event.code}: ${event.detail}`, time);
    } else if (kind === 'PauseEvent' || kind === 'InterruptEvent') session.endTurn(HALT.stopped);
    else if (event.key === 'stats' && !this.usage) {
      const total = metricsIn(event.value).reduce<Usage>(
        (sum, each) => added(sum, usageIn(each.accumulated_token_usage)),
        {},
      );
      const spent = this.total.spent(total);
      if (spent) session.count(spent);
    } else if (id && kind !== 'HookExecutionEvent')
      throw new DecodeError(`an event of the kind ${quoted(text(kind)) ?? 'given'} names a call, and is not read`);
    else session.addInput({ text: text(event.summary ?? object(event.system_prompt).text) }, time);
  }

  private say({ id, llm_response_id: response }: JsonObject, content: unknown, time: number): void {
    const session = this.session!;
    const reply = session.say(response || id, this.partsOf(content), time);
    const known = this.usage?.get(response);
    if (!known) return;
    this.usage!.delete(response);
    reply.model = known.model;
    session.spend(known.tokens);
  }
}

export const openHands: LogFormat = {
  claims: (document) =>
    isEvent(document) ||
    isEvent(eventsIn(document)[0] ?? {}) ||
    ('instance_id' in document && 'test_result' in document && !listed(document.history).length) ||
    ('persistence_dir' in document && 'stats' in document),
  folderOf,
  open: (reading, path) => new OpenHandsLog(reading, folderOf(path)),
};
