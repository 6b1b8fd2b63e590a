// Which ids an agent looks up before it writes with them. `rules suggest` turns that into a rule's `same`.
import type { Config } from '../config/schema.js';
import { frequencies, groupBy } from '../ml/collections.js';
import type { Action } from '../steps/record.js';
import { isWrite } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { Lookup } from './norms.js';

/** For each write of a run: the lookups that came before every such call, each as JSON of `[argument, requires, as]`. */
export type LookupsOfRun = [write: string, lookups: string[]][];

/** Tools' names come from spans, so those that are remembered for one id are capped. */
const MOST_READS = 20;

const referencesOf = ({ references = [] }: Action): [name: string, hash: number][] =>
  references.flatMap((name, i) =>
    i % 2 === 0 ? [[name as string, references[i + 1] as number] as [string, number]] : [],
  );

export function lookupsIn(steps: readonly Step[], config: Config): LookupsOfRun {
  const reads = new Map<number, [requires: string, as: string][]>();
  const writes = new Map<string, string[]>();
  for (const { action, failed } of steps) {
    const { symbol } = action;
    if (!action.content) continue;
    if (isWrite(action, config)) {
      const own = referencesOf(action).flatMap(([argument, hash]) =>
        (reads.get(hash) ?? []).map((read) => JSON.stringify([argument, ...read])),
      );
      writes.set(symbol, writes.get(symbol)?.filter((each) => own.includes(each)) ?? own);
    } else if (!failed) {
      for (const [name, hash] of referencesOf(action)) {
        const known = reads.get(hash) ?? [];
        if (known.length < MOST_READS && !known.some(([requires, as]) => requires === symbol && as === name))
          reads.set(hash, [...known, [symbol, name]]);
      }
    }
  }
  return [...writes];
}

/** Every lookup that some run kept to, with its counts. */
export const learnLookups = (runs: readonly LookupsOfRun[]): Lookup[] =>
  [...groupBy(runs.flat(), ([write]) => write)].flatMap(([step, own]) =>
    [...frequencies(own.flatMap(([, lookups]) => lookups))].map(([lookup, kept]) => {
      const [argument, requires, as] = JSON.parse(lookup) as [string, string, string];
      return { step, requires, argument, as, kept, runs: own.length };
    }),
  );
