// Runs one scripted agent. Prints each span as a line of OTLP JSON, then a line saying what really happened.
import { parseArgs } from 'node:util';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { createScript } from './script.mjs';

const FRAMEWORKS = ['vercel-6', 'vercel-7', 'openai-agents'];
// package.json overrides @opentelemetry/api to one version, because the peer ranges of SDK 2 and 3 do not overlap.
const SDKS = { 2: '@opentelemetry/sdk-trace-base', 3: 'sdk-trace-3', old: 'sdk-trace-old' };

function expectOneOf(what, value, choices) {
  if (choices.includes(value)) return;
  console.error(`${what} must be one of: ${choices.join(', ')}`);
  console.error('usage: node run.mjs FRAMEWORK SCENARIO [--content-off] [--sdk 2|3|old] [--plain]');
  process.exit(2);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { 'content-off': { type: 'boolean' }, sdk: { type: 'string', default: '2' }, plain: { type: 'boolean' } },
});
const [name, scenario] = positionals;
expectOneOf('FRAMEWORK', name, FRAMEWORKS);
expectOneOf('--sdk', values.sdk, Object.keys(SDKS));
// The OpenAI Agents SDK turns tracing off under NODE_ENV=test, which vitest hands down to this process.
delete process.env.NODE_ENV;
const framework = await import(`./${name}.mjs`);
expectOneOf('SCENARIO', scenario, framework.scenarios);

const exporter = {
  export(spans, done) {
    for (const span of spans) console.log(new TextDecoder().decode(JsonTraceSerializer.serializeRequest([span])));
    done({ code: 0 });
  },
  async shutdown() {},
};
const sdk = await import(SDKS[values.sdk]);
const spanProcessors = [new sdk.SimpleSpanProcessor(values.sdk === '3' ? { exporter } : exporter)];
if (!values.plain) {
  const { AgentFsmSpanProcessor } = await import('../../../dist/sdk/index.js');
  spanProcessors.unshift(new AgentFsmSpanProcessor());
}
const Provider = values.sdk === '3' ? sdk.TracerProvider : sdk.BasicTracerProvider;
const provider = new Provider({ resource: resourceFromAttributes({ 'service.name': 'library' }), spanProcessors });
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(provider);

const script = createScript(scenario);
const reply = await framework.run({ script, scenario, content: !values['content-off'] });
if (reply) script.truth.replies++;
await provider.shutdown();
console.log(JSON.stringify({ truth: script.truth }));
