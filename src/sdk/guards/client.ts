// Asks `POST /v1/check` whether a call may go ahead, and refuses it when there is no answer.

export interface GuardOptions {
  /** The `service.name` of the agent's spans. */
  service: string;
  agent?: string;
  environment?: string;
  /** The LLM's name, which a rule with `max_cost` needs. */
  model?: string;
  /** The default is `AGENT_FSM_URL`, or else `http://127.0.0.1:4318`. */
  url?: string;
  /** The default is `AGENT_FSM_INGEST_TOKEN`. */
  token?: string;
  /** Milliseconds for the whole request. The default is 2000. */
  timeout?: number;
  /** Lets a call through, with a warning, when the service gives no valid answer. A refusal still stops it. */
  failOpen?: boolean;
}

type Answer = { allow: boolean; reason?: unknown } | { cause: string };

const MEDIA = /^(?:input_)?(?:image|file|audio)$/;

/** No rule reads an attachment, and one photograph can pass the limit on a request's size. */
function withoutMedia(message: object): object {
  if (!('content' in message && Array.isArray(message.content))) return message;
  return { ...message, content: message.content.map((part) => (MEDIA.test(part?.type) ? { type: part.type } : part)) };
}

function parse(body: string): { allow?: unknown; reason?: unknown; message?: unknown } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

/** A cause never quotes an error of `fetch`, which can hold the URL's password or the token. */
async function ask(options: GuardOptions, messages: readonly object[]): Promise<Answer> {
  const { service, agent, environment, model, timeout = 2000 } = options;
  const url = options.url || process.env.AGENT_FSM_URL || 'http://127.0.0.1:4318';
  const token = options.token ?? process.env.AGENT_FSM_INGEST_TOKEN;
  let body: string;
  try {
    body = JSON.stringify({ service, agent, environment, model, messages: messages.map(withoutMedia) });
  } catch {
    return { cause: 'the conversation cannot be written as JSON' };
  }
  const signal = AbortSignal.timeout(timeout);
  try {
    const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
    const request = { method: 'POST', headers, body, signal, redirect: 'manual' } as const;
    const response = await fetch(`${url.replace(/\/$/, '')}/v1/check`, request);
    const { allow, reason, message } = parse(await response.text());
    if (allow === false || (allow === true && response.ok)) return { allow, reason };
    if (response.ok) return { cause: 'the answer was not a decision' };
    const explained = [400, 413].includes(response.status) && typeof message === 'string';
    const detail = explained && !(token && message.includes(token)) ? ` (${message.slice(0, 200)})` : '';
    return { cause: `the service answered with status ${response.status}${detail}` };
  } catch {
    return { cause: signal.aborted ? 'the service did not answer in time' : 'the service could not be reached' };
  }
}

/** Warns of a call that is stopped for want of an answer, and gives the words for the model. */
export function unchecked(tool: string, cause: string): string {
  const words = `${tool} could not be checked, so it did not run: ${cause}.`;
  console.warn(`agent-fsm: ${words}`);
  return `Error: ${words}`;
}

/** The words to give the model in place of the tool's result. Nothing, if the call may go ahead. */
export async function refusalOf(
  tool: string,
  messages: readonly object[],
  options: GuardOptions,
): Promise<string | undefined> {
  const answer = await ask(options, messages);
  if ('allow' in answer) {
    if (answer.allow) return undefined;
    return (typeof answer.reason === 'string' && answer.reason) || `Error: ${tool} was refused.`;
  }
  if (options.failOpen !== true) return unchecked(tool, answer.cause);
  console.warn(`agent-fsm: ${tool} goes ahead unchecked: ${answer.cause}.`);
  return undefined;
}
