import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { OpenAIAgentsInstrumentation } from '@arizeai/openinference-instrumentation-openai-agents';
import * as agents from '@openai/agents';
import { INSTRUCTIONS, PROMPT, USAGE } from './script.mjs';

export const scenarios = ['healthy', 'stuck', 'handoff'];

// The SDK's own model classes create the model spans, so the script is served as a Responses API.
async function serve(script) {
  let count = 0;
  const server = createServer(async (request, response) => {
    const { model, instructions, tools } = await json(request);
    const { text, calls } = await script.next();
    const id = `resp_${++count}`;
    const items = calls
      ? calls.map((call) => ({ type: 'function_call', call_id: call.id, name: call.name, arguments: call.args }))
      : [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text, annotations: [] }] }];
    const output = items.map((item, index) => ({ id: `${id}_${index}`, status: 'completed', ...item }));
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    response.end(
      JSON.stringify({ id, object: 'response', status: 'completed', model, instructions, tools, output, usage }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

export async function run({ script, scenario, content }) {
  // Exclusive mode removes the SDK's default exporter, which would post traces to OpenAI.
  new OpenAIAgentsInstrumentation().manuallyInstrument(agents, { exclusiveProcessor: true });

  const tools = script.tools.map(({ schema, ...tool }) => agents.tool({ ...tool, parameters: schema }));
  const agent = (name, handoffs = []) =>
    new agents.Agent({ name, instructions: INSTRUCTIONS, model: 'scripted', tools, handoffs });
  const handoff = agents.handoff(agent('reservations'));
  const first = scenario === 'handoff' ? agent('triage', [handoff]) : agent('librarian');
  first.on('agent_handoff', () => script.truth.tools.push(handoff.toolName));

  const server = await serve(script);
  try {
    const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
    const runner = new agents.Runner({
      modelProvider: new agents.OpenAIProvider({ baseURL, apiKey: 'unused', useResponses: true }),
      traceIncludeSensitiveData: content,
    });
    return (await runner.run(first, PROMPT)).finalOutput;
  } finally {
    server.close();
  }
}
