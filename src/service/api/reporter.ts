import { DELETED } from '../../archive/deletions.js';
import type { Access } from '../../insights/runs/views.js';
import type { Context } from '../context.js';
import type { Learning } from '../learning/learning.js';
import { onThread } from '../learning/thread.js';
import { oneAtATime } from '../scheduling.js';

/** A page takes as long to make as a rebuild or two, so it is kept for this many times that, until the next rebuild, change of model or deletion. */
const KEPT_TIMES = 10;

/** Makes the report on the current models of the services that a caller sees, one at a time. */
export function createReporter(context: Context, learning: Learning): (access: Access) => Promise<string> {
  const inTurn = oneAtATime();
  const making = new Map<string, Promise<string>>();
  let kept: { page: string; version: string; until: number } | undefined;
  const make = async (services: Access['services']): Promise<string> => {
    const { host, models, rebuilder } = learning;
    const began = Date.now();
    const version = JSON.stringify([
      services,
      models?.version,
      host.registry.recentDecisions(1),
      host.state.all(DELETED).size,
    ]);
    if (kept && kept.version === version && began < kept.until) return kept.page;
    kept = undefined;
    await host.saveFinishedTurns();
    const page = await onThread(host.thread, context, { name: 'report', services }, rebuilder.closing.signal);
    kept = { page, version, until: began + KEPT_TIMES * (Date.now() - began) };
    return page;
  };
  return ({ services }) => {
    const key = JSON.stringify(services ?? null);
    if (!making.has(key))
      making.set(
        key,
        inTurn(() => make(services)).finally(() => making.delete(key)),
      );
    return making.get(key)!;
  };
}
