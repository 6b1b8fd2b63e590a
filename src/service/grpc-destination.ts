import { Client, compressionAlgorithms, credentials, Metadata } from '@grpc/grpc-js';
import type { Config } from '../config/schema.js';
import type { TlsMaterial } from '../config/tls.js';
import { convertRequest } from '../otlp/convert.js';
import { type Destination, receiptIn } from './destination.js';
import { DETAILS_KEY, EXPORT_METHOD, refusalOf } from './rpc-status.js';

const asItIs = (bytes: Buffer): Buffer => bytes;

export function grpcDestination(url: URL, settings: Config['export'], { ca, key, cert }: TlsMaterial): Destination {
  const secure = url.protocol === 'https:';
  const [authority, ownKey, ownCert] = [ca, key, cert].map((pem) => (pem ? Buffer.from(pem) : null));
  const client = new Client(
    `dns:///${url.hostname}:${url.port || (secure ? 443 : 80)}`,
    secure ? credentials.createSsl(authority, ownKey, ownCert) : credentials.createInsecure(),
    {
      'grpc.default_compression_algorithm':
        compressionAlgorithms[settings.compression === 'gzip' ? 'gzip' : 'identity'],
      // The default wait grows to two minutes, for which a destination that is back would get nothing.
      'grpc.initial_reconnect_backoff_ms': 200,
      'grpc.max_reconnect_backoff_ms': 2000,
      'grpc.service_config_disable_resolution': 1,
      'grpc.enable_http_proxy': 0,
      'grpc.enable_channelz': 0,
      'grpc.enable_retries': 0,
    },
  );
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(settings.headers))
    metadata.set(name, name.endsWith('-bin') ? Buffer.from(value) : value);
  return {
    name: `${url.origin} (gRPC)`,
    send: (request, encoding) =>
      new Promise((resolve, reject) => {
        const deadline = Date.now() + 1000 * settings.timeout_seconds;
        const bytes = convertRequest(request, encoding, 'protobuf');
        client.makeUnaryRequest(EXPORT_METHOD, asItIs, asItIs, bytes, metadata, { deadline }, (error, answer) => {
          if (error)
            reject(refusalOf(error.code, error.details, error.metadata.get(DETAILS_KEY)[0] as Buffer | undefined));
          else resolve(receiptIn(answer!, 'protobuf'));
        });
      }),
    close: () => client.close(),
  };
}
