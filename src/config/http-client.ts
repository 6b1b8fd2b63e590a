// Every HTTP call that we make, so that each has a deadline, honours the proxy variables, and says who is calling.
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { connect as connectTls } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { portOf, proxyFor } from './proxy.js';
import type { TlsMaterial } from './tls.js';

/** Written out, because an application that bundles the span processor has no package.json of ours to read. */
export const USER_AGENT = 'agent-fsm/0.1.0';

/** How long an idle connection is kept, and how long a proxy has to open a tunnel. */
const IDLE_MS = 10_000;

export class Timeout extends Error {}

export interface Call {
  method?: string;
  headers?: http.OutgoingHttpHeaders;
  body?: Buffer | string;
  /** For connecting, sending and reading together. */
  timeoutSeconds: number;
  signal?: AbortSignal;
  agent?: http.Agent;
}

/** Hands a proxy plain requests under their whole URL. It opens no tunnel, which proxies commonly allow only to port 443. */
class ForwardingAgent extends http.Agent {
  constructor(
    private readonly proxy: URL,
    private readonly origin: string,
    options: http.AgentOptions,
  ) {
    super(options);
  }

  override createConnection(): net.Socket {
    const [host, port] = [urlToHttpOptions(this.proxy).hostname!, Number(portOf(this.proxy))];
    if (this.proxy.protocol === 'http:') return net.connect({ host, port, noDelay: true });
    return connectTls({ host, port, servername: net.isIP(host) ? undefined : host });
  }

  addRequest(request: http.ClientRequest, options: http.RequestOptions): void {
    const { auth } = urlToHttpOptions(this.proxy);
    request.path = this.origin + request.path;
    if (auth) request.setHeader('proxy-authorization', `Basic ${Buffer.from(auth).toString('base64')}`);
    // @ts-expect-error Node's types leave out the method through which every agent is given its requests.
    super.addRequest(request, options);
  }
}

/** A pool of connections to the origin of a URL, through its proxy if it has one. */
export async function createAgent(url: URL, tls: TlsMaterial = {}): Promise<http.Agent> {
  const [proxy, secure] = [proxyFor(url), url.protocol === 'https:'];
  const options = { keepAlive: true, timeout: IDLE_MS };
  if (!proxy) return new (secure ? https : http).Agent({ ...options, ...tls });
  if (secure) return new (await import('hpagent')).HttpsProxyAgent({ ...options, ...tls, proxy });
  return new ForwardingAgent(proxy, url.origin, options);
}

const agents = new Map<string, Promise<http.Agent>>();

function sharedAgent(url: URL): Promise<http.Agent> {
  if (!agents.has(url.origin)) agents.set(url.origin, createAgent(url));
  return agents.get(url.origin)!;
}

/** Makes a request, and gives what `read` makes of the response. Redirects are not followed. */
export async function call<Result>(
  url: URL,
  { method, headers, body, timeoutSeconds, signal, agent }: Call,
  read: (response: http.IncomingMessage) => Result | Promise<Result>,
): Promise<Result> {
  const options = {
    method,
    headers: { 'user-agent': USER_AGENT, ...headers },
    agent: agent ?? (await sharedAgent(url)),
  };
  signal?.throwIfAborted();
  const request = (url.protocol === 'https:' ? https : http).request(url, options);
  // The error is emitted by hand, since destroying a request that still waits for a tunnel reports nothing.
  const stop = (): void => void request.emit('error', signal?.reason);
  // A plain timer: on Node 20, AbortSignal.timeout inside AbortSignal.any is collected before it fires.
  const timer = setTimeout(
    () => request.emit('error', new Timeout(`no answer in ${timeoutSeconds} s`)),
    1000 * timeoutSeconds,
  );
  signal?.addEventListener('abort', stop);
  try {
    return await new Promise<Result>((resolve, reject) => {
      request.on('response', (response) => Promise.resolve(response).then(read).then(resolve, reject));
      request.on('error', reject).end(body);
    });
  } catch (error) {
    request.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', stop);
  }
}

export const succeeded = ({ statusCode = 0 }: http.IncomingMessage): boolean => statusCode >= 200 && statusCode < 300;
