import { DecodeError } from '../otlp/limits.js';
import { JobThread } from '../service/job-thread.js';
import { openRequest } from './requests.js';

/** Converting this much takes about as long as starting a thread. */
const THREAD_BYTES = 4 * 1024 * 1024;

const script = new URL('./convert-thread.js', import.meta.url);
const thread = new JobThread<Buffer, Uint8Array | string>(script, { idleMs: 0 });

/** A JSON request as protobuf. Converting cannot pause, so large requests take turns on another thread. */
export async function asProtobuf(json: Buffer): Promise<Buffer> {
  if (json.length < THREAD_BYTES) return openRequest(json, 'json').bytes;
  const answer = await thread.run(json);
  if (typeof answer === 'string') throw new DecodeError(answer);
  return Buffer.from(answer);
}
