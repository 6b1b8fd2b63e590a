import type { Checks } from '../../engine/runs/checks.js';
import type { Run } from '../../engine/runs/run.js';
import { hashText } from '../../ml/random.js';
import { keyOf } from '../../risk/alarm-policy.js';
import type { Occurrence } from '../../signals/attributes.js';
import { isFinal } from '../../signals/findings/unfinished.js';
import { hasUnseenPast } from '../../signals/lacks.js';
import { profileOf } from '../../signals/profile.js';
import { answersUser, isReply } from '../../signals/sameness.js';
import { bounded } from '../../steps/hashing/fingerprint.js';
import { hashesIn } from '../../steps/hashing/identifiers.js';
import type { Action, SpanRecord } from '../../steps/record.js';
import { isWrite, isWritingCommand } from '../../steps/symbols/effects.js';

/**
 * All that a comparison of releases needs of one run. It is plain JSON of bounded size, and needs no
 * model. A number that stands for a symbol is its place in `symbols`.
 */
export interface Behaviour {
  id: string;
  symbols: string[];
  /** The distinct transitions, as from, to, from, to and so on. A run's first comes from `START`. */
  transitions: number[];
  /** The calls that failed at least once. */
  failures: number[];
  /** Each write, then the calls that had worked before its first use. */
  writes: [write: number, ...after: number[]][];
  /** The distinct writes that worked, each with a hash of the ids in its arguments. */
  effects: [write: number, ids: number, forbidden?: boolean][];
  /** A rule is named as `rule NAME`. */
  findings: [name: string, tool?: string][];
  checks: Checks;
  /** It has not answered, and its last trace has no top span: it died, or with `running` it may still be going. */
  open?: boolean | undefined;
  running?: boolean | undefined;
  /** An earlier release read some of it, and kept too little for the later findings. */
  legacy?: boolean | undefined;
  steps: number;
  /** The steps that are not replies. */
  calls: number;
  tokens?: number | undefined;
  outputTokens?: number | undefined;
  dollars?: number | undefined;
  seconds: number;
  /** In tokens, or 0 if that is unknown. */
  largestInput: number;
  /** These say which release the run belongs to. They are never tested. */
  llms: string[];
  /** Its outcome and its task, where the caller knows them. */
  failed?: boolean | undefined;
  group?: string | undefined;
}

export type Transitions = Pick<Behaviour, 'symbols' | 'transitions'>;

const START = -1;

const MOST_SYMBOLS = 64;
const MOST_TRANSITIONS = 256;
const MOST_LISTED = 16;

/** A model judges the runs that it learned from more kindly than others, so a comparison works these out itself. */
export const LEARNED = new Set(['skipped_step', 'context_growth']);

const STOPS = ['unfinished', 'ended_on_error'];

const isLegacy = ({ kind, edition }: SpanRecord): boolean => kind === 'model' && !edition;

/** A release that stops making a write which is forbidden, or whose id is invented, has not stopped working. */
const isForbidden = ({ tool }: Action, findings: readonly Occurrence[]): boolean =>
  findings.some(({ name, tool: own }) => own === tool && (name === 'rule' || name === 'ungrounded_argument'));

/** The findings that are compared, with `unfinished` for any run that an error stopped before it answered. */
function findingsIn({ summary, records }: Run, answered: boolean): Behaviour['findings'] {
  const found = summary.findings.filter(({ name }) => !LEARNED.has(name));
  const crashed = !answered && records.at(-1)?.halt === 'error' && !found.some(({ name }) => STOPS.includes(name));
  const named = found.map((each): Behaviour['findings'][number] =>
    each.tool ? [keyOf(each), each.tool] : [keyOf(each)],
  );
  return crashed ? [...named, ['unfinished']] : named;
}

const firstOf = <Item>(items: Iterable<Item>): Item[] => [...items].slice(0, MOST_LISTED);

