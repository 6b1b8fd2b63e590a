// AI SDK 7 on OpenAI's Chat Completions API, with @ai-sdk/otel.
import { createOpenAI } from '@ai-sdk/openai';
import { OpenTelemetry } from '@ai-sdk/otel';
import { generateText, hasToolCall, registerTelemetry, stepCountIs, tool } from 'ai';

export function createAgent({ name, content, instructions, origin, tools, setup, stepLimit }) {
  // The SDK has no conversation id of its own.
  registerTelemetry(new OpenTelemetry({ enrichSpan: () => ({ 'gen_ai.conversation.id': name }) }));
  const options = {
    model: createOpenAI({ baseURL: `${origin}/v1`, apiKey: 'unused' }).chat('gpt-4o-mini'),
    instructions,
    tools: Object.fromEntries(tools.map(({ name, ...rest }) => [name, tool(rest)])),
    stopWhen: setup === 'tool_answer' ? hasToolCall('get_order') : stepCountIs(stepLimit ?? 10),
    toolApproval: setup === 'approval' ? { issue_refund: 'user-approval' } : undefined,
    telemetry: { functionId: 'support', recordInputs: content, recordOutputs: content },
  };
  return async (messages) => [...messages, ...(await generateText({ ...options, messages })).responseMessages];
}
