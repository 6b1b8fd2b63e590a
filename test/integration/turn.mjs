// An application process: traces one turn of a conversation with the real SDK. Usage: turn.mjs URL CONVERSATION
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { healthyCalls, runAgent } from '../../examples/demo/agent.mjs';

const [url, conversation] = process.argv.slice(2);
const provider = new BasicTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${url}/v1/traces` }))],
});
const tracer = provider.getTracer('test');
const startSpan = (...args) => tracer.startSpan(...args).setAttribute('gen_ai.conversation.id', conversation);
await runAgent({ startSpan }, healthyCalls(1));
await provider.shutdown();
