// Reads the runs of two releases from files.

import { outcomeFor } from '../archive/packed-run.js';
import { commonest } from '../automaton/counts.js';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import { type Behaviour, behaviourOf } from '../insights/compare/behaviour.js';
import { eachSide, type Sides } from '../insights/compare/sides.js';
import { replayRun } from '../insights/runs/replay.js';
import { groupBy } from '../ml/collections.js';
import { quantile } from '../ml/statistics.js';
import type { Models } from '../model/models.js';
import { makesSteps, type SpanRecord } from '../steps/record.js';
import { collectRuns } from '../training/collect.js';
import { Input } from './input.js';
import { counted, warn } from './terminal.js';

/** A run from a file, as far as a comparison needs it. */
interface ComparedRun {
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

export interface Side {
  name: string;
  runs: ComparedRun[];
}

const USAGE = 'give two files, as in "compare old.jsonl new.jsonl", or both --baseline VERSION and --candidate VERSION';

export const topNames = (names: string[]): string[] => commonest([names], 10);

function ofRelease(runs: ComparedRun[], name: string, { releases: { attribute } }: Config): Side {
  const own = runs.filter(({ releases }) => releases.includes(name));
  if (own.length === 0) {
    const seen = topNames(runs.flatMap(({ releases }) => releases));
    throw new InputError(
      seen.length > 0
        ? `no run has ${attribute} "${name}"; the commonest are ${seen.join(', ')}`
        : `no run has the attribute ${attribute}; add it to OTEL_RESOURCE_ATTRIBUTES, name another with the setting releases.attribute, or compare two files`,
    );
  }
  const whole = own.filter(({ releases }) => releases.length === 1);
  if (whole.length < own.length)
    warn(`left out ${counted(own.length - whole.length, 'run')} of ${name} that another release also served`);
  return { name, runs: whole };
}

/** Reads the two sides: from two paths, or as two releases in any number of them. */
export async function readSides(
  paths: string[],
  { baseline, candidate }: Partial<Sides<string>>,
  labels: Labels | undefined,
  config: Config,
  models: Models | undefined,
): Promise<Sides<Side>> {
  if (baseline !== undefined && candidate !== undefined) {
    if (baseline === candidate) throw new InputError(`--baseline and --candidate are both ${baseline}`);
    const runs = await readRuns(paths, labels, config, models);
    return eachSide({ baseline, candidate }, (name) => ofRelease(runs, name, config));
  }
  if (paths.length !== 2 || (baseline ?? candidate) !== undefined) throw new InputError(USAGE);
  if (paths.every((path) => path === '-')) throw new InputError('only one side can come from standard input');
  const read = async (name: string): Promise<Side> => ({ name, runs: await readRuns([name], labels, config, models) });
  const sides = { baseline: await read(paths[0]!), candidate: await read(paths[1]!) };
  // Their releases name them better than their paths, where each has one of its own.
  const versionsOf = ({ runs }: Side): string[] => topNames(runs.flatMap(({ releases }) => releases));
  const [before, after] = [versionsOf(sides.baseline), versionsOf(sides.candidate)];
  const distinct = before.length === 1 && after.length === 1 && before[0] !== after[0];
  return distinct ? eachSide(sides, (side) => ({ ...side, name: versionsOf(side)[0]! })) : sides;
}

/**
 * Tells the open runs that died from those that the input only cuts off. A suite is over in minutes, so no fixed silence
 * will do: a run has died if others still finished after it had been silent for twice as long as nearly any run waits.
 */
export function behavioursOf(sides: Sides<Side>): Sides<Behaviour[]> {
  const waits = Float64Array.from([...sides.baseline.runs, ...sides.candidate.runs], (run) => run.longestWait).sort();
  const maxSilence = 2 * quantile(waits, 0.95);
  return eachSide(sides, ({ runs }) => {
    const finished = runs.filter(({ behaviour }) => !behaviour.open);
    const now = (finished.length > 0 ? finished : runs).reduce((latest, { end }) => Math.max(latest, end), 0);
    return runs.map(({ behaviour, cutShort, end }) =>
      behaviour.open && cutShort && now - end <= maxSilence ? { ...behaviour, running: true } : behaviour,
    );
  });
}

/** The runs of each service that both sides have. One service a side is taken to be the same, whatever its names. */
export function byService(sides: Sides<Side>): [service: string, Sides<Side>][] {
  const { baseline, candidate } = sides;
  const { baseline: before, candidate: after } = eachSide(sides, ({ runs }) => groupBy(runs, ({ service }) => service));
  if (before.size === 1 && after.size === 1) return [[candidate.runs[0]!.service, sides]];
  const names = [...new Set([...before.keys(), ...after.keys()])].sort();
  const both = names.filter((name) => before.has(name) && after.has(name));
  const lone = names.filter((name) => before.has(name) !== after.has(name));
  if (both.length === 0) throw new InputError(`no service has runs of both ${baseline.name} and ${candidate.name}`);
  if (lone.length > 0) warn(`left out the services that only one side has: ${lone.slice(0, 10).join(', ')}`);
  return both.map((name) => [
    name,
    { baseline: { ...baseline, runs: before.get(name)! }, candidate: { ...candidate, runs: after.get(name)! } },
  ]);
}
