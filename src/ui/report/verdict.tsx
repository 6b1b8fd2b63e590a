// The headline and the table of baselines. Both read the same figures, and write them the same way.
import type { VNode } from 'preact';
import type { Figure } from '../../training/evaluate/figures.js';
import { methodName, versusCap } from '../../training/evaluate/text.js';
import { Bullets, Explained, Note, Paragraph, Table } from '../components/text.js';
import { percent, runsOf, whole } from '../format.js';
import type { Study } from './study.js';

/** The answer to "should we deploy this?". */
function headlineOf({ figures, all, tried, riskiest, repeats }: Study): string {
  if (all.runs === 0) return 'There are no runs to try the model on, so nothing can be said of its alarm.';
  if (!figures)
    return `With only ${runsOf(all.runs)}, nothing can be said yet of what the alarm would catch; ${whole(riskiest.alarmed)} would have raised it.`;
  const { model: alarm = {}, step_cap: capped } = figures.alarm;
  const { failures_caught: caught, good_runs_flagged: cost, steps_saved: steps, tokens_saved: tokens } = alarm;
  if (!caught || !cost) {
    const missing = tried.failures ? 'success' : tried.successes ? 'failure' : 'success or failure';
    return `The alarm would have flagged ${percent(alarm.runs_flagged!.value)} of ${runsOf(tried.runs)}; whether those are the failures cannot be told, since no run is labelled ${missing}.`;
  }
  const saved = `${percent(steps!.value)} of the failed runs' steps${tokens ? ` and ${percent(tokens.value)} of their tokens` : ''}`;
  const result = `would have caught ${percent(caught.value)} of ${runsOf(tried.failures, 'failed')}, flagged ${percent(cost.value)} of ${runsOf(tried.successes, 'good')}, and saved ${saved}.`;
  const opening = repeats ? 'On tasks that it has seen before, the alarm' : 'The alarm';
  const cap = capped?.failures_caught
    ? `A cap on steps would have caught ${percent(capped.failures_caught.value)} and saved ${percent(capped.steps_saved!.value)} of those steps.`
    : 'There are too few good runs to compare it with a cap on steps.';
  const versus = versusCap(figures);
  const ending = repeats
    ? ' Tasks repeat in these runs, so expect less on new ones: --group-by measures that.'
    : versus
      ? ` At catching failures, the alarm is ${versus}.`
      : '';
  return `${opening} ${result} ${cap}${ending}`;
}

function basisOf({ basis, model, given, all, riskiest, budget, figures, repeats }: Study, grouped: boolean): string {
  const method = {
    folds: `Each run was judged by a model that had not seen it (five folds), ${given ? `learned in the same way as ${model.label}, ` : ''}at a false-alarm budget of ${percent(budget)}.${grouped || repeats ? '' : ' If tasks repeat, this flatters the model: hold out whole tasks with --group-by.'}`,
    given: `Judged by ${model.label}, at a false-alarm budget of ${percent(budget)}. If it was learned from any of these runs, this flatters it.`,
    newer: `Judged by ${model.label} on runs that came after it was made, at a false-alarm budget of ${percent(budget)}. The list below also has the older runs.`,
    none: all.runs > 0 ? 'Holding runs out takes at least five.' : '',
  }[basis];
  const over = (figures?.alarm.model?.good_runs_flagged?.low ?? 0) > budget ? ' The alarm overspent that budget.' : '';
  return `${method}${over}${riskiest.seen > all.runs ? ` The figures are of a sample of the ${runsOf(riskiest.seen)}.` : ''}`;
}

export function Verdict({ study, grouped }: { study: Study; grouped: boolean }): VNode {
  const unlabelled = study.all.failures + study.all.successes === 0;
  const missing = [
    ...(unlabelled ? ['outcomes: none. Give them with --labels, or to a service in its console.'] : []),
    ...study.needs,
  ];
  return (
    <>
      <Paragraph kind="verdict" text={headlineOf(study)} />
      <Note text={basisOf(study, grouped)} />
      {missing.length > 0 && (
        <div class="missing">
          <h3>What is missing</h3>
          <Bullets lines={missing} />
        </div>
      )}
    </>
  );
}

function withInterval(figure: Figure | undefined): VNode | string {
  if (!figure) return '–';
  const [low, high] = [percent(figure.low), percent(figure.high)];
  return (
    <>
      {percent(figure.value)} {low !== high && <small>{`${low} to ${high}`}</small>}
    </>
  );
}

/** The alarm beside its baselines, with 95% intervals. */
export function baselineTable({ figures }: Study): VNode | undefined {
  const columns = ['failures_caught', 'good_runs_flagged', 'steps_saved', 'tokens_saved'];
  const rows = Object.entries(figures?.alarm ?? {}).filter(([, row]) => row.failures_caught && row.good_runs_flagged);
  if (rows.length === 0) return undefined;
  const cells = rows.map(([method, row]) => [
    <Explained text={methodName(method)} />,
    ...columns.map((key) => withInterval(row[key])),
  ]);
  return (
    <Table head={['Method', 'Failures caught', 'Good runs flagged', 'Steps saved', 'Tokens saved']} rows={cells} />
  );
}
