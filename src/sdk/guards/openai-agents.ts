// The guard for OpenAI Agents. A guardrail is shown only its own call, so the runner records the conversation for it.
import { AsyncLocalStorage } from 'node:async_hooks';
import { type GuardOptions, refusalOf, unchecked } from './client.js';

interface Item {
  type?: string;
  role?: string;
  callId?: string;
  name?: string;
  arguments?: string;
  content?: unknown;
  output?: unknown;
  status?: string;
}
interface GuardrailData {
  context: { isToolApproved(call: { toolName: string; callId: string }): boolean | undefined };
  agent: { getSystemPrompt(context: never): Promise<string | undefined> };
  toolCall: { type: 'function_call'; callId: string; name: string; arguments: string };
}
type Filter = (call: { agent: object; modelData: { input: Item[]; instructions?: string } }) => unknown;
interface RunOptions {
  callModelInputFilter?: Filter;
  conversationId?: string;
  previousResponseId?: string;
}
interface SavedState {
  history?: Item[];
  currentAgent?: object;
  getInterruptions?(): { agent: object; rawItem: Item }[];
  _conversationId?: string;
  _previousResponseId?: string;
}
interface Runner {
  config: RunOptions;
  run(agent: object, input: unknown, options?: RunOptions): unknown;
  on(
    event: 'agent_tool_end',
    listener: (...event: [unknown, unknown, unknown, string, { toolCall: Item }]) => void,
  ): void;
}

export interface AgentsGuard {
  /** Goes last in a function tool's `inputGuardrails`, or in an MCP server's `toolInputGuardrails`. */
  guardrail: {
    type: 'tool_input';
    name: string;
    run(data: GuardrailData): Promise<{ behavior: { type: 'allow' } | { type: 'rejectContent'; message: string } }>;
  };
  /** The runner's `run`, which also records the conversation. In any other run the guardrail refuses every call. */
  wrap<Given extends { run: unknown; config: object }>(runner: Given): Given['run'];
}

const keyOf = (item: Item): string =>
  JSON.stringify(item.callId ? [item.type, item.callId] : [item.role, item.role ? item.content : item]);
const system = (content: string | undefined): Item[] => (content ? [{ role: 'system', content }] : []);
const resultOf = ({ callId, name }: Item, output: string, status: string): Item => ({
  type: 'function_call_result',
  callId,
  name,
  output,
  status,
});

/** Everything that the models of one run were shown. A hand-off's filter hides calls from the next agent, but they ran. */
class Conversation {
  readonly items: Item[] = [];
  private readonly counts = new Map<string, number>();
  /** The calls of the latest reply that have reached the guardrail. */
  readonly reply = new Map<string, Item>();
  /** The calls that have ended since the latest reply, each followed by its result. */
  readonly ended: Item[] = [];
  /** Whose reply the latest is. There is none while a saved run finishes the calls that were approved. */
  agent: object | undefined;

  constructor(readonly heldByProvider: boolean) {}

  /** Adds those of a model's input items that are new. */
  add(input: Item[]): void {
    const seen = new Map<string, number>();
    for (const item of input) {
      const key = keyOf(item);
      const count = (seen.get(key) ?? 0) + 1;
      seen.set(key, count);
      if (count <= (this.counts.get(key) ?? 0)) continue;
      this.counts.set(key, count);
      this.items.push(structuredClone(item));
    }
  }

  startTurn(agent: object, input: Item[]): void {
    this.add(input);
    this.add(this.ended.splice(0));
    this.reply.clear();
    this.agent = agent;
  }

  /** The conversation with this call among the unanswered ones. Nothing, if the call is of another run. */
  async around({ context, agent, toolCall }: GuardrailData): Promise<Item[] | undefined> {
    if (this.agent) {
      if (agent !== this.agent) return undefined;
      this.reply.set(JSON.stringify([toolCall.callId, toolCall.name, toolCall.arguments]), toolCall);
      return [...this.items, ...this.reply.values()];
    }
    const latest = new Map(this.items.map((item) => [item.callId, item]));
    const saved = latest.get(toolCall.callId);
    if (saved?.type !== 'function_call') return undefined;
    // A call that a person rejected gets its result only together with those that they approved.
    const rejected = [...latest.values()].filter(
      ({ type, name = '', callId = '' }) =>
        type === 'function_call' &&
        callId !== toolCall.callId &&
        context.isToolApproved({ toolName: name, callId }) === false,
    );
    return [
      ...system(await agent.getSystemPrompt(context as never)),
      ...this.items.map((item) => (item === saved ? toolCall : item)),
      ...rejected.map((call) => resultOf(call, '', 'denied')),
    ];
  }
}

const current = new AsyncLocalStorage<Conversation>();
const watched = new WeakSet<Runner>();

function wrap(runner: Runner): Runner['run'] {
  if (!watched.has(runner))
    runner.on('agent_tool_end', (_context, _agent, _tool, output, { toolCall }) => {
      if (toolCall.type === 'function_call')
        current.getStore()?.ended.push(toolCall, resultOf(toolCall, output, 'completed'));
    });
  watched.add(runner);
  return (agent, input, options = {}) => {
    const state = input as SavedState;
    const { history = [], currentAgent, _conversationId, _previousResponseId } = state;
    const conversation = new Conversation(
      Boolean(options.conversationId || options.previousResponseId || _conversationId || _previousResponseId),
    );
    // A saved run's history leaves out the calls that wait for approval.
    const waiting = state.getInterruptions?.().filter((each) => each.agent === currentAgent) ?? [];
    conversation.add(history);
    conversation.add(waiting.map(({ rawItem }) => rawItem).filter(({ type }) => type === 'function_call'));
    const own = options.callModelInputFilter ?? runner.config.callModelInputFilter;
    const record: Filter = (call) => {
      conversation.startTurn(call.agent, [...system(call.modelData.instructions), ...call.modelData.input]);
      return own ? own(call) : call.modelData;
    };
    // A filter can have options, as properties.
    const callModelInputFilter = Object.assign(record, own);
    return current.run(conversation, () => runner.run(agent, input, { ...options, callModelInputFilter }));
  };
}

async function check(data: GuardrailData, options: GuardOptions): Promise<string | undefined> {
  const { toolCall } = data;
  const conversation = current.getStore();
  if (conversation?.heldByProvider) return unchecked(toolCall.name, 'the provider keeps the conversation');
  const messages = await conversation?.around(data);
  if (!messages) return unchecked(toolCall.name, 'the run was not started through the guard');
  const refusal = await refusalOf(toolCall.name, messages, options);
  if (refusal) conversation?.ended.push(toolCall, resultOf(toolCall, refusal, 'failed'));
  return refusal;
}

/**
 * A guard for function tools and local MCP servers. Hosted tools run at the provider, so it cannot stop them.
 *
 * @example
 * const guard = agentsGuard({ service: 'shop' });
 * const refund = tool({ name: 'issue_refund', description, parameters, execute, inputGuardrails: [guard.guardrail] });
 * const run = guard.wrap(new Runner());
 * await run(new Agent({ name: 'shop', tools: [refund] }), 'Refund my order.');
 */
export function agentsGuard(options: GuardOptions): AgentsGuard {
  return {
    guardrail: {
      type: 'tool_input',
      name: 'agent-fsm',
      async run(data) {
        const message = await check(data, options);
        return { behavior: message ? { type: 'rejectContent', message } : { type: 'allow' } };
      },
    },
    wrap: wrap as AgentsGuard['wrap'],
  };
}
