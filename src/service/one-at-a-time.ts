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
