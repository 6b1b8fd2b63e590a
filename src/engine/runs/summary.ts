import type { AgentModel } from '../../model/models.js';
import type { AlarmPolicy } from '../../risk/alarm-policy.js';
import type { Entry } from '../../runlog/lines.js';
import { type Path, pathOf } from '../../runlog/path.js';
import type { RunName } from '../../runlog/run-key.js';
import type { Annotations } from '../../signals/attributes.js';
import { errorOf } from '../../signals/failures.js';
import { makesSteps } from '../../steps/record.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { Cursor } from '../score/cursor.js';
import { suspects } from '../score/score.js';
import { Usage } from '../score/usage.js';
import type { Checks } from './checks.js';
import { cursorKey, ownerOf } from './cursor-key.js';
import { type FoundInRun, placed, stepAt } from './found.js';

/** The most steps that a machine looks back. */
const CONTEXT = 4;
const MOST_LLMS = 8;
const MOST_USERS = 1000;

/**
 * A run as it stands, in a few values. Whatever lists, counts or compares runs reads this, and so wakes none. It is also a
 * row of the database.
 */
export interface RunSummary extends Readonly<RunName> {
  readonly key: string;
  /** What labels may call it: any aliases, its own id, and then those of its traces. */
  readonly ids: readonly string[];
  /** Whom it served, as hashes under the storage key. */
  readonly users?: readonly string[] | undefined;
  /** The agents that have a cursor of their own. */
  readonly agents: readonly string[];
  /** The `service.version` of its latest span that has one. */
  readonly release?: string | undefined;
  /** The first few LLMs that it called. */
  readonly llms: readonly string[];
  /** When its first span began and its last ended, in microseconds. */
  readonly start: number;
  readonly end: number;
  /** When its first and last spans arrived, in milliseconds. One that goes on after it was forgotten has a new `since`. */
  readonly since: number;
  readonly at: number;
  readonly spans: number;
  readonly steps: number;
  readonly inputTokens?: number | undefined;
  readonly outputTokens?: number | undefined;
  /** In US dollars, if the cost of every model call is known. */
  readonly cost?: number | undefined;
  /** The first showing of each finding with each tool. */
  readonly findings: readonly FoundInRun[];
  /** What made a score call for the alarm. It is no finding. */
  readonly unusual?: FoundInRun | undefined;
  /** The classes of its failed steps. */
  readonly errors?: readonly string[] | undefined;
  readonly checks: Checks;
  /** The length at which a limit cut its content. */
  readonly cutAt?: number | undefined;
  readonly risk?: number | undefined;
  /** Whether it probably failed, if it were to end here. It is stored only once the run is over. */
  readonly suspect?: boolean | undefined;
  /** Why the alarm was raised. */
  readonly alarm?: string | undefined;
  readonly alarmStep?: number | undefined;
  /** The steps of all its agents, by their start. */
  readonly path: Path;
  /** As stored: it is a trace without its top span, and so may be part of a conversation. While it is open, that is `awaited`. */
  readonly fragment?: true | undefined;
  readonly awaited?: true | undefined;
  /** As stored: its turn is still going on. */
  readonly working?: true | undefined;
  /** An earlier release archived it, and kept only its names and times. */
  readonly bare?: true | undefined;
  /** Not stored: it shows something that no span has carried, which is told if it closes so. */
  readonly unreported?: boolean | undefined;
  /** Not stored: its latest step to be scored, with its agent, that agent's last few symbols, and its attributes. */
  readonly latest?:
    | { agent: string | undefined; trace: string; symbols: string[]; annotations: Readonly<Annotations> }
    | undefined;
}

export const pathOfSteps = (steps: readonly Step[]): Path =>
  pathOf(steps.map(({ action, failed, source }) => ({ symbol: action.symbol, failed, trace: source.trace })));

/** The steps of all of a run's agents, by their start. */
export function stepsIn(cursors: ReadonlyMap<string | undefined, Cursor<AgentModel>>): Step[] {
  const all = [...cursors.values()].flatMap((cursor) => cursor.seekEnd());
  return cursors.size > 1 ? all.sort((a, b) => a.source.start - b.source.start) : all;
}

export function summarise(
  { key, service, environment, unit, id, since, at }: RunName & Pick<RunSummary, 'key' | 'since' | 'at'>,
  entries: ReadonlyMap<string, Entry>,
  cursors: ReadonlyMap<string | undefined, Cursor<AgentModel>>,
  { reason: alarm, occurrences, unusual }: Pick<AlarmPolicy, 'reason' | 'occurrences' | 'unusual'>,
  judged: Pick<RunSummary, 'checks' | 'unreported'>,
): RunSummary {
  const aliases: string[] = [];
  const traces = new Set<string>();
  const llms = new Set<string>();
  const users: string[] = [];
  let [start, end] = [Number.POSITIVE_INFINITY, 0];
  const usage = new Usage();
  let risk: number | undefined;
  let release: string | undefined;
  let latest: Entry | undefined;
  let alarmAt: number | undefined;
  let cutAt: number | undefined;
  for (const entry of entries.values()) {
    const { record, annotations } = entry;
    if (record.alias) aliases.push(record.alias);
    if (record.user && users.length < MOST_USERS && !users.includes(record.user)) users.push(record.user);
    if (record.trace !== latest?.record.trace) traces.add(record.trace);
    start = Math.min(start, record.start);
    end = Math.max(end, record.end);
    release = record.release ?? release;
    risk = annotations.risk ?? annotations['run.risk'] ?? risk;
    if (annotations.alarm) alarmAt ??= makesSteps(record) ? record.start : record.end;
    if (!makesSteps(record)) continue;
    usage.add(record, 1);
    if (record.cutAt) cutAt = Math.max(cutAt ?? 0, record.cutAt);
    if (record.llm && llms.size < MOST_LLMS) llms.add(record.llm);
    if (annotations.step) latest = entry;
  }
  const own =
    latest &&
    (cursors.get(cursorKey(latest.record.agent, latest.record.subagent)) ??
      cursors.get(cursorKey(undefined, latest.record.subagent)))!.seekEnd();
  const all = stepsIn(cursors);
  const { inputTokens, outputTokens, cost } = usage;
  const agents = [...new Set([...cursors.keys()].flatMap((key) => ownerOf(key).agent ?? []))];
  const errors = all.filter(({ failed }) => failed).flatMap((step) => errorOf(step)?.class ?? []);
  const shown = unusual ? [...occurrences, unusual] : occurrences;
  const found =
    shown.length > 0
      ? placed(
          shown,
          Array.from(entries.values(), ({ record }) => record),
          agents,
          all,
        )
      : [];
  // biome-ignore format: plain fields
  return {
    key, service, environment, unit, id, release, start, end, since, at, inputTokens, outputTokens, cost, risk, alarm, cutAt,
    checks: judged.checks,
    unreported: judged.unreported,
    ids: [...aliases, id, ...traces],
    users: users.length > 0 ? users : undefined,
    errors: errors.length > 0 ? [...new Set(errors)] : undefined,
    llms: [...llms],
    agents,
    spans: entries.size,
    steps: all.length,
    path: pathOfSteps(all),
    alarmStep: alarmAt === undefined ? undefined : stepAt(all, alarmAt),
    suspect: suspects(cursors.values()),
    findings: found.slice(0, occurrences.length),
    unusual: found[occurrences.length],
    latest: latest && {
      agent: latest.record.agent,
      trace: latest.record.trace,
      symbols: own!.slice(-CONTEXT).map(({ action }) => action.symbol),
      annotations: latest.annotations,
    },
  };
}
