import { promisify } from 'node:util';
import { Metadata, Server, ServerCredentials, type ServerUnaryCall, type sendUnaryData } from '@grpc/grpc-js';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { TlsMaterial } from '../config/tls.js';
import { encodeMessage } from '../otlp/convert.js';
import { Response } from '../otlp/schema.js';
import type { BodyReader } from './body.js';
import type { Reception } from './reception.js';
import { Refusal } from './refusal.js';
import { codeOf, DETAILS_KEY, EXPORT_METHOD, statusBytes } from './rpc-status.js';

export interface GrpcPort {
  address: string;
  /** Takes no new calls, and waits for those in progress. */
  stop(graceMs: number): Promise<void>;
}

/** A body is read whole before we see it, so this bounds what one connection can make us hold. */
const CALLS_A_CONNECTION = 32;
/** Senders connect again this often, and so find the workers that have joined behind a load balancer. */
const CONNECTION_MS = 300_000;

const asItIs = (bytes: Buffer): Buffer => bytes;

function credentialsOf({ ca, cert, key }: TlsMaterial): ServerCredentials {
  if (!cert) return ServerCredentials.createInsecure();
  const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key!) };
  return ServerCredentials.createSsl(ca ? Buffer.from(ca) : null, [pair], Boolean(ca));
}

/** OTLP/gRPC. Requests stay bytes, as they do over HTTP. */
export async function listenGrpc(
  config: Config,
  tls: TlsMaterial,
  receive: Reception,
  bodies: BodyReader,
): Promise<GrpcPort> {
  const server = new Server({
    'grpc.max_receive_message_length': config.limits.request_bytes,
    'grpc.max_concurrent_streams': CALLS_A_CONNECTION,
    'grpc.max_connection_age_ms': CONNECTION_MS,
    'grpc.enable_channelz': 0,
  });
  const handle = async (
    { request, metadata }: ServerUnaryCall<Buffer, Buffer>,
    answer: sendUnaryData<Buffer>,
  ): Promise<void> => {
    const result = await receive(metadata.get('authorization')[0]?.toString(), async (lease) => {
      bodies.grow(lease, request.length);
      return [request, 'protobuf'];
    });
    if (!(result instanceof Refusal)) return answer(null, encodeMessage(Response, result, 'protobuf'));
    const trailers = new Metadata();
    trailers.set(DETAILS_KEY, statusBytes(result, 'protobuf'));
    answer({ code: codeOf(result), details: Buffer.from(result.message).toString(), metadata: trailers });
  };
  server.register(EXPORT_METHOD, handle, asItIs, asItIs, 'unary');

  const wanted = config.listen_grpc!.replace(/^:/, '127.0.0.1:');
  const port = await promisify(server.bindAsync.bind(server))(wanted, credentialsOf(tls)).catch((error: unknown) => {
    throw new InputError(`cannot listen on ${wanted}: ${causeOf(error)}; choose another address with --listen-grpc`);
  });
  return {
    address: wanted.replace(/\d+$/, String(port)),
    async stop(graceMs) {
      const timer = setTimeout(() => server.forceShutdown(), graceMs);
      await new Promise((resolve) => server.tryShutdown(resolve));
      clearTimeout(timer);
    },
  };
}
