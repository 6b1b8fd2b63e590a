// The sender and the sink, which are the same for every contender.
import { once } from 'node:events';
import { Agent, createServer, request } from 'node:http';
import { CONTENT_TYPES } from '../../dist/otlp/batch.js';

const agent = new Agent({ keepAlive: true });

/** Resolves with the answer's status, or 0 if there was none. */
export const post = (url, body, encoding, gzip = false) =>
  new Promise((resolve) => {
    const headers = { 'content-type': CONTENT_TYPES[encoding], ...(gzip && { 'content-encoding': 'gzip' }) };
    request(`${url}/v1/traces`, { method: 'POST', agent, headers }, (answer) =>
      answer.resume().on('end', () => resolve(answer.statusCode)),
    )
      .on('error', () => resolve(0))
      .end(body);
  });

/** Accepts everything. While `onBody` is set, it is given each request. */
export async function startSink() {
  const sink = { onBody: undefined };
  const server = createServer((incoming, answer) => {
    const chunks = [];
    const { onBody } = sink;
    incoming.on('data', (chunk) => onBody && chunks.push(chunk));
    incoming.on('end', () => {
      onBody?.(Buffer.concat(chunks));
      answer.end();
    });
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return Object.assign(sink, { url: `http://127.0.0.1:${server.address().port}` });
}

/** Calls `send` with 0, 1, 2 and so on, one after another, for some seconds. */
export async function repeatFor(seconds, send, first = 0) {
  let n = first;
  for (const end = performance.now() + 1000 * seconds; performance.now() < end; ) await send(n++);
  return n;
}

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];
