// Runs commands one after another. Each gets what a new process would have: streams, an environment and an exit.
import { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { workerData } from 'node:worker_threads';

const { port, done, program } = workerData;

function answer(message) {
  port.postMessage(message);
  Atomics.store(done, 0, 1);
  Atomics.notify(done, 0);
}

const setStream = (name, value) => Object.defineProperty(process, name, { value, configurable: true });

function capture(name) {
  const chunks = [];
  const write = (chunk, _, next) => {
    chunks.push(Buffer.from(chunk));
    next();
  };
  setStream(name, new Writable({ write }));
  return () => Buffer.concat(chunks).toString();
}

process.on('uncaughtException', (error) => answer({ crash: error?.stack ?? String(error) }));
const { runCommand } = await import(pathToFileURL(program));

port.on('message', async ({ args, input, env }) => {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  setStream('stdin', Readable.from(input?.length ? [Buffer.from(input)] : [], { objectMode: false }));
  const [stdout, stderr] = [capture('stdout'), capture('stderr')];
  const earlier = process.listeners('exit');
  process.exitCode = 0;
  const status = (await runCommand(args)) ?? process.exitCode;
  for (const listener of process.listeners('exit').filter((each) => !earlier.includes(each))) {
    process.off('exit', listener);
    listener(status);
  }
  answer({ result: { status, stdout: stdout(), stderr: stderr() } });
});
