import type { Config } from '../../config/schema.js';
import { stepAt } from '../../engine/runs/found.js';
import { pathOfSteps } from '../../engine/runs/summary.js';
import { scoreStep } from '../../engine/score/score.js';
import type { RunRow } from '../../insights/runs/views.js';
import type { AgentModel } from '../../model/models.js';
import { AlarmPolicy } from '../../risk/alarm-policy.js';
import { MOST_STEPS, type Path } from '../../runlog/path.js';
import { parseRunKey } from '../../runlog/run-key.js';
import type { Annotations } from '../../signals/attributes.js';
import type { Episode } from '../../training/episodes.js';
import { replayScored } from '../../training/replay.js';
import { runsOf, whole } from '../format.js';

type Reading = [surprise: number, cycleRate: number, risk: number | null];

/** One run, as the page steps through it. */
export interface ReportedRun
  extends Pick<RunRow, 'id' | 'outcome' | 'risk' | 'alarm' | 'alarmStep' | 'steps' | 'findings'> {
  /** Its mean surprise. */
  bits: number;
  path: Path;
  /** A reading for each step of its path. Only the riskiest runs keep them. */
  series: Reading[] | undefined;
}

const MOST_RISKIEST = 200;
/** More alarmed runs than this would not fit on a page. */
const MOST_ALARMED = 10_000;

const rounded = (value: number): number => Math.round(100 * value) / 100;

function reportOn(episode: Episode, model: AgentModel, config: Config): ReportedRun {
  const readings = new Map<number, Annotations>();
  let alarmStep: number | undefined;
  const { cursor, last, occurrences } = replayScored(episode, model, config, (annotations, { count }) => {
    if (annotations.alarm_raised) alarmStep = count;
    if (count <= MOST_STEPS) readings.set(count, annotations);
  });
  const all = cursor.seekEnd();
  const series = all.slice(0, MOST_STEPS).map(({ action }, i): Reading => {
    // A call that was requested beside others and never run has no span of its own, and so no reading.
    const own = readings.get(i + 1);
    const { surprise, cycle_rate, risk } =
      own?.activity === action.symbol ? own : scoreStep(cursor, cursor.stateAt(i + 1), new AlarmPolicy());
    return [rounded(surprise!), rounded(cycle_rate!), risk === undefined ? null : rounded(risk)];
  });
  const { key, ids, outcome } = episode.run;
  const { id } = parseRunKey(key);
  const risk = last['run.risk'];
  return {
    id: ids[0] === id.toLowerCase() ? id : ids[0]!,
    outcome,
    risk: risk && Number(risk.toFixed(4)),
    bits: rounded(last['run.cross_entropy']!),
    alarm: last['run.reason'],
    alarmStep: last.alarm_raised ? all.length : alarmStep,
    steps: all.length,
    findings: occurrences.map(({ name, reason, at, tool }) => ({ name, reason, step: stepAt(all, at, tool) })),
    path: pathOfSteps(all),
    series,
  };
}

/** Keeps the riskiest of any number of runs, and those that raised the alarm. */
export class Riskiest {
  seen = 0;
  alarmed = 0;
  private kept: ReportedRun[] = [];
  private others: ReportedRun[] = [];
  /** One order serves all runs, so risk is used only if every run has one. */
  private byRisk = true;

  constructor(private readonly config: Config) {}

  offer(episode: Episode, model: AgentModel): void {
    const run = reportOn(episode, model, this.config);
    this.seen++;
    if (run.alarm) this.alarmed++;
    if (run.risk === undefined) this.byRisk = false;
    if (this.kept.push(run) > 2 * MOST_RISKIEST) this.trim();
  }

  /** As many as take this many bytes of JSON, and a sentence that says which they are. */
  within(bytes: number): { runs: ReportedRun[]; about: string } {
    this.trim();
    let left = bytes;
    const runs = [...this.kept, ...this.others.sort(this.order)].filter((run) => {
      if (!this.byRisk) run.risk = undefined;
      left -= Buffer.byteLength(jsonForPage(run));
      return left >= 0;
    });
    const missing = this.alarmed - runs.filter(({ alarm }) => alarm).length;
    const order = this.byRisk ? 'by their final risk' : 'alarmed ones first, and then by surprise';
    const alarms =
      missing > 0
        ? ` ${whole(missing)} of the ${whole(this.alarmed)} that raised the alarm did not fit, so a search does not find them.`
        : ` They include all that raised the alarm: ${whole(this.alarmed)}.`;
    return { runs, about: `This page has ${whole(runs.length)} of ${runsOf(this.seen)}, ${order}.${alarms}` };
  }

  private readonly order = (a: ReportedRun, b: ReportedRun): number =>
    (this.byRisk && b.risk! - a.risk!) || Number(Boolean(b.alarm)) - Number(Boolean(a.alarm)) || b.bits - a.bits;

  private trim(): void {
    for (const run of this.kept.sort(this.order).splice(MOST_RISKIEST))
      if (run.alarm && this.others.length < MOST_ALARMED) this.others.push({ ...run, series: undefined });
  }
}

/** JSON that cannot end the element that it stands in. */
export const jsonForPage = (value: unknown): string => JSON.stringify(value).replaceAll('<', '\\u003c');
