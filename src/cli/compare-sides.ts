import { commonest } from '../automaton/counts.js';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import type { Behaviour } from '../insights/compare/behaviour.js';
import { eachSide, type Sides } from '../insights/compare/equal-terms.js';
import { groupBy } from '../ml/collections.js';
import { quantile } from '../ml/statistics.js';
import type { Models } from '../model/models.js';
import { type ComparedRun, readRuns } from './compare-input.js';
import { counted, warn } from './terminal.js';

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
): Promise<[Side, Side]> {
  const read = (some: string[]): Promise<ComparedRun[]> => readRuns(some, labels, config, models);
  if (baseline !== undefined && candidate !== undefined) {
    if (baseline === candidate) throw new InputError(`--baseline and --candidate are both ${baseline}`);
    const runs = await read(paths);
    return [ofRelease(runs, baseline, config), ofRelease(runs, candidate, config)];
  }
  if (paths.length !== 2 || (baseline ?? candidate) !== undefined) throw new InputError(USAGE);
  if (paths.every((path) => path === '-')) throw new InputError('only one side can come from standard input');
  const sides = [await read([paths[0]!]), await read([paths[1]!])];
  // Their releases name them better than their paths, where each has one of its own.
  const [before, after] = sides.map((runs) => topNames(runs.flatMap(({ releases }) => releases))) as [
    string[],
    string[],
  ];
  const names = before.length === 1 && after.length === 1 && before[0] !== after[0] ? [...before, ...after] : paths;
  return sides.map((runs, i) => ({ name: names[i]!, runs })) as [Side, Side];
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
export function byService(baseline: Side, candidate: Side): [service: string, Side, Side][] {
  const services = ({ runs }: Side): Map<string, ComparedRun[]> => groupBy(runs, ({ service }) => service);
  const [before, after] = [services(baseline), services(candidate)];
  if (before.size === 1 && after.size === 1) return [[candidate.runs[0]!.service, baseline, candidate]];
  const names = [...new Set([...before.keys(), ...after.keys()])].sort();
  const [both, lone] = [true, false].map((wanted) =>
    names.filter((name) => (before.has(name) && after.has(name)) === wanted),
  ) as [string[], string[]];
  if (both.length === 0) throw new InputError(`no service has runs of both ${baseline.name} and ${candidate.name}`);
  if (lone.length > 0) warn(`left out the services that only one side has: ${lone.slice(0, 10).join(', ')}`);
  return both.map((name) => [name, { ...baseline, runs: before.get(name)! }, { ...candidate, runs: after.get(name)! }]);
}
