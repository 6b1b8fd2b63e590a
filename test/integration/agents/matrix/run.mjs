// Plays one conversation for test/fixtures/matrix/capture.py, whose server is the model, the tools and the collector.
// Each line of input is a user's turn. Each line of output is the error that ended that turn, or null.
import { createInterface } from 'node:readline';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { z } from 'zod';

const origin = process.env.SCRIPT_ORIGIN;
const post = async (path, body) => (await fetch(origin + path, { method: 'POST', body })).json();

const tool = (name, description, shape) => ({
  name,
  description,
  inputSchema: z.object(shape),
  async execute(args) {
    const { result, raises } = await post('/tool', JSON.stringify({ tool: name, arguments: args }));
    if (raises) throw new Error(raises);
    return result;
  },
});
const tools = [
  tool('verify_identity', 'Check who the customer is.', { email: z.string(), postcode: z.string() }),
  tool('get_order', 'Read an order.', { order_id: z.string() }),
  tool('search_orders', "Search the customer's orders.", { query: z.string() }),
  tool('issue_refund', 'Pay an order back.', { order_id: z.string(), amount: z.number() }),
  tool('send_email', 'Send an email.', { to: z.string(), body: z.string() }),
  tool('fetch_page', 'Read a web page.', { url: z.string() }),
];
const bash = tool('bash', 'Run a shell command.', { command: z.string() });

const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'support' }),
  spanProcessors: [new SimpleSpanProcessor(exporter)],
});
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(provider);

const [framework, json] = process.argv.slice(2);
const { greeting, shell, ...job } = JSON.parse(json);
const { createAgent } = await import(`./${framework}.mjs`);
const reply = createAgent({ ...job, origin, tools: shell ? [...tools, bash] : tools });

let history = greeting ? [{ role: 'assistant', content: greeting }] : [];
for await (const line of createInterface({ input: process.stdin })) {
  history.push({ role: 'user', content: JSON.parse(line) });
  try {
    history = await reply(history);
    console.log('null');
  } catch (error) {
    console.log(JSON.stringify({ name: error.constructor.name, message: error.message }));
  }
}

await provider.forceFlush();
for (const span of exporter.getFinishedSpans())
  await post('/v1/traces', ProtobufTraceSerializer.serializeRequest([span]));
