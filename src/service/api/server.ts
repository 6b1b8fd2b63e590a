import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo, Server } from 'node:net';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { causeOf, InputError } from '../../config/input-error.js';
import type { TlsMaterial } from '../../config/tls.js';
import { UPLOAD_MS } from '../ingest/body.js';
import type { Log } from '../telemetry/log.js';

export interface Reply {
  status: number;
  type: string;
  body: Buffer | string;
  headers?: http.OutgoingHttpHeaders;
}

export interface Route {
  /** `name` is the rest of the path, for a route that ends in `/*`. Read a body with a `BodyReader`, for its limits. */
  (request: http.IncomingMessage, name: string): Reply | Promise<Reply>;
  token?: 'api_token' | 'ingest_token';
}

/** Says which setting's token keeps a route's data from strangers. Where it is set, the route answers under any Host. */
export const withToken = (token: Route['token'], route: Route): Route => Object.assign(route, { token });

/** Runs before every route, and before a 404 or a 405. A reply takes the place of the route's. */
export type Middleware = (request: http.IncomingMessage, route: Route) => Reply | undefined;

/** By method and path, as in `GET /v1/runs/*`. */
export type Routes = Record<string, Route>;

export const plain = (status: number, body: string, headers?: http.OutgoingHttpHeaders): Reply => ({
  status,
  type: 'text/plain; charset=utf-8',
  body: `${body}\n`,
  headers,
});

export const json = (status: number, content: unknown): Reply => ({
  status,
  type: 'application/json',
  body: `${JSON.stringify(content)}\n`,
  headers: status === 401 ? { 'www-authenticate': 'Bearer' } : {},
});

export const isLoopback = (address: string): boolean => /^(?:(?:::ffff:)?127\.|::1$)/.test(address);

/** Binds a server, and says where. An address without a host is on loopback. */
export async function listenOn(
  server: Server,
  address: string,
  flag: string,
): Promise<{ ip: string; authority: string }> {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address)!;
  try {
    await once(server.listen(Number(port), host || '127.0.0.1'), 'listening');
  } catch (error) {
    throw new InputError(`cannot listen on ${address}: ${causeOf(error)}; choose another address with ${flag}`);
  }
  const { address: ip, family, port: bound } = server.address() as AddressInfo;
  return { ip, authority: `${family === 'IPv6' ? `[${ip}]` : ip}:${bound}` };
}

export class HttpServer {
  stopping = false;
  loopback = false;
  private readonly server: http.Server;

  constructor(
    routes: Routes,
    private readonly guard: Middleware,
    private readonly log: Log,
    private readonly tls: TlsMaterial,
  ) {
    // The adapter's own clean-up would cut off a refused upload after half a second.
    const adapter = getRequestListener(this.createApp(routes).fetch, {
      overrideGlobalObjects: false,
      autoCleanupIncoming: false,
    });
    const listener: http.RequestListener = (incoming, outgoing) => {
      // The hot path skips the adapter, which costs about 25 µs a request.
      if (incoming.method === 'POST' && incoming.url === '/v1/traces')
        return this.answer({ incoming, outgoing }, routes['POST /v1/traces']!);
      // The adapter refuses a Host that is missing or not in normal form. The sender's stays in `headersDistinct`.
      incoming.headers.host = 'localhost';
      return adapter(incoming, outgoing);
    };
    // Idle connections outlast a Collector's (90 s), so that it never writes to one that we have just closed.
    const limits = { requestTimeout: UPLOAD_MS, connectionsCheckingInterval: 5000, keepAliveTimeout: 100_000 };
    // Probes and scrapers bring no certificate, so it is for a route to insist on one.
    const secure = { ...limits, ...tls, requestCert: Boolean(tls.ca), rejectUnauthorized: false };
    this.server = tls.cert ? https.createServer(secure, listener) : http.createServer(limits, listener);
  }

  /** Returns the URL. */
  async listen(address: string): Promise<string> {
    const { ip, authority } = await listenOn(this.server, address, '--listen');
    this.loopback = isLoopback(ip);
    return `http${this.tls.cert ? 's' : ''}://${authority}`;
  }

  /** Takes no new connections, and waits for the requests in progress. */
  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    const timer = setTimeout(() => this.server.closeAllConnections(), graceMs);
    await once(this.server.close(), 'close');
    clearTimeout(timer);
  }

  private createApp(routes: Routes): Hono<{ Bindings: HttpBindings }> {
    const app = new Hono<{ Bindings: HttpBindings }>();
    const declared = Object.keys(routes).map((key) => key.split(' ') as [method: string, path: string]);
    const paths = [...new Set(declared.map(([, path]) => path))];
    // Hono takes the first match, so exact paths go before those that end in `*`.
    for (const path of paths.toSorted((a, b) => Number(a.endsWith('*')) - Number(b.endsWith('*')))) {
      const pattern = path.replace('*', ':name{[^]+}');
      const methods = declared.filter(([, each]) => each === path).map(([method]) => method);
      const allow = methods.join(', ');
      for (const method of methods)
        app.on(method, pattern, (c) => this.answer(c.env, routes[`${method} ${path}`]!, c.req.param('name')));
      app.all(pattern, (c) => this.answer(c.env, () => plain(405, `use ${allow}`, { allow })));
    }
    const notFound = plain(404, `not found; this service answers ${paths.join(', ')}`);
    return app.notFound((c) => this.answer(c.env, () => notFound));
  }

  /** Writes a route's reply straight to Node's response, with no web stream in between. */
  private async answer({ incoming, outgoing }: HttpBindings, route: Route, name = ''): Promise<Response> {
    let reply: Reply;
    try {
      reply = this.guard(incoming, route) ?? (await route(incoming, name));
    } catch (error) {
      this.log.error({ err: error }, 'a request failed unexpectedly');
      reply = plain(500, 'internal error; see the log');
    }
    const { status, type, body, headers } = reply;
    // A sender that is cut off in mid-upload sees a broken pipe and not our answer, so the rest is read and dropped.
    incoming.resume();
    if (this.stopping) outgoing.setHeader('connection', 'close');
    outgoing.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(body), ...headers });
    outgoing.end(body);
    return RESPONSE_ALREADY_SENT;
  }
}
