import { createHash } from 'node:crypto';
import { asset } from '../../ui/assets.js';
import { type Route, type Routes, withToken } from './server.js';

/** Graphviz runs as WebAssembly. Beyond that the page may run only its own files, and call only this service. */
const POLICY =
  "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

function file(name: string, type: string): Route {
  let kept: { body: string; etag: string } | undefined;
  return withToken('api_token', (request) => {
    const body = kept?.body ?? asset(name);
    kept ??= { body, etag: `"${createHash('sha256').update(body).digest('base64url')}"` };
    const headers = {
      'content-security-policy': POLICY,
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'same-origin',
      'cache-control': 'no-cache',
      etag: kept.etag,
    };
    const fresh = request.headers['if-none-match'] === kept.etag;
    return { status: fresh ? 304 : 200, type: `${type}; charset=utf-8`, body: fresh ? '' : body, headers };
  });
}

/** The console's own files. They hold no data, so they need no token. */
export const consoleRoutes = (): Routes => ({
  'GET /': file('index.html', 'text/html'),
  'GET /console/styles.css': file('styles.css', 'text/css'),
  'GET /console/console.js': file('console.js', 'text/javascript'),
  'GET /console/drawing.js': file('drawing.js', 'text/javascript'),
});
