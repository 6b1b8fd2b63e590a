import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { inject } from 'vitest';

const TIMEOUT_MS = 100_000;

/** The script that starts the command: the built one, or the bundle of it that `bundle.mjs` made. */
export const CLI = inject('command') ?? resolve('dist/cli/main.js');

/** Runs the command to its end, as a process. */
const spawnCli = (args, { input, env } = {}) =>
  spawnSync(process.execPath, [CLI, ...args], {
    input,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
    maxBuffer: 2 ** 28,
  });

function startThread() {
  const { port1: port, port2 } = new MessageChannel();
  const done = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(resolve('test/support/command-thread.mjs'), {
    workerData: { port: port2, done, program: resolve(CLI, '../program.js') },
    transferList: [port2],
    execArgv: [],
    // The thread replaces its streams, so Node must not ask them for data.
    stdout: true,
    stderr: true,
  });
  worker.unref();
  return { worker, port, done };
}

let thread;

/**
 * Runs the command to its end, and gives its `status`, `stdout` and `stderr`. Most of a short command's time goes on
 * loading it, so one thread runs them all. A server, or a command with an environment of its own, gets a process.
 */
export function cli(args, { input, env } = {}) {
  if (env || ['serve', 'mcp'].includes(args[0])) return spawnCli(args, { input, env });
  thread ??= startThread();
  const { worker, port, done } = thread;
  Atomics.store(done, 0, 0);
  port.postMessage({ args: args.map(String), input, env: { ...process.env } });
  Atomics.wait(done, 0, 0, TIMEOUT_MS);
  const { result, crash = 'it did not end' } = receiveMessageOnPort(port)?.message ?? {};
  if (result) return result;
  worker.terminate();
  thread = undefined;
  throw new Error(`agent-fsm ${args.join(' ')}: ${crash}`);
}
