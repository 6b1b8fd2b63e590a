import { outcomeFor } from '../archive/packed-run.js';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import { type Behaviour, behaviourOf } from '../insights/compare/behaviour.js';
import { replayRun } from '../insights/runs/replay.js';
import type { Models } from '../model/models.js';
import { makesSteps, type SpanRecord } from '../steps/record.js';
import { collectRuns } from '../training/collect.js';
import { Input } from './input.js';

/** A run from a file, as far as a comparison needs it. */
export interface ComparedRun {
  service: string;
  /** More than one, if it was under way during a deployment. */
  releases: string[];
  /** In microseconds: when its last span ended, and the longest that it went between the ends of two within a trace. */
  end: number;
  longestWait: number;
  /** The input ends before the run would have closed by its silence. */
  cutShort: boolean;
  labelled: boolean;
  behaviour: Behaviour;
}

/** Records come by their end. A pause between two traces is the user's. */
const longestWaitIn = (records: readonly SpanRecord[]): number =>
  records.reduce((longest, { trace, start, end }, i) => {
    const last = records[i - 1];
    return Math.max(longest, end - (last?.trace === trace ? last.end : start));
  }, 0);

/** A run that crashed or was turned away before its first step has only its agent's span. */
const isAgents = (record: SpanRecord): boolean => makesSteps(record) || record.kind === 'agent';

export async function readRuns(
  paths: string[],
  labels: Labels | undefined,
  config: Config,
  models?: Models,
): Promise<ComparedRun[]> {
  const input = new Input(paths);
  const runs: ComparedRun[] = [];
  const working = new Set<string>();
  // Runs share one copy of each name.
  const names = new Map<string, string>();
  const shared = (name: string): string => names.get(name) ?? names.set(name, name).get(name)!;
  for await (const packed of collectRuns(input, config, {}, isAgents)) {
    const run = replayRun(packed, models, config);
    const behaviour = behaviourOf(run);
    if (behaviour.steps > 0) working.add(run.name.service);
    const label = labels && outcomeFor(packed, labels);
    const outcome = label ?? packed.outcome;
    runs.push({
      service: shared(run.name.service),
      releases: [...new Set(run.records.flatMap(({ release }) => release ?? []))].map(shared),
      end: run.summary.end,
      longestWait: longestWaitIn(run.records),
      cutShort: Boolean(packed.cutShort),
      labelled: label !== undefined,
      behaviour: {
        ...behaviour,
        symbols: behaviour.symbols.map(shared),
        llms: behaviour.llms.map(shared),
        failed: outcome && outcome === 'failure',
        group: packed.group,
      },
    });
  }
  if (working.size === 0) throw new InputError(`${paths.join(', ') || 'standard input'}: ${input.noSteps}`);
  return runs.filter(({ service }) => working.has(service));
}
