import { methodName, versusCap } from '../evaluate/text.js';
import { html, type Markup, percent, runsOf, table, whole } from './markup.js';
import type { Study } from './study.js';

/** The answer to "should we deploy this?", in one sentence. */
function sentenceOf({ figures, runs, tried, riskiest }: Study): string {
  if (runs.all === 0) return 'There are no runs to try the model on, so nothing can be said of its alarm.';
  const {
    failures_caught: caught,
    good_runs_flagged: cost,
    steps_saved: steps,
    tokens_saved: tokens,
  } = figures?.alarm.model ?? {};
  if (!figures)
    return `With only ${runsOf(runs.all)}, nothing can be said yet of what the alarm would catch; ${whole(riskiest.alarmed)} would have raised it.`;
  if (!caught || !cost) {
    const missing = tried.failure ? 'success' : tried.success ? 'failure' : 'success or failure';
    return `The alarm would have flagged ${percent(figures.alarm.model!.runs_flagged!.value)} of ${runsOf(tried.all)}; whether those are the failures cannot be told, since no run is labelled ${missing}.`;
  }
  const saved = `${percent(steps!.value)} of the failed runs' steps${tokens ? ` and ${percent(tokens.value)} of their tokens` : ''}`;
  const cap = versusCap(figures);
  return `The alarm would have caught ${percent(caught.value)} of ${runsOf(tried.failure, 'failed')}, flagged ${percent(cost.value)} of ${runsOf(tried.success, 'good')}, and saved ${saved}; ${cap ? `that is ${cap}` : 'there are too few good runs to compare it with a cap on steps'}.`;
}

function basisOf({ basis, model, given, runs, riskiest, budget, figures }: Study, grouped: boolean): string {
  const method = {
    folds: `Each run was judged by a model that had not seen it (five folds), ${given ? `learned in the same way as ${model.label}, ` : ''}at a false-alarm budget of ${percent(budget)}.${grouped ? '' : ' If tasks repeat, this flatters the model: hold out whole tasks with --group-by.'}`,
    given: `Judged by ${model.label}, at a false-alarm budget of ${percent(budget)}. If it was learned from any of these runs, this flatters it.`,
    newer: `Judged by ${model.label} on runs that came after it was made, at a false-alarm budget of ${percent(budget)}.`,
    none: runs.all > 0 ? 'Holding runs out takes at least five.' : '',
  }[basis];
  const over = (figures?.alarm.model?.good_runs_flagged?.low ?? 0) > budget ? ' The alarm overspent that budget.' : '';
  return `${method}${over}${riskiest.seen > runs.all ? ` The figures are of a sample of the ${runsOf(riskiest.seen)}.` : ''}`;
}

export function verdictSection(study: Study, grouped: boolean): Markup {
  const missing = study.readiness.filter((line) => line.includes('needs'));
  const advice =
    study.runs.failure + study.runs.success === 0 &&
    html`<li>outcomes: none. Give them with <code>--labels</code>, or to a service with <code>agent-fsm labels</code>.</li>`;
  return html`<p class="verdict">${sentenceOf(study)}</p><p class="note">${basisOf(study, grouped)}</p>
    ${(missing.length > 0 || advice) && html`<div class="missing"><h3>What is missing</h3><ul>${advice}${missing.map((line) => html`<li>${line}</li>`)}</ul></div>`}`;
}

/** The alarm beside its baselines, with 95% intervals. */
export function baselineTable({ figures }: Study): Markup | undefined {
  const columns = ['failures_caught', 'good_runs_flagged', 'steps_saved', 'tokens_saved'];
  const rows = Object.entries(figures?.alarm ?? {}).filter(([, row]) => row.failures_caught && row.good_runs_flagged);
  if (rows.length === 0) return undefined;
  return table(
    ['Method', 'Failures caught', 'Good runs flagged', 'Steps saved', 'Tokens saved'],
    rows.map(([method, row]) => [
      methodName(method),
      ...columns
        .map((key) => row[key])
        .map((each) =>
          each ? html`${percent(each.value)} <small>${percent(each.low)}–${percent(each.high)}</small>` : '–',
        ),
    ]),
  );
}
