// Plays the script in each line of input under a guard, and prints what ran, what the model got back and any warnings.
import { createInterface } from 'node:readline';
import { OpenTelemetry } from '@ai-sdk/otel';
import * as agents from '@openai/agents';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import * as ai from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import * as ai6 from 'ai-6';
import { MockLanguageModelV3 } from 'ai-6/test';
import { z } from 'zod';
import { agentsGuard, guardTools } from '../../../dist/sdk/guards/index.js';
import { AgentFsmSpanProcessor } from '../../../dist/sdk/index.js';
import { INSTRUCTIONS, PROMPT } from './script.mjs';
import { modelOf, runVercel } from './vercel.mjs';

const fsm = new AgentFsmSpanProcessor({ config: 'examples/check/config.yaml' });
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [fsm] }));
ai.registerTelemetry(new OpenTelemetry());
// The default exporter would post traces to OpenAI.
agents.setTraceProcessors([]);
agents.setTracingDisabled(true);

let played;
console.warn = (message) => played.warnings.push(message);

const ANSWERS = {
  verify_identity(id) {
    if (id === 'broken') throw new Error('The postcodes differ.');
    return { verified: id !== 'eve' };
  },
  issue_refund: (id) => ({ refunded: id }),
  get_order: () => ({ state: 'pending' }),
};
const perform = (tool, { id }) => {
  played.ran.push(`${tool} ${id}`);
  return ANSWERS[tool](id);
};
const mapTools = (make) => Object.fromEntries(Object.keys(ANSWERS).map((tool) => [tool, make(tool)]));
const asksFirst = ({ id }) => /^(?:approved|denied)/.test(id);

function scriptOf(replies) {
  let count = 0;
  const callOf = ([name, id]) => ({ id: `call_${++count}`, name, args: JSON.stringify(id ? { id } : {}) });
  return { tools: [], next: () => ({ text: 'Done.', calls: replies.shift()?.map(callOf) }) };
}

async function vercel(sdk, Model, { replies, guard, mode }) {
  const inputSchema = z.object({ id: z.string().transform((id) => (id === 'bigint' ? 1n : id.trim())) });
  const tools = mapTools((tool) => {
    async function* stream(input) {
      yield 'Working.';
      yield perform(tool, input);
    }
    const execute = { stream, 'returned stream': (input) => stream(input) }[mode] ?? ((input) => perform(tool, input));
    return { inputSchema, needsApproval: asksFirst, execute };
  });
  const guarded = guardTools({ ...tools, ask_user: { inputSchema } }, { ...guard, instructions: INSTRUCTIONS });
  if (mode === 'unseen')
    return guarded.get_order.execute({ id: '7' }).catch((error) => played.results.push(`${error}`));
  const photo = { type: 'file', mediaType: 'image/png', data: new Uint8Array(mode === 'photo' ? 5e6 : 1) };
  const messages = [{ role: 'user', content: [{ type: 'text', text: PROMPT }, photo] }];
  const model = modelOf(Model, scriptOf(replies));
  const request = { model, messages, tools: guarded, stopWhen: sdk.stepCountIs(10), telemetry: { isEnabled: false } };
  for (;;) {
    const result = await (mode === 'stream' ? sdk.streamText(request) : sdk.generateText(request));
    for await (const { preliminary, output } of result.fullStream ?? []) if (preliminary) played.streamed.push(output);
    messages.push(...((await result.responseMessages) ?? (await result.response).messages));
    const content = (await result.content)
      .filter(({ type }) => type === 'tool-approval-request')
      .map(({ approvalId, toolCall }) => ({
        type: 'tool-approval-response',
        approvalId,
        approved: toolCall.input.id.startsWith('approved'),
      }));
    if (content.length === 0) break;
    messages.push({ role: 'tool', content });
  }
  for (const { output } of messages.flatMap(({ content }) => content))
    if (output) played.results.push(output.type === 'error-text' ? output.value : output.type);
}

