// When asynchronous work runs: in turn, in slices, or again and again.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Work } from '../otlp/work.js';

const LONGEST_TURN_MS = 50;

/** Does some work in turns of the event loop, so that probes and other senders are answered meanwhile. */
export async function paced<Result>(work: Work<Result>, turnMs = LONGEST_TURN_MS): Promise<Result> {
  for (let since = performance.now(); ; ) {
    const { done, value } = work.next();
    if (done) return value;
    if (performance.now() - since < turnMs) continue;
    // A probe needs one turn to connect, and another to be read.
    await nextTurn();
    await nextTurn();
    since = performance.now();
  }
}

/** The same in short turns, for work that spans should hardly notice. */
export const pacedFinely = <Result>(work: Work<Result>): Promise<Result> => paced(work, 3);

/** Does some work after each pause, until the signal aborts. It resolves once the work in progress has ended. */
export async function repeat(pauseMs: number, signal: AbortSignal, work: () => Promise<unknown>): Promise<void> {
  while (await sleep(pauseMs, true, { signal, ref: false }).catch(() => false)) await work();
}

/** Makes a queue in which each piece of work begins once the one before has ended, however that went. */
export function oneAtATime(): <Result>(work: () => Promise<Result>) => Promise<Result> {
  let last = Promise.resolve();
  // Keeping the result would hold a large body in memory until the next one came.
  const forget = (): void => {};
  return (work) => {
    const result = last.then(work);
    last = result.then(forget, forget);
    return result;
  };
}

/** Makes a function that resolves with a run of `work` that began after the call. Those who wait together share one. */
export function sharedTurns<Result>(work: () => Promise<Result>): () => Promise<Result> {
  const inTurn = oneAtATime();
  let next: Promise<Result> | undefined;
  return () => {
    next ??= inTurn(() => {
      next = undefined;
      return work();
    });
    return next;
  };
}

/** Stops waiting for some work, which goes on. */
export function unlessAborted<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(new Error('the service is stopping'));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
