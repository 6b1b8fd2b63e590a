import { frequencies, groupBy } from '../../ml/collections.js';
import { subjectOf } from '../../risk/alarm-policy.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Behaviour } from './behaviour.js';
import { eachSide, lostItsTask, type Runs, type Sides } from './sides.js';

/** What is said of one task. It describes these runs, and is no test. */
export interface TaskNote {
  task: string;
  what: string;
  examples: string[];
  /** It has gained a finding or lost a write. */
  regressed?: boolean | undefined;
}

export interface Tasks {
  /** How many tasks both sides have. */
  paired: number;
  /** The baseline's tasks of which the candidate has no run that is over. */
  missing: string[];
  /** Those that have regressed, and then those in which every trial of one side does what no trial of the other does. */
  changed: TaskNote[];
  /** On each side, those whose trials do not all make the same writes. */
  disagreeing: Sides<TaskNote[]>;
}

const MOST_NAMED = 6;

const listed = (items: string[], between: string): string =>
  [...items.slice(0, MOST_NAMED), ...(items.length > MOST_NAMED ? ['…'] : [])].join(between);

function byTask(runs: readonly Behaviour[]): Map<string, Behaviour[]> {
  const tasks = groupBy(
    runs.filter(({ group }) => group !== undefined),
    ({ group }) => group!,
  );
  return new Map([...tasks].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true })));
}

/** Something that a run does, in words that can follow "now" or "no longer". */
type Describe = (run: Behaviour) => string[];

const findingsIn: Describe = ({ findings }) =>
  findings.map(([key]) => {
    const { rule } = subjectOf(key);
    return rule === undefined ? `shows ${key}` : `breaks the rule ${rule}`;
  });

const writesIn: Describe = ({ effects, symbols }) =>
  [...frequencies(effects.map(([write]) => spoken(symbols[write]!)))].flatMap(([tool, count]) =>
    Array.from({ length: count }, (_, i) => `writes with ${tool}${i > 0 ? ` ${i + 1} times` : ''}`),
  );

/** A write that worked is named as that. */
const usesIn: Describe = ({ symbols, effects }) =>
  symbols.flatMap((symbol, i) => (effects.some(([write]) => write === i) ? [] : `uses ${spoken(symbol)}`));

const trialsByPhrase = (trials: Behaviour[], describe: Describe): Map<string, number> =>
  frequencies(trials.flatMap((run) => [...new Set(describe(run))]));

/** What at least one share of some trials does, and at most another share of the others. */
function mostlyIn(trials: Behaviour[], others: Behaviour[], describe: Describe, least = 1, most = 0): string[] {
  const theirs = trialsByPhrase(others, describe);
  return [...trialsByPhrase(trials, describe)]
    .filter(([phrase, count]) => count >= least * trials.length && (theirs.get(phrase) ?? 0) <= most * others.length)
    .map(([phrase]) => phrase);
}

/** Equal for runs that made the same writes to the same ids, in any order. */
const effectsOf = ({ effects, symbols }: Behaviour): string =>
  JSON.stringify(effects.map(([write, ids]) => `${symbols[write]} ${ids}`).sort());

function writesOf({ effects, symbols }: Behaviour): string {
  const names = new Set(effects.map(([write]) => spoken(symbols[write]!)));
  return listed([...names].sort(), ' + ') || 'no write';
}

function changeIn(task: string, before: Behaviour[], after: Behaviour[]): TaskNote[] {
  const labelled = [...before, ...after].every(({ failed }) => failed !== undefined);
  const others: Describe = (run) => [...(labelled && run.failed ? ['fails'] : []), ...usesIn(run)];
  const gained = mostlyIn(after, before, findingsIn, 0.5);
  const allowed = before.map((run) => ({ ...run, effects: run.effects.filter(([, , forbidden]) => !forbidden) }));
  const lost = mostlyIn(allowed, after, writesIn, 1, 0.5);
  const now = mostlyIn(after, before, (run) => [...writesIn(run), ...others(run)]);
  const gone = mostlyIn(before, after, (run) => [...findingsIn(run), ...others(run)]);
  const phrases = [
    ...gained.map((phrase) => `now ${phrase}`),
    ...lost.map((phrase) => `no longer ${phrase}`),
    ...now.map((phrase) => `now ${phrase}`),
    ...gone.map((phrase) => `no longer ${phrase}`),
  ];
  const [was, is] = [new Set(before.map(effectsOf)), new Set(after.map(effectsOf))];
  if (phrases.length === 0 && was.size === 1 && is.size === 1 && !was.has(effectsOf(after[0]!)))
    phrases.push(`writes to other ids: ${writesOf(after[0]!)}`);
  if (phrases.length === 0) return [];
  const shows = (run: Behaviour): boolean =>
    findingsIn(run).some((phrase) => gained.includes(phrase)) || lost.some((phrase) => !writesIn(run).includes(phrase));
  const example = after.find(shows);
  const examples = [before[0]!.id, (example ?? after[0]!).id];
  return [{ task, what: listed(phrases, '; '), examples, regressed: Boolean(example) }];
}

function deathsIn(sides: Runs): TaskNote[] {
  const { baseline: before, candidate: after } = eachSide(sides, (runs) => runs.filter(lostItsTask));
  if (after.length * sides.baseline.length <= before.length * sides.candidate.length) return [];
  const what = `runs that died before they named their task went from ${before.length} to ${after.length}`;
  return [{ task: '(unknown)', what, examples: after.slice(0, 3).map(({ id }) => id), regressed: true }];
}

function disagreementsIn(tasks: Map<string, Behaviour[]>): TaskNote[] {
  return [...tasks].flatMap(([task, trials]) => {
    const ways = [...groupBy(trials, effectsOf).values()].sort((a, b) => b.length - a.length).slice(0, MOST_NAMED + 1);
    const names = ways.map(([first]) => writesOf(first!));
    const parts = ways.map(
      ({ length }, i) =>
        `${names[i]}${names.indexOf(names[i]!) < i ? ' with other ids' : ''} in ${length} of ${trials.length}`,
    );
    return ways.length > 1 ? { task, what: listed(parts, '; '), examples: ways.map(([first]) => first!.id) } : [];
  });
}

/** Sets the runs of each `group` side by side. */
export function compareTasks(sides: Runs): Tasks {
  const [before, after] = [byTask(sides.baseline), byTask(sides.candidate)];
  const paired = [...after].filter(([task]) => before.has(task));
  const changed = [
    ...deathsIn(sides),
    ...paired.flatMap(([task, trials]) => changeIn(task, before.get(task)!, trials)),
  ];
  return {
    paired: paired.length,
    missing: [...before.keys()].filter((task) => !after.has(task)),
    changed: changed.sort((a, b) => Number(b.regressed) - Number(a.regressed)),
    disagreeing: { baseline: disagreementsIn(before), candidate: disagreementsIn(after) },
  };
}
