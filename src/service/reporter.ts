import type { Context } from './context.js';
import type { Learning } from './learning.js';
import { onThread } from './thread.js';

/** A page takes as long to make as a rebuild or two, so it is kept for this many times that, unless the model changes. */
const KEPT_TIMES = 10;

/** Makes the report on the current models, one at a time. */
export function createReporter({ config }: Context, learning: Learning): () => Promise<string> {
  let latest: { page: Promise<string>; version: string | undefined; until: number } | undefined;
  const make = async (): Promise<string> => {
    await learning.library.saveFinishedTurns();
    return onThread(learning.library.thread, config, { name: 'report' }, learning.rebuilder.closing.signal);
  };
  return () => {
    const [began, version] = [Date.now(), learning.models?.version];
    if (latest && (latest.until === Number.POSITIVE_INFINITY || (latest.version === version && began < latest.until)))
      return latest.page;
    const fresh = { page: make(), version, until: Number.POSITIVE_INFINITY };
    latest = fresh;
    fresh.page.then(
      () => {
        fresh.until = began + KEPT_TIMES * (Date.now() - began);
      },
      () => {
        fresh.until = 0;
      },
    );
    return fresh.page;
  };
}
