// The Anthropic SDK's tool runner, with the SDK's own spans.
import Anthropic from '@anthropic-ai/sdk';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';

export function createAgent({ name, content, instructions, origin, tools, stepLimit }) {
  if (content) process.env.ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE = 'content';
  const client = new Anthropic({ baseURL: origin, apiKey: 'unused' });
  const params = {
    model: 'claude-haiku-4-5',
    max_tokens: 256,
    max_iterations: stepLimit ?? undefined,
    system: instructions,
    tools: tools.map(({ execute, ...rest }) =>
      betaZodTool({ ...rest, run: async (args) => JSON.stringify(await execute(args)) }),
    ),
  };
  return async (messages) => {
    const runner = client.beta.messages.toolRunner(
      { ...params, messages },
      { openTelemetry: { conversationId: name } },
    );
    await runner.runUntilDone();
    return [...runner.params.messages];
  };
}