/** The same two fields, from a run's symbols alone. */
export function transitionsOf(path: readonly string[]): Transitions {
  const symbols = [...new Set(path)];
  const places = path.map((symbol) => symbols.indexOf(symbol));
  const pairs = places.map((to, i) => [places[i - 1] ?? START, to]);
  return { symbols, transitions: [...new Map(pairs.map((pair) => [pair.join(), pair])).values()].flat() };
}

/** A run's transitions by their symbols. Its first comes from `''`. */
export const namedTransitions = ({ symbols, transitions }: Transitions): [from: string, to: string][] =>
  transitions.flatMap((from, i) => (i % 2 === 0 ? [[symbols[from] ?? '', symbols[transitions[i + 1]!]!]] : []));

/** Reads a run's cursors, so it is cheapest while the run is awake. */
export function behaviourOf(run: Run): Behaviour {
  const { summary, cursors } = run;
  const places = new Map<string, number>();
  const transitions = new Map<number, [number, number]>();
  const writes = new Map<number, Behaviour['writes'][number]>();
  const effects = new Map<string, Behaviour['effects'][number]>();
  const [failures, llms] = [new Set<number>(), new Set<string>()];
  let [largestInput, calls] = [0, 0];
  for (const cursor of cursors.values()) {
    const steps = cursor.seekEnd();
    const partial = new Set<string>();
    let from: number | undefined = START;
    for (const step of steps) {
      const { symbol, ids = '' } = step.action;
      if (!places.has(symbol) && places.size < MOST_SYMBOLS) places.set(symbol, places.size);
      const to = places.get(symbol);
      if (from !== undefined && to !== undefined && transitions.size < MOST_TRANSITIONS)
        transitions.set(from * MOST_SYMBOLS + to, [from, to]);
      from = to;
      if (to === undefined || isReply(step)) continue;
      calls++;
      if (step.failed) failures.add(to);
      const writing = isWrite(step.action, cursor.config);
      if (writing && hasUnseenPast(step.source, step.modelCalls)) partial.add(symbol);
      const works = writing || (symbol === 'edit' && isWritingCommand(step.action));
      if (!works || step.failed) continue;
      const hash = writing ? hashText(hashesIn(ids).sort().join()) : 0;
      effects.set(`${to} ${hash}`, [to, hash, isForbidden(step.action, summary.findings)]);
    }
    const profile = profileOf(steps, cursor.config);
    largestInput = Math.max(largestInput, profile.largestInput);
    for (const [symbol, after] of profile.writes) {
      const write = places.get(symbol);
      if (write === undefined || writes.has(write) || partial.has(symbol)) continue;
      writes.set(write, [write, ...after.flatMap((each) => places.get(each) ?? [])]);
    }
    for (const { llm } of cursor.records) if (llm) llms.add(llm);
  }
  const [last] = [...cursors.values()].flatMap((cursor) => cursor.seekEnd().slice(-1)).sort((a, b) => b.end - a.end);
  const answered = last !== undefined && (answersUser(last) || isFinal(last.action));
  const closed = !last || run.recordsOf(last.source.trace).some(({ top }) => top);
  return {
    id: summary.id,
    symbols: [...places.keys()].map((symbol) => bounded(symbol)),
    transitions: [...transitions.values()].flat(),
    failures: [...failures],
    writes: firstOf(writes.values()),
    effects: firstOf(effects.values()),
    findings: findingsIn(run, answered),
    checks: summary.checks,
    open: !(answered || closed) || undefined,
    legacy: [...cursors.values()].some(({ records }) => records.some(isLegacy)) || undefined,
    steps: summary.steps,
    calls,
    tokens: (summary.inputTokens ?? 0) + (summary.outputTokens ?? 0) || undefined,
    outputTokens: summary.outputTokens,
    dollars: summary.cost,
    seconds: Math.max(0, summary.end - summary.start) / 1e6,
    largestInput,
    llms: firstOf(llms),
  };
}
