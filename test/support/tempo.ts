// A stand-in for Tempo, which cannot be installed here. Its paths and answers follow Tempo's API docs and source.
import { createServer } from 'node:http';
import { listen } from './processes.js';

const base64 = (id) => Buffer.from(id ?? '', 'hex').toString('base64');
const CODES = ['STATUS_CODE_UNSET', 'STATUS_CODE_OK', 'STATUS_CODE_ERROR'];

/** Set `answer` to reply in another way. With `old`, it has only the first version of the API. */
export async function tempo({ old = false } = {}) {
  const it = { asked: [], answer: undefined, stored: new Map() };
  const server = createServer((request, response) => {
    it.asked.push(request);
    if (it.answer) return it.answer(response);
    const [, v2, id] = /^\/tempo\/api\/(v2\/)?traces\/(\w+)/.exec(request.url) ?? [];
    const found = it.stored.get(id);
    if (v2 ? old : !found) return response.writeHead(404).end();
    response.end(JSON.stringify(v2 ? { trace: { resourceSpans: found }, metrics: {} } : { batches: found }));
  });
  const keep = ({ resourceSpans }) => {
    for (const { resource, scopeSpans } of resourceSpans)
      for (const { scope, spans } of scopeSpans)
        for (const { traceId, spanId, parentSpanId, status, ...rest } of spans) {
          const ids = { traceId: base64(traceId), spanId: base64(spanId), parentSpanId: base64(parentSpanId) };
          const span = { ...rest, ...ids, status: { ...status, code: CODES[status?.code ?? 0] } };
          it.stored.set(traceId, [
            ...(it.stored.get(traceId) ?? []),
            { resource, scopeSpans: [{ scope, spans: [span] }] },
          ]);
        }
  };
  return Object.assign(it, { keep, traces: { api: 'tempo', url: `http://127.0.0.1:${await listen(server)}/tempo` } });
}
