import { existsSync } from 'node:fs';
import { stateOf } from '../../archive/state.js';
import { type Context, tryStore } from '../context.js';
import type { DataDir } from '../data-dir.js';
import { Connection } from './connection.js';
import { databaseIn } from './view.js';

/** Where the state's own log is damaged or gone, the database's copy fills the gaps. */
export async function recoverState(context: Context, { path, stateLog }: DataDir): Promise<void> {
  if (!stateLog.incomplete || !existsSync(databaseIn(path))) return;
  const connection = new Connection(databaseIn(path));
  const copy = stateOf(await connection.ask('records').catch(() => []));
  await connection.close();
  // What only the log has is newer than the copy.
  const missing = stateLog.state.differenceTo(copy).filter(([, , value]) => value !== null);
  stateLog.state.apply(missing);
  tryStore(context, () => stateLog.compact());
  if (missing.length > 0)
    context.log.warn({ records: missing.length }, "the state was mended from the database's copy");
}
