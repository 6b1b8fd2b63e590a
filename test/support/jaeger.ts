import { freeAddress, runCollector } from './collector.js';
import { scratch, toolPath } from './processes.js';

/** A real Jaeger, with its traces in memory. */
export async function jaeger() {
  const [query, queryGrpc, grpc, http] = [
    await freeAddress(),
    await freeAddress(),
    await freeAddress(),
    await freeAddress(),
  ];
  const config = {
    receivers: { otlp: { protocols: { grpc: { endpoint: grpc }, http: { endpoint: http } } } },
    exporters: { jaeger_storage_exporter: { trace_storage: 'memory' } },
    extensions: {
      jaeger_storage: { backends: { memory: { memory: { max_traces: 1000 } } } },
      jaeger_query: { storage: { traces: 'memory' }, http: { endpoint: query }, grpc: { endpoint: queryGrpc } },
    },
    service: {
      extensions: ['jaeger_storage', 'jaeger_query'],
      telemetry: { metrics: { level: 'none' } },
      pipelines: { traces: { receivers: ['otlp'], exporters: ['jaeger_storage_exporter'] } },
    },
  };
  await runCollector(
    ['--config', scratch().file('jaeger.yaml', JSON.stringify(config))],
    { OTEL_TRACES_SAMPLER: 'always_off' },
    toolPath('jaeger'),
  );
  const search = async (tags) => {
    const parameters = new URLSearchParams({
      service: 'refund-agent',
      tags: JSON.stringify(tags),
      start: 1,
      end: 4e15,
    });
    return (await (await fetch(`http://${query}/api/traces?${parameters}`)).json()).data ?? [];
  };
  return { grpc, http, search, traces: { api: 'jaeger', url: `http://${query}` } };
}
