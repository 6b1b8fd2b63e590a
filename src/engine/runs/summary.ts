import type { AgentModel } from '../../model/models.js';
import type { AlarmPolicy } from '../../risk/alarm-policy.js';
import type { Entry } from '../../runlog/lines.js';
import { type Path, pathOf } from '../../runlog/path.js';
import type { RunName } from '../../runlog/run-key.js';
import type { Annotations } from '../../signals/attributes.js';
import { makesSteps } from '../../steps/record.js';
import type { Step } from '../../steps/timeline.js';
import type { Cursor } from '../score/cursor.js';
import { suspects } from '../score/score.js';
import { Usage } from '../score/usage.js';
import type { Checks } from './checks.js';
import { cursorKey, ownerOf } from './cursor-key.js';
import { type FoundInRun, placed, stepAt } from './found.js';

/** The most steps that a machine looks back. */
const CONTEXT = 4;
const MOST_LLMS = 8;

/** A run as it stands, in a few values. Whatever lists, counts or compares runs reads this, and so wakes none. */
export interface RunSummary extends Readonly<RunName> {
  /** What else labels may call it. */
  readonly aliases: readonly string[];
  readonly traces: readonly string[];
  /** The agents that have a cursor of their own. */
  readonly agents: readonly string[];
  /** The `service.version` of its latest span that has one. */
  readonly release: string | undefined;
  /** The first few LLMs that it called. */
  readonly llms: readonly string[];
  /** When its first span began and its last ended, in microseconds. */
  readonly start: number;
  readonly end: number;
  readonly spans: number;
  readonly steps: number;
  readonly inputTokens: number | undefined;
  readonly outputTokens: number | undefined;
  /** In US dollars, if the cost of every model call is known. */
  readonly cost: number | undefined;
  /** The first showing of each finding with each tool. */
  readonly findings: readonly FoundInRun[];
  /** What made a score call for the alarm. It is no finding. */
  readonly unusual: FoundInRun | undefined;
  readonly checks: Checks;
  /** It shows something that no span has carried, which is told if it closes so. */
  readonly untold: boolean;
  /** The length at which a limit cut its content. */
  readonly cutAt: number | undefined;
  readonly risk: number | undefined;
  /** Whether it probably failed, if it were to end here. */
  readonly suspect: boolean | undefined;
  /** Why the alarm was raised. */
  readonly alarm: string | undefined;
  readonly alarmStep: number | undefined;
  /** The steps of all its agents, by their start. */
  readonly path: Path;
  /** Its latest step to be scored: whose it was, that agent's last few symbols, and the attributes that it was given. */
  readonly latest:
    | { agent: string | undefined; trace: string; symbols: string[]; annotations: Readonly<Annotations> }
    | undefined;
}

export const pathOfSteps = (steps: readonly Step[]): Path =>
  pathOf(steps.map(({ action, failed, source }) => ({ symbol: action.symbol, failed, trace: source.trace })));

export function summarise(
  { service, environment, unit, id }: RunName,
  entries: ReadonlyMap<string, Entry>,
  cursors: ReadonlyMap<string | undefined, Cursor<AgentModel>>,
  { reason: alarm, told, unusual }: Pick<AlarmPolicy, 'reason' | 'told' | 'unusual'>,
  judged: Pick<RunSummary, 'checks' | 'untold'>,
): RunSummary {
  const aliases: string[] = [];
  const traces = new Set<string>();
  const llms = new Set<string>();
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
  const all = [...cursors.values()].flatMap((cursor) => cursor.seekEnd());
  if (cursors.size > 1) all.sort((a, b) => a.source.start - b.source.start);
  const { inputTokens, outputTokens, cost } = usage;
  const agents = [...new Set([...cursors.keys()].flatMap((key) => ownerOf(key).agent ?? []))];
  const shown = unusual ? [...told, unusual] : told;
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
    service, environment, unit, id, aliases, release, start, end, inputTokens, outputTokens, cost, risk, alarm, cutAt,
    checks: judged.checks,
    untold: judged.untold,
    traces: [...traces],
    llms: [...llms],
    agents,
    spans: entries.size,
    steps: all.length,
    path: pathOfSteps(all),
    alarmStep: alarmAt === undefined ? undefined : stepAt(all, alarmAt),
    suspect: suspects(cursors.values()),
    findings: found.slice(0, told.length),
    unusual: found[told.length],
    latest: latest && {
      agent: latest.record.agent,
      trace: latest.record.trace,
      symbols: own!.slice(-CONTEXT).map(({ action }) => action.symbol),
      annotations: latest.annotations,
    },
  };
}
