// SDK → agent-fsm serve → a stand-in for a tracing backend, all on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export async function urlOf(service) {
  for await (const line of createInterface(service.stderr)) {
    if (!line.startsWith('{')) console.error(line);
    else if (JSON.parse(line).msg === 'listening') return JSON.parse(line).url;
  }
  throw new Error('agent-fsm serve did not start');
}

/** The SDK, as the agent sets it up. */
export const tracing = (url, attributes) =>
  new BasicTracerProvider({
    resource: resourceFromAttributes({ 'service.name': 'refund-agent', ...attributes }),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${url}/v1/traces` }))],
  });

/** Keeps the spans of a request by their trace, in the form in which Tempo's API gives them back. */
function keep(traces, { resourceSpans }) {
  for (const { resource, scopeSpans } of resourceSpans)
    for (const { scope, spans } of scopeSpans)
      for (const span of spans) {
        if (!traces.has(span.traceId)) traces.set(span.traceId, []);
        traces.get(span.traceId).push({ resource, scopeSpans: [{ scope, spans: [span] }] });
      }
}

/** `received` collects the OTLP JSON requests that reach the backend, which also answers for a trace by its id. */
export async function startPipeline(flags = []) {
  const [received, traces] = [[], new Map()];
  const backend = createServer(async (request, response) => {
    const asked = /traces\/(\w+)/.exec(request.url)?.[1];
    if (request.method === 'POST') {
      const body = await text(request);
      received.push(body);
      keep(traces, JSON.parse(body));
    }
    const answer = asked ? { trace: { resourceSpans: traces.get(asked) } } : {};
    response.setHeader('content-type', 'application/json').end(JSON.stringify(answer));
  });
  await once(backend.listen(0, '127.0.0.1'), 'listening');
  const exportTo = `http://127.0.0.1:${backend.address().port}`;
  const env = {
    ...process.env,
    AGENT_FSM_TRACES_API: 'tempo',
    AGENT_FSM_TRACES_URL: exportTo,
    AGENT_FSM_ALARM_TRACE_URL: `${exportTo}/api/v2/traces/{trace_id}`,
  };
  const service = spawn(process.execPath, [CLI, 'serve', '--listen', '127.0.0.1:0', '--export', exportTo, ...flags], {
    env,
  });
  process.on('exit', () => service.kill());
  const url = await urlOf(service);
  const provider = tracing(url);
  service.stderr.resume();
  return {
    url,
    received,
    tracer: provider.getTracer('demo'),
    flush: () => provider.forceFlush(),
    async stop() {
      await provider.shutdown();
      service.kill();
      await once(service, 'exit');
      backend.close();
    },
  };
}
