import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type RequestListener,
  type Server,
} from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { unescape as decodePath } from 'node:querystring';
import { causeOf, InputError } from '../config/input-error.js';
import type { TlsMaterial } from '../config/tls.js';
import type { Log } from './log.js';

export interface Reply {
  status: number;
  type: string;
  body: Buffer | string;
  headers?: OutgoingHttpHeaders;
}

/** `name` is the rest of the path, for a route that ends in `/*`. */
export type Route = (request: IncomingMessage, name: string) => Reply | Promise<Reply>;

/** By path, then by method. */
export type Routes = Record<string, Record<string, Route>>;

export const plain = (status: number, body: string): Reply => ({
  status,
  type: 'text/plain; charset=utf-8',
  body: `${body}\n`,
});

export const isLoopback = (address: string): boolean => /^(?:(?:::ffff:)?127\.|::1$)/.test(address);

function dispatch(routes: Routes, request: IncomingMessage): Reply | Promise<Reply> {
  const path = request.url!.split('?', 1)[0]!;
  const [, folder, name = ''] = /^(\/[^/]*\/[^/]*\/)(.+)$/.exec(path) ?? [];
  const methods = Object.hasOwn(routes, path) ? routes[path] : routes[`${folder}*`];
  if (!methods) return plain(404, `not found; this service answers ${Object.keys(routes).join(', ')}`);
  const route = methods[request.method === 'HEAD' ? 'GET' : request.method!];
  const allow = Object.keys(methods).join(', ');
  return route ? route(request, decodePath(name)) : { ...plain(405, `use ${allow}`), headers: { allow } };
}

export class HttpServer {
  stopping = false;
  loopback = false;
  private readonly server: Server;

  constructor(
    routes: Routes,
    log: Log,
    private readonly tls: TlsMaterial = {},
  ) {
    // Idle connections outlast a Collector's (90 s), so that it never writes to one that we have just closed.
    const limits = { requestTimeout: 60_000, connectionsCheckingInterval: 5000, keepAliveTimeout: 100_000 };
    const listener: RequestListener = async (request, response) => {
      let reply: Reply;
      try {
        reply = await dispatch(routes, request);
      } catch (error) {
        log.error({ err: error }, 'a request failed unexpectedly');
        reply = plain(500, 'internal error; see the log');
      }
      const { status, type, body, headers } = reply;
      // A sender that is cut off in mid-upload sees a broken pipe and not our answer, so the rest is read and dropped.
      request.resume();
      if (this.stopping) response.setHeader('connection', 'close');
      response
        .writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(body), ...headers })
        .end(body);
    };
    // Probes and scrapers bring no certificate, so it is for a route to insist on one.
    const secure = { ...limits, ...tls, requestCert: Boolean(tls.ca), rejectUnauthorized: false };
    this.server = tls.cert ? createSecureServer(secure, listener) : createServer(limits, listener);
  }

  /** Returns the URL. An address without a host is on loopback. */
  async listen(address: string): Promise<string> {
    const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address)!;
    try {
      await once(this.server.listen(Number(port), host || '127.0.0.1'), 'listening');
    } catch (error) {
      throw new InputError(`cannot listen on ${address}: ${causeOf(error)}; choose another address with --listen`);
    }
    const bound = this.server.address() as AddressInfo;
    this.loopback = isLoopback(bound.address);
    return `http${this.tls.cert ? 's' : ''}://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
  }

  /** Takes no new connections, and waits for the requests in progress. */
  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    const timer = setTimeout(() => this.server.closeAllConnections(), graceMs);
    await once(this.server.close(), 'close');
    clearTimeout(timer);
  }
}
