// The events of OpenHands before its SDK, each of which is an `action` or an `observation` of the action that is its `cause`.
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import type { Call } from '../../steps/reading.js';
import { listed } from '../exports/exported.js';
import type { Part } from '../transcripts/parts.js';
import { denial } from '../transcripts/results.js';
import { type RunningTotal, usageIn } from '../usage.js';
import { withExitCode } from './reader.js';
import { HALT, type Session } from './session.js';

/** These call no tool. */
const BOOKKEEPING = /^(?:system|recall|null|change_agent_state|condensation(?:_request)?|agent_state_changed)$/;
/** The error of a call that could not be made is all that is kept of it. */
const NAMED_IN_ERROR = /(?:^Tool|tool call:?) ['"`]?([\w-]+)/;

export const isActionEvent = ({ action, observation }: JsonObject): boolean =>
  typeof (action ?? observation) === 'string';

function act(session: Session, event: JsonObject, time: number): void {
  const { id, action, tool_call_metadata: metadata } = event;
  const { function_name, tool_call_id, model_response } = object(metadata);
  const { thought, ...args } = object(event.args);
  const response = object(model_response);
  const choice = object(listed(response.choices)[0]);
  const asked = listed(object(choice.message).tool_calls).find((each) => object(each).id === tool_call_id);
  const name = text(function_name) || (action === 'run' ? 'execute_bash' : text(action));
  const call = { id: String(id), name, args: object(object(asked).function).arguments ?? args } as Call;
  const parts: Part[] = action === 'message' ? [{ text: text(args.content) }] : [{ text: text(thought) }, { call }];
  const reply = session.say(response.id ?? event, parts, time);
  Object.assign(reply, { model: text(response.model), finish: text(choice.finish_reason) });
  if (response.usage && !object(event.llm_metrics).accumulated_token_usage) reply.tokens = usageIn(response.usage);
  if (action !== 'finish') return;
  session.answer({ id: String(id), name, content: '', failed: false }, time);
  session.endTurn();
}

function observe(session: Session, { id, observation, cause, extras, ...event }: JsonObject, time: number): void {
  const content = text(event.content);
  const code = object(object(extras).metadata).exit_code ?? object(extras).exit_code;
  const failed = observation === 'error' || (event.success === false && code === undefined);
  const outcome =
    observation === 'user_rejected'
      ? denial(content)
      : Number(code) >= 0
        ? withExitCode(code, content)
        : { content, failed };
  if (observation === 'error' && cause === undefined) {
    const name = NAMED_IN_ERROR.exec(content)?.[1] ?? 'unknown';
    session.say(id, [{ call: { id: String(id), name } }, { result: { id: String(id), name, ...outcome } }], time);
  } else if (session.hasCall(String(cause))) session.answer({ id: String(cause), name: '', ...outcome }, time);
  // It is of something that the user did.
  else session.addInput({ text: content }, time);
}

export function readAction(session: Session, event: JsonObject, time: number, total: RunningTotal): void {
  const { action, observation, source } = event;
  const { content, summary, image_urls } = object(event.args);
  const { agent_state: state, reason } = object(event.extras);
  if (state === 'error' && /iteration|budget|stuck/i.test(text(reason))) session.endTurn(text(reason));
  else if (state === 'error') session.fail(text(reason), time);
  else if (state === 'stopped' || state === 'paused') session.endTurn(HALT.stopped);
  else if (BOOKKEEPING.test(text(action ?? observation))) session.addInput({ text: text(content ?? summary) }, time);
  else if (observation) observe(session, event, time);
  else if (source === 'agent') act(session, event, time);
  else if (action === 'message')
    session.prompt({ text: text(content), media: listed(image_urls).length > 0 || undefined }, time);
  const stated = object(event.llm_metrics).accumulated_token_usage;
  if (stated) session.spend(total.spent(usageIn(stated)));
}
