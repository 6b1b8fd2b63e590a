import { describeTransition, drawMachine } from './graph.js';
import { html, Markup, runsOf, table, whole } from './markup.js';
import { plotCalibration, plotCatches, plotFits } from './plots.js';
import { jsonForPage, type RunView } from './runs.js';
import type { Study } from './study.js';
import { baselineTable } from './verdict.js';
import { featureInWords } from './words.js';

/** What the page's script is given of one agent. */
export interface AgentData {
  states: string[];
  runs: RunView[];
  traceUrl: string | undefined;
}

const absent = (why: string): Markup => html`<p class="absent">${why}</p>`;

export function machineSection({ machine }: Study): Markup {
  const { states, transitions, omitted } = machine;
  const rare = transitions.filter((each) => each.rare).length;
  const key = (tone: string, text: string): Markup => html`<li><span class="swatch ${tone}"></span> ${text}</li>`;
  const legend = transitions[0]?.taken
    ? html`<ul class="legend"><li>Failed runs take it:</li>${key('worse', 'twice as often or more')}${key('bad', 'more often')}${key('plain', 'no differently')}${key('good', 'less often')}</ul>`
    : html`<p class="note">Colouring the transitions takes runs labelled success and failure.</p>`;
  const rows = transitions.map((each) => [states[each.from]!.name, states[each.to]!.name, describeTransition(each)]);
  return html`<div class="picture"><h3>The machine</h3>
    <p class="note">${states.length} states${omitted > 0 && ` (${omitted} rarer ones are left out)`}. Larger ones are visited more, and thicker lines taken more.
    ${rare > 0 && html`<label><input type="checkbox" class="unfold"> Show ${rare} rare transitions</label>`}</p>
    ${legend}<div class="frame" tabindex="0" role="group" aria-label="The machine">${drawMachine(machine)}</div>
    <details><summary>The ${transitions.length} transitions as a table</summary>${table(['From', 'To', 'Taken'], rows)}</details></div>`;
}

export function runsSection({ riskiest }: Study, data: AgentData): Markup {
  if (data.runs.length === 0)
    return html`<div class="runs"><h3>The riskiest runs</h3>${absent('There are no runs to show.')}</div>`;
  const order = data.runs[0]!.risk === undefined ? 'alarmed ones first, then by surprise' : 'by their final risk';
  const chart = (name: string): Markup =>
    html`<div class="series"><span>${name} <b></b></span><svg viewBox="0 0 100 40" preserveAspectRatio="none" aria-hidden="true"><path class="raised"/><path class="line"/><path class="here"/></svg></div>`;
  return html`<div class="runs"><h3>The riskiest runs</h3>
    <p class="note">${whole(data.runs.length)} of ${runsOf(riskiest.seen)}, ${order}.</p>
    <input type="search" placeholder="Search by id, tool, reason or outcome" aria-label="Search runs">
    <select size="8" aria-label="Runs"></select><p class="absent" hidden>No run listed here matches.</p>
    <div class="run"><p class="about"></p>
      <div class="stepper"><button type="button" data-by="-1" aria-label="Previous step">◀</button><input type="range" min="1" aria-label="Step"><button type="button" data-by="1" aria-label="Next step">▶</button></div>
      <p class="step" aria-live="polite"></p>${['Surprise', 'Cycle rate', 'Risk'].map(chart)}
      <p class="note">From the first step to the last. A dashed line marks the alarm.</p>
      <p class="trace"></p></div>
    <script type="application/json">${new Markup(jsonForPage(data))}</script></div>`;
}

function influenceList({ influences }: Study): Markup {
  if (influences.length === 0) return absent('This takes a model with a risk, and ten runs.');
  const items = influences.map(
    ({ feature, weight, raises }) => html`<li><span>${featureInWords(feature) ?? feature}</span>
      <small><span class="swatch ${raises ? 'worse' : 'good'}" style="width:${Math.ceil((90 * weight) / influences[0]!.weight)}px"></span> ${raises ? 'raises' : 'lowers'} risk</small></li>`,
  );
  return html`<ol class="influences">${items}</ol>`;
}

export function evidenceSection(study: Study): Markup {
  const { catches, calibration, fits, figures, changes } = study;
  const card = (title: string, body: Markup, note: string | false): Markup =>
    html`<div class="card"><h3>${title}</h3>${body}${note && html`<p class="note">${note}</p>`}</div>`;
  const baselines = baselineTable(study);
  const difference = changes
    ? html`<p class="note">From version ${changes.from} to ${study.model.label}</p><ul>${(changes.lines.length ? changes.lines : ['no notable change']).slice(0, 40).map((line) => html`<li>${line}</li>`)}</ul>`
    : absent('There is no earlier version to compare with. Name one with --compare.');
  return html`<div class="cards">
    ${card('Failures caught for each budget', catches.length ? plotCatches(catches, figures!.alarm.model!) : absent('This takes failed runs, and at least five good ones.'), catches.length > 0 && 'Each line sets its threshold on these good runs. The alarm as set had its threshold beforehand, and includes loops.')}
    ${card('The alarm beside its baselines', baselines ?? absent('This takes runs labelled success and failure.'), Boolean(baselines) && "With 95% intervals. Savings are the share of the failed runs' total that came after the alarm, had it stopped them. The paper (Cho et al., “Automata from Agent Traces”) has a rule on the cycle rate, which keeps to no budget.")}
    ${card('Does the risk mean what it says?', calibration.length > 1 ? plotCalibration(calibration) : absent('This takes a model with a risk, and 20 labelled runs.'), calibration.length > 1 && `Each point is about ${runsOf(calibration[0]!.runs)}, by their final risk. On the dashed line, the risk is right.`)}
    ${card('What the risk rests on', influenceList(study), study.influences.length > 0 && "How far a finished run's risk moves when this is taken from another run. It shows what goes with failure, not what causes it.")}
    ${card('Would more runs help the machine?', fits.length ? plotFits(fits) : absent('This takes at least three runs.'), fits.length > 0 && 'The share of held-out steps whose transition the machine has. Once the line is flat, more runs add little to it.')}
    ${card('What has changed', difference, false)}</div>`;
}