async function processor({ replies, mode }) {
  const tools = mapTools((tool) => ({
    inputSchema: z.looseObject({}),
    async execute(input) {
      const { allow, reason } = fsm.check({ tool, arguments: input });
      if (!allow) throw new Error(reason);
      return perform(tool, input);
    },
  }));
  const onStepFinish = ({ content }) => {
    for (const { output, error } of content) if (output ?? error) played.results.push(output ?? error.message);
  };
  await runVercel(ai, MockLanguageModelV4, { tools, onStepFinish }, { script: scriptOf(replies), scenario: mode });
}

async function openAiAgents({ replies, guard: options, mode }) {
  const guard = agentsGuard(options);
  const script = scriptOf(replies);
  const model = {
    async getResponse() {
      const { text, calls } = script.next();
      const reply = {
        type: 'message',
        role: 'assistant',
        status: 'completed',
        content: [{ type: 'output_text', text }],
      };
      const output = calls?.map(({ id, name, args }) => ({ type: 'function_call', callId: id, name, arguments: args }));
      return { usage: new agents.Usage(), output: output ?? [reply] };
    },
    async *getStreamedResponse() {
      yield { type: 'response_done', response: { id: 'response', ...(await this.getResponse()) } };
    },
  };
  const tools = Object.keys(ANSWERS).map((name) =>
    agents.tool({
      name,
      description: name,
      parameters: z.object({ id: z.string() }),
      needsApproval: async (_context, input) => asksFirst(input),
      inputGuardrails: [guard.guardrail],
      execute: (input) => perform(name, input),
    }),
  );
  const billing = new agents.Agent({ name: 'billing', model, tools });
  const inputFilter = (data) => ({ ...data, preHandoffItems: [], newItems: [] });
  const agent = new agents.Agent({
    name: 'shop',
    instructions: INSTRUCTIONS,
    model,
    tools: [...tools, billing.asTool({ toolName: 'ask_billing', toolDescription: '', parameters: z.object({}) })],
    handoffs: [agents.handoff(billing, { inputFilter })],
  });
  const callModelInputFilter = ({ modelData }) => {
    played.hooked = true;
    return modelData;
  };
  const runner = new agents.Runner({ callModelInputFilter });
  const run = mode === 'unseen' ? runner.run.bind(runner) : guard.wrap(runner);
  const settings = {
    stream: mode === 'stream',
    session: mode === 'session' ? new agents.MemorySession() : undefined,
    previousResponseId: mode === 'held' ? 'response' : undefined,
  };
  const image = `data:image/png;base64,${'A'.repeat(mode === 'photo' ? 5e6 : 4)}`;
  let input = [
    {
      role: 'user',
      content: [
        { type: 'input_text', text: PROMPT },
        { type: 'input_image', image },
      ],
    },
  ];
  for (;;) {
    const result = await run(agent, input, settings);
    await result.completed;
    if (result.interruptions.length > 0) {
      input = await agents.RunState.fromString(agent, result.state.toString());
      for (const each of input.getInterruptions()) input[/approved/.test(each.arguments) ? 'approve' : 'reject'](each);
      continue;
    }
    for (const { type, output } of result.newItems) if (type === 'tool_call_output_item') played.results.push(output);
    if (replies.length === 0) return;
    input = 'Go on.';
  }
}

const HOSTS = {
  'AI SDK 6': (job) => vercel(ai6, MockLanguageModelV3, job),
  'AI SDK 7': (job) => vercel(ai, MockLanguageModelV4, job),
  'OpenAI Agents for JavaScript': openAiAgents,
  processor,
};

for await (const line of createInterface(process.stdin)) {
  const job = JSON.parse(line);
  played = { ran: [], results: [], warnings: [], streamed: [] };
  await HOSTS[job.host](job).catch((error) => Object.assign(played, { error: error.stack }));
  console.log(JSON.stringify(played));
}
