import type { Run } from '../engine/runs/run.js';
import { hashText } from '../ml/random.js';
import { hasUnseenPast } from '../signals/lacks.js';
import { profileOf } from '../signals/profile.js';
import { isReply } from '../signals/sameness.js';
import { isWrite } from '../steps/effects.js';
import { bounded } from '../steps/fingerprint.js';
import { hashesIn } from '../steps/identifiers.js';
import type { SpanRecord } from '../steps/record.js';

/**
 * All that a comparison of releases needs of one finished run. It is plain JSON of bounded size, and depends on no
 * model. A number that stands for a symbol is its place in `symbols`.
 */
export interface Behaviour {
  version: 1;
  id: string;
  symbols: string[];
  /** The distinct transitions, as from, to, from, to and so on. A run's first comes from `START`. */
  transitions: number[];
  /** The calls that failed at least once. */
  failures: number[];
  /** Each write, then the calls that had worked before its first use. */
  writes: [write: number, ...after: number[]][];
  /** The distinct writes that worked, each with a hash of the ids in its arguments. */
  effects: [write: number, ids: number][];
  findings: [name: string, tool?: string][];
  /** An earlier release read some of it, and kept too little for the later findings. */
  dated?: boolean | undefined;
  steps: number;
  tokens?: number | undefined;
  outputTokens?: number | undefined;
  seconds: number;
  /** In tokens, or 0 if that is unknown. */
  largestInput: number;
  /** These say which release the run belongs to. They are never tested. */
  llms: string[];
  /** Its outcome and its task, where the caller knows them. */
  failed?: boolean | undefined;
  group?: string | undefined;
}

export const START = -1;

const MOST_SYMBOLS = 64;
const MOST_TRANSITIONS = 256;
const MOST_LISTED = 16;

/** A model judges the runs that it learned from more kindly than others, so a comparison works these out itself. */
const LEARNED = new Set(['skipped_step', 'context_growth']);

const isDated = ({ kind, edition }: SpanRecord): boolean => kind === 'model' && !edition;
// biome-ignore format: a list
const LATER = new Set([
  'ended_on_error', 'unfinished', 'promised_action', 'call_as_text', 'leaked_reasoning', 'leaked_secret', 'destructive_command', 'gave_up',
]);

/** Where some runs are dated, all go without the findings that those cannot show. The first release after an upgrade would otherwise be worse. */
export function onEqualTerms(runs: Behaviour[]): Behaviour[] {
  if (!runs.some(({ dated }) => dated)) return runs;
  // Before, `false_success` was always about a tool that failed.
  const isEarly = ([name, tool]: Behaviour['findings'][number]): boolean =>
    !LATER.has(name) && !(name === 'false_success' && (tool ?? 'test') === 'test');
  return runs.map((run) => ({ ...run, findings: run.findings.filter(isEarly) }));
}

const firstOf = <Item>(items: Iterable<Item>): Item[] => [...items].slice(0, MOST_LISTED);

/** The same two fields, from a run's symbols alone. */
export function transitionsOf(path: readonly string[]): Pick<Behaviour, 'symbols' | 'transitions'> {
  const symbols = [...new Set(path)];
  const places = path.map((symbol) => symbols.indexOf(symbol));
  const pairs = places.map((to, i) => [places[i - 1] ?? START, to]);
  return { symbols, transitions: [...new Map(pairs.map((pair) => [pair.join(), pair])).values()].flat() };
}

/** Reads a run's cursors, so it is cheapest while the run is awake. */
export function behaviourOf({ summary, cursors }: Pick<Run, 'summary' | 'cursors'>): Behaviour {
  const places = new Map<string, number>();
  const transitions = new Map<number, [number, number]>();
  const writes = new Map<number, Behaviour['writes'][number]>();
  const effects = new Map<string, Behaviour['effects'][number]>();
  const [failures, llms] = [new Set<number>(), new Set<string>()];
  let largestInput = 0;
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
      if (step.failed) failures.add(to);
      if (!isWrite(step.action, cursor.config)) continue;
      if (hasUnseenPast(step.source, step.modelCalls)) partial.add(symbol);
      const hash = hashText(hashesIn(ids).sort().join());
      if (!step.failed) effects.set(`${to} ${hash}`, [to, hash]);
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
  const findings = summary.findings.filter(({ name }) => !LEARNED.has(name));
  return {
    version: 1,
    id: summary.id,
    symbols: [...places.keys()].map((symbol) => bounded(symbol)),
    transitions: [...transitions.values()].flat(),
    failures: [...failures],
    writes: firstOf(writes.values()),
    effects: firstOf(effects.values()),
    findings: firstOf(findings).map(({ name, tool }) => (tool ? [name, tool] : [name])),
    dated: [...cursors.values()].some(({ records }) => records.some(isDated)) || undefined,
    steps: summary.steps,
    tokens: (summary.inputTokens ?? 0) + (summary.outputTokens ?? 0) || undefined,
    outputTokens: summary.outputTokens,
    seconds: Math.max(0, summary.end - summary.start) / 1e6,
    largestInput,
    llms: firstOf(llms),
  };
}
