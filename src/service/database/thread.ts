// The one connection to the database. Its queries take this thread, and so keep no span waiting.
import { parentPort, workerData } from 'node:worker_threads';
import { causeOf } from '../../config/input-error.js';
import { Database } from '../../database/database.js';
import { isCorrupt } from '../../database/sqlite.js';
import { type Calls, callsOn } from './calls.js';
import type { Answer, Question } from './connection.js';

/** After one of these has failed, the database may lack something. */
const WRITES: string[] = ['begin', 'write', 'load'] satisfies (keyof Calls)[];

let calls: Calls | undefined;
parentPort!.on('message', ({ name, args }: Question) => {
  let answer: Answer;
  try {
    calls ??= callsOn(new Database(workerData));
    answer = { result: (calls[name] as (...given: unknown[]) => unknown)(...args) };
  } catch (error) {
    const damaged = isCorrupt(error);
    // V8 quotes the text that it cannot parse.
    const cause = damaged && /JSON/.test(causeOf(error)) ? 'a row cannot be read' : causeOf(error);
    answer = { cause, damaged, fatal: damaged || !calls || WRITES.includes(name) };
  }
  parentPort!.postMessage(answer);
});
