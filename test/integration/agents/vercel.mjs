// The part that AI SDK 6 and 7 share.
import { INSTRUCTIONS, PROMPT, USAGE } from './script.mjs';

export const scenarios = ['healthy', 'stuck', 'stream'];

const usage = { inputTokens: { total: USAGE.input }, outputTokens: { total: USAGE.output } };

async function generate(script) {
  const { text, calls } = await script.next();
  const content = calls
    ? calls.map(({ id, name, args }) => ({ type: 'tool-call', toolCallId: id, toolName: name, input: args }))
    : [{ type: 'text', text }];
  return { content, finishReason: { unified: calls ? 'tool-calls' : 'stop' }, usage, warnings: [] };
}

async function* chunks(script) {
  const { content, finishReason } = await generate(script);
  yield { type: 'stream-start', warnings: [] };
  for (const part of content) {
    if (part.type === 'text') {
      yield { type: 'text-start', id: 'text' };
      yield { type: 'text-delta', id: 'text', delta: part.text };
      yield { type: 'text-end', id: 'text' };
    } else {
      yield part;
    }
  }
  yield { type: 'finish', finishReason, usage };
}

export const modelOf = (MockModel, script) =>
  new MockModel({
    modelId: 'scripted',
    doGenerate: () => generate(script),
    doStream: async () => ({ stream: ReadableStream.from(chunks(script)) }),
  });

export async function runVercel(ai, MockModel, options, { script, scenario }) {
  const request = {
    model: modelOf(MockModel, script),
    system: INSTRUCTIONS,
    prompt: PROMPT,
    tools: Object.fromEntries(
      script.tools.map(({ name, description, schema, execute }) => [
        name,
        ai.tool({ description, inputSchema: schema, execute }),
      ]),
    ),
    stopWhen: ai.stepCountIs(10),
    ...options,
  };
  if (scenario !== 'stream') return (await ai.generateText(request)).text;
  let text = '';
  for await (const delta of ai.streamText(request).textStream) text += delta;
  return text;
}
