import type { CurvePoint } from './curve.js';
import type { AlarmFigures, Figure, Figures } from './figures.js';
import type { SetFigures } from './sets.js';

type Format = (value: number) => string;

const percent: Format = (value) => `${Math.round(100 * value)}%`;
function fixed(digits: number): Format {
  return (value) => value.toFixed(digits);
}
const show = (figure: Figure | undefined, format: Format): string => {
  if (!figure) return '–';
  const [low, high] = [format(figure.low), format(figure.high)];
  return format(figure.value) + (low === high ? '' : ` (${low.replace('%', '')}–${high})`);
};

function table(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) => `  ${row.map((cell, column) => cell.padEnd(width(column))).join('  ')}`.trimEnd())
    .join('\n');
}

const NAMES: Record<string, string> = {
  model: 'this model',
  step_cap: 'a cap on steps',
  paper_rule: "paper's rule",
  paper_classifier: "paper's classifier",
  tracer: 'TRACER alone',
};
export const methodName = (key: string): string => NAMES[key] ?? key.replace('_percent', '%').replaceAll('_', ' ');

/** How the alarm compares with a cap on steps, if there are enough good runs to set one. */
export function versusCap({ gain_over_cap: gain }: AlarmFigures, cap = 'a cap on steps'): string | undefined {
  if (!gain) return undefined;
  if (gain.low > 0) return `better than ${cap}`;
  return gain.high < 0 ? `worse than ${cap}` : `no better than ${cap}, within sampling error`;
}

/** The answer to "is this worth deploying?", in a sentence or two. */
export function conclusion(figures: AlarmFigures, budget: number): string {
  const { failures_caught: caught, good_runs_flagged: cost, runs_flagged: flagged } = figures.alarm.model!;
  if (!caught || !cost) {
    return `The alarm would have flagged ${percent(flagged!.value)} of runs. Whether it catches failures can only be told with labels of both kinds (--labels).`;
  }
  const summary = `The alarm would have caught ${percent(caught.value)} of failures and flagged ${percent(cost.value)} of good runs.`;
  const overspent = cost.low > budget ? ` That is over the budget of ${percent(budget)}.` : '';
  const capped = figures.alarm.step_cap!.failures_caught;
  const cap = capped && versusCap(figures, `a cap on steps, which catches ${percent(capped.value)}`);
  return `${summary}${overspent} ${cap ? `It is ${cap}` : 'There are too few good runs to compare it with a cap on steps'}.`;
}

function setTable({ threshold, policy, cost_saved_by_policy: saved }: SetFigures): string | undefined {
  if (!saved) return undefined;
  const ways = Object.entries({ threshold, policy }).map(([way, { cost, coverage, size, abstains }]) => [
    way,
    cost!.value.toFixed(3),
    show(coverage, percent),
    show(size, fixed(1)),
    show(abstains, percent),
  ]);
  const winner =
    saved.low > 0
      ? 'The policy costs less'
      : saved.high < 0
        ? 'The threshold costs less'
        : 'Neither clearly costs less';
  return `${table([['learn.next_set', 'cost', 'coverage', 'size', 'abstains'], ...ways])}\n  ${winner}.`;
}

function curveTable(curve: readonly CurvePoint[]): string | undefined {
  if (curve.length < 2) return undefined;
  const last = curve.at(-1)!;
  const before = curve.findLast(({ labels }) => 2 * labels <= last.labels) ?? curve[0]!;
  const gain = last.auroc.value - before.auroc.value;
  const advice = gain >= 0.02 ? 'so more labels are likely to pay' : 'so more labels may add little';
  const rows = curve.map(({ labels, auroc, calibration_error: error }) => [
    String(labels),
    show(auroc, fixed(2)),
    error.toFixed(2),
  ]);
  return `${table([['labels', 'AUROC at the end', 'calibration error'], ...rows])}\n  From ${before.labels} labels to ${last.labels} it moved by ${gain.toFixed(2)}, ${advice}.`;
}

export function renderFigures(
  figures: Figures & { next_set: SetFigures; learning_curve: CurvePoint[] },
  budget: number,
): string {
  const { machine, auroc, alarm, findings, suspect, calibration_error: calibration } = figures;
  const row = (name: string, key: string, format: Format, ...beside: [string, string][]): string[] => [
    name,
    show(machine[key], format),
    beside.map(([label, other]) => `${label} ${show(machine[other], format)}`).join(', '),
  ];
  const grid = (title: string, rows: Figures['alarm'], format: Format, nameOf = methodName): string =>
    table([
      [title, ...Object.keys(Object.values(rows)[0]!).map(methodName)],
      ...Object.entries(rows).map(([key, cells]) => [
        nameOf(key),
        ...Object.values(cells).map((cell) => show(cell, format)),
      ]),
    ]);
  const parts = [
    table([
      ['states', String(figures.states), `looks back ${figures.context_depth.toFixed(1)} steps`],
      row('fitness', 'fitness', fixed(3)),
      row('runs rejected', 'rejected_real', percent, ['random', 'rejected_random'], ['shuffled', 'rejected_shuffled']),
      row('bits a step', 'bits', fixed(2), ['last step alone', 'bits_first_order'], ['unigram', 'bits_unigram']),
      row('next step right', 'top1', percent, ['unigram', 'top1_unigram']),
      row('set coverage', 'set_coverage', percent, ['abstains', 'set_abstentions']),
      row('set size', 'set_size', fixed(1)),
    ]),
    setTable(figures.next_set),
    auroc.end!.length && grid('AUROC', auroc, fixed(2)),
    curveTable(figures.learning_curve),
    calibration.end &&
      `  calibration error: ${show(calibration.end, fixed(3))} at the end, ${show(calibration.steps, fixed(3))} over steps`,
    grid(`alarm, budget ${Number((100 * budget).toPrecision(3))}%`, alarm, percent),
    suspect.failures_caught &&
      `  run.suspect: ${show(suspect.failures_caught, percent)} of failed runs, ${show(suspect.good_runs_flagged, percent)} of good ones`,
    Object.keys(findings).length > 0 && grid('finding', findings, (value) => `${(100 * value).toFixed(1)}%`, String),
  ];
  return parts.filter(Boolean).join('\n\n');
}
