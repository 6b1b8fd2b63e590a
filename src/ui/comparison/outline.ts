import type { Behaviour } from '../../insights/compare/behaviour.js';
import type { Change, Direction } from '../../insights/compare/change.js';
import type { Comparison, Verdict } from '../../insights/compare/comparison.js';
import type { Sides } from '../../insights/compare/sides.js';
import type { TaskNote, Tasks } from '../../insights/compare/tasks.js';
import type { Check } from '../../insights/coverage/checks.js';
import { describeUnjudged } from '../../insights/coverage/unjudged.js';
import { percent, runsOf, whole } from '../format.js';

/** One service's two releases, compared. */
export interface Compared {
  service: string;
  names: Sides<string>;
  behaviours: Sides<Behaviour[]>;
  llms: Sides<string[]>;
  comparison: Comparison;
  /** What the findings and rules could judge of the candidate's runs. */
  checks: Check[];
}

interface Item {
  direction?: Direction;
  text: string;
  details: string[];
}

/** What the terminal, Markdown and the page all say, as plain text. */
export interface Outline {
  title: string;
  summary: string;
  lists: { title: string; items: Item[] }[];
  notes: string[];
}

/** These keep a comment within the 65,536 characters that GitHub takes, for a service or two. */
const MOST_ITEMS = 15;
const MOST_RELATED = 4;

const SIDES = ['baseline', 'candidate'] as const;

const VERDICTS: Record<Verdict, (names: Sides<string>) => string> = {
  worse: ({ baseline, candidate }) => `${candidate} is worse than ${baseline}`,
  better: ({ baseline, candidate }) => `${candidate} is better than ${baseline}`,
  changed: ({ baseline, candidate }) =>
    `${candidate} behaves differently from ${baseline}, and is not seen to be worse`,
  same: ({ baseline, candidate }) => `no difference is seen between ${baseline} and ${candidate}`,
  too_few_runs: ({ baseline, candidate }) => `too few runs could be judged to compare ${candidate} with ${baseline}`,
};

const rest = (count: number, most: number): string[] =>
  count > most ? [`And ${whole(count - most)} more, which --json lists.`] : [];

const examplesOf = (ids: string[]): string[] => (ids.length > 0 ? [`Examples: ${ids.join(', ')}`] : []);

const changeItem = ({ direction, what, examples, related }: Change): Item => ({
  direction,
  text: what,
  details: [
    ...related.slice(0, MOST_RELATED).map((each) => `With it: ${each.what}`),
    ...rest(related.length, MOST_RELATED),
    ...examplesOf(examples),
  ],
});

const taskItem = ({ task, what, examples, regressed }: TaskNote): Item => ({
  text: `${task}${regressed ? ' has regressed' : ''}: ${what}`,
  details: examplesOf(examples),
});

function list(title: string, items: Item[]): Outline['lists'] {
  const more = rest(items.length, MOST_ITEMS).map((text) => ({ text, details: [] }));
  return items.length > 0 ? [{ title, items: [...items.slice(0, MOST_ITEMS), ...more] }] : [];
}

function taskLists({ paired, missing, changed, disagreeing: { baseline, candidate } }: Tasks): Outline['lists'] {
  return [
    ...list(`Tasks whose behaviour changed: ${whole(changed.length)} of ${whole(paired)}`, changed.map(taskItem)),
    ...list(
      `Tasks of which the candidate has no finished run: ${whole(missing.length)}`,
      missing.map((text) => ({ text, details: [] })),
    ),
    ...list(
      `Tasks whose writes disagree between trials: ${whole(candidate.length)} (in the baseline, ${whole(baseline.length)})`,
      candidate.map(taskItem),
    ),
  ];
}

/** What it would take to reach a verdict. */
function needsOf({ names, comparison: { runs, needed = 0, changes, tasks } }: Compared): string[] {
  const short = SIDES.filter((side) => runs[side] < needed);
  const more = short.map((side) => `${whole(needed - runs[side])} more of ${names[side]}`).join(' and ');
  const shared = tasks ? ' on tasks that both have' : '';
  return [
    ...(short.length > 0 ? [`It needs ${needed} finished runs of each release${shared}, which is ${more}.`] : []),
    ...(changes[0]?.direction === 'unknown' ? ['It needs runs that show what is marked unknown, on both sides.'] : []),
  ];
}

function notesOn(compared: Compared): string[] {
  const { changes, detectable, needed, running, tasks } = compared.comparison;
  const missed = `It could have missed a new fault in under ${percent(detectable ?? 1)} of runs, or a larger rise in a common one.`;
  return [
    changes.length > 0 && "Brackets hold the 95% interval of the candidate's figure.",
    tasks?.changed.length && 'A single task can change by chance, so the verdict rests on all tasks together.',
    ...SIDES.map(
      (side) =>
        running[side] && `It left out ${runsOf(running[side])} of ${compared.names[side]} that may still be going.`,
    ),
    ...(needed ? needsOf(compared) : [missed]),
  ].filter((note) => typeof note === 'string');
}

export function outlineOf(compared: Compared): Outline {
  const { service, names, llms, comparison, checks } = compared;
  const { verdict, runs, changes, tasks } = comparison;
  const unjudged = describeUnjudged(checks, () => undefined).map(({ what, fix }) => ({
    text: what.join(' '),
    details: [fix],
  }));
  const [before, after] = [llms.baseline.join(', '), llms.candidate.join(', ')];
  const paired = tasks ? ', task by task' : '';
  const llm = before && after && before !== after ? ` The LLM went from ${before} to ${after}.` : '';
  return {
    title: `${service}: ${VERDICTS[verdict](names)}`,
    summary: `It compared ${runsOf(runs.candidate)} with the baseline's ${whole(runs.baseline)}${paired}.${llm}`,
    lists: [
      ...list('Changes', changes.map(changeItem)),
      ...(tasks ? taskLists(tasks) : []),
      ...list('Not judged in the candidate', unjudged),
    ],
    notes: notesOn(compared),
  };
}
