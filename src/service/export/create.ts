import { causeOf, InputError } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { readTls } from '../../config/tls.js';
import { convertRequest } from '../../otlp/convert.js';
import { HttpError } from '../http-error.js';
import type { Destination } from './destination.js';

function standardOutput(): Destination {
  // The write's callback reports the error.
  process.stdout.on('error', () => {});
  return {
    name: 'standard output',
    send: (request, encoding, signal) =>
      new Promise((resolve, reject) => {
        process.stdout.write(`${convertRequest(request, encoding, 'json', signal)}\n`, (error) =>
          error ? reject(new HttpError(503, `cannot write to standard output: ${causeOf(error)}`)) : resolve({}),
        );
      }),
    close: () => {},
  };
}

const NOWHERE: Destination = { name: 'nowhere', discards: true, send: async () => ({}), close: () => {} };

const LOCAL = /^(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|):/;

export async function createDestination({ export: settings, listen, listen_grpc }: Config): Promise<Destination> {
  if (!settings.url) return NOWHERE;
  if (settings.url === '-') return standardOutput();
  const url = new URL(settings.url);
  // An application's OTEL_EXPORTER_OTLP_ENDPOINT, meant to reach us, is easily inherited.
  if ([listen, listen_grpc].some((own) => own?.replace(LOCAL, ':') === url.host.replace(LOCAL, ':')))
    throw new InputError(
      `spans would be exported to ${url.origin}, which is this service; check --export and OTEL_EXPORTER_OTLP_ENDPOINT`,
    );
  const tls = readTls(settings.tls, 'export.tls');
  if (settings.protocol === 'grpc') return (await import('./grpc-destination.js')).grpcDestination(url, settings, tls);
  return (await import('./http-destination.js')).httpDestination(url, settings, tls);
}
