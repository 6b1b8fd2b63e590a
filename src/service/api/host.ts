import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import type { Config } from '../../config/schema.js';
import type { Context } from '../context.js';
import { accessOf, hasTokens } from './access.js';
import { json, type Middleware } from './server.js';

const PROBE = /^\/(?:healthz|readyz)(?:$|\?)/;
const REFUSAL = 'the Host header names neither an IP address nor localhost; add the name to allowed_hosts';

/** The name in `HOST[:PORT]`, in normal form. */
const nameIn = (authority: string): string =>
  URL.canParse(`http://${authority}`) ? new URL(`http://${authority}`).hostname.replace(/^\[|[\].]$/g, '') : '';

/**
 * Refuses a name that is not ours, on loopback. In DNS rebinding, a web page points its own name at loopback, and sends
 * that. A route is safe from such a page only if it demands a token, and that token is set.
 */
export function hostGuard({ config, log }: Context, onLoopback: () => boolean): Middleware {
  const names = new Set(['localhost', 'host.docker.internal', config.listen, ...config.allowed_hosts].map(nameIn));
  names.delete('');
  // Parsing a name costs more than all the rest, and a sender keeps to one.
  let lastOwn: string | undefined;
  return (request, { token }) => {
    if (!onLoopback() || (token === 'api_token' ? hasTokens(config) : token && config[token])) return undefined;
    const host = request.headersDistinct.host?.[0];
    // A browser always sends one.
    if (host === lastOwn || host === undefined) return undefined;
    const name = nameIn(host);
    if (isIP(name) || names.has(name)) {
      lastOwn = host;
      return undefined;
    }
    if (PROBE.test(request.url!) || accessOf(config, request.headers.authorization)) return undefined;
    log.recurring({ host: name.slice(0, 100) }, `answered a request with 403: ${REFUSAL}`);
    return json(403, { error: REFUSAL });
  };
}

/** Whether a page other than the console sent this. Behind a proxy, the console's origin is the name that the proxy has. */
export function isForeign(
  { headers: { origin }, headersDistinct }: IncomingMessage,
  { allowed_hosts }: Config,
): boolean {
  if (origin === undefined) return false;
  const authority = origin.replace(/^https?:\/\//, '');
  return authority !== headersDistinct.host?.[0] && !allowed_hosts.some((each) => nameIn(each) === nameIn(authority));
}
