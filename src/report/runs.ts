import type { Outcome } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import { parseRunKey } from '../engine/run-key.js';
import { judgeStep } from '../engine/verdicts.js';
import type { Episode } from '../learn/episodes.js';
import { finalVerdict, replay } from '../learn/replay.js';
import type { AgentModel } from '../model/models.js';

/** The indexes are into its run's `symbols` and `traces`. */
export type StepView = [
  symbol: number,
  surprise: number,
  cycleRate: number,
  risk: number | null,
  failed: 0 | 1,
  trace: number,
];

/** One run, as the page steps through it. */
export interface RunView {
  id: string;
  outcome: Outcome | undefined;
  risk: number | undefined;
  /** Its mean surprise. */
  bits: number;
  alarm: { step: number; reason: string } | undefined;
  /** Of a longer run, only the first steps are listed. */
  length: number;
  steps: StepView[];
  symbols: string[];
  traces: string[];
}

const MOST_RUNS = 200;
const MOST_STEPS = 500;

const rounded = (value: number): number => Math.round(100 * value) / 100;

function viewOf(episode: Episode, model: AgentModel, config: Config): RunView {
  const [symbols, traces] = [new Map<string, number>(), new Map<string, number>()];
  const place = (known: Map<string, number>, name: string): number =>
    known.get(name) ?? known.set(name, known.size).size - 1;
  const steps: StepView[] = [];
  let alarm: RunView['alarm'];
  const cursor = replay(episode, model, config, (moment, cursor) => {
    const { verdict, trigger } = judgeStep(cursor, moment, {});
    const { steps: step, symbol, cycleRate } = moment.tally;
    if (trigger) alarm ??= { step, reason: trigger };
    if (step > MOST_STEPS) return;
    const { failed, source } = cursor.steps[step - 1]!;
    const risk = verdict.risk === undefined ? null : rounded(verdict.risk);
    steps[step - 1] = [
      place(symbols, symbol),
      rounded(verdict.surprise!),
      rounded(cycleRate),
      risk,
      failed ? 1 : 0,
      place(traces, source.trace),
    ];
  });
  // A call that was requested beside others and never run has no span of its own, and so no reading.
  const all = cursor.seekEnd().slice(0, MOST_STEPS);
  all.forEach(({ action, source }, i) => {
    if (steps[i] && steps[i][0] === place(symbols, action.symbol)) return;
    const { tally } = cursor.momentAt(i + 1);
    const risk = model.predictorFor(cursor.hasContent)?.risk(tally, 'prefix');
    steps[i] = [
      place(symbols, action.symbol),
      rounded(tally.walk!.surprise),
      rounded(tally.cycleRate),
      risk === undefined ? null : rounded(risk),
      0,
      place(traces, source.trace),
    ];
  });
  const verdict = finalVerdict(episode, cursor);
  const { key, ids, outcome } = episode.run;
  const { id } = parseRunKey(key);
  return {
    id: ids[0] === id.toLowerCase() ? id : ids[0]!,
    outcome,
    risk: verdict['run.risk'],
    bits: rounded(verdict['run.cross_entropy']!),
    alarm,
    length: verdict['run.steps']!,
    steps: steps.slice(0, all.length),
    symbols: [...symbols.keys()],
    traces: [...traces.keys()],
  };
}

const byRisk = (a: RunView, b: RunView): number =>
  (b.risk ?? 0) - (a.risk ?? 0) || Number(Boolean(b.alarm)) - Number(Boolean(a.alarm)) || b.bits - a.bits;

/** Keeps the riskiest of any number of runs. Without a risk, alarmed runs come first, then surprising ones. */
export class Riskiest {
  seen = 0;
  alarmed = 0;
  private kept: RunView[] = [];

  constructor(private readonly config: Config) {}

  offer(episode: Episode, model: AgentModel): void {
    const view = viewOf(episode, model, this.config);
    this.seen++;
    if (view.alarm) this.alarmed++;
    if (this.kept.push(view) > 2 * MOST_RUNS) this.kept = this.kept.sort(byRisk).slice(0, MOST_RUNS);
  }

  /** As many as take this many bytes of JSON. */
  within(bytes: number): RunView[] {
    let left = bytes;
    return this.kept
      .sort(byRisk)
      .slice(0, MOST_RUNS)
      .filter((view) => {
        left -= Buffer.byteLength(jsonForPage(view));
        return left >= 0;
      });
  }
}

/** JSON that cannot end the element that it stands in. */
export const jsonForPage = (value: unknown): string => JSON.stringify(value).replaceAll('<', '\\u003c');
