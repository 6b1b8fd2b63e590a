// The thread behind `asProtobuf`. It answers with the request, or with what is wrong with it.
import { parentPort } from 'node:worker_threads';
import { DecodeError } from '../otlp/limits.js';
import { openRequest } from './requests.js';

parentPort!.on('message', (json: Uint8Array) => {
  try {
    parentPort!.postMessage(openRequest(Buffer.from(json), 'json').bytes);
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    parentPort!.postMessage(error.message);
  }
});
