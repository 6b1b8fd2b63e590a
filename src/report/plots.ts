import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import type { Figure } from '../evaluate/figures.js';
import type { Bin, Catch, Fit } from './evidence.js';
import { html, Markup, percent } from './markup.js';

const asPercent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

/** Plots hold only numbers and our own words. Their colours are the page's variables, so that they follow its theme. */
function draw(ariaLabel: string, options: Plot.PlotOptions): Markup {
  const { document } = parseHTML('<html></html>');
  const plot = Plot.plot({
    document,
    width: 480,
    height: 300,
    marginLeft: 48,
    marginBottom: 44,
    marginTop: 28,
    grid: true,
    className: 'plot',
    ...options,
  });
  plot.setAttribute('role', 'img');
  plot.setAttribute('aria-label', ariaLabel);
  plot.querySelector('style')?.remove();
  return new Markup(plot.outerHTML);
}

const DASHES = ['none', '7 4', '2 4', '9 3 2 3'];

export function plotCatches(catches: Catch[], alarm: Record<string, Figure>): Markup {
  const methods = [...new Set(catches.map(({ method }) => method))];
  const look = (method: string): number =>
    ['this model', 'a cap on steps', "paper's classifier", 'TRACER alone'].indexOf(method);
  const { good_runs_flagged: cost, failures_caught: caught } = alarm;
  const lines = methods.map((method) =>
    Plot.line(
      catches.filter((each) => each.method === method),
      {
        x: 'budget',
        y: 'caught',
        stroke: `var(--series${look(method)})`,
        strokeDasharray: DASHES[look(method)],
        strokeWidth: 2.2,
      },
    ),
  );
  const chart = draw(`Failures caught against the false-alarm budget, for ${methods.join(', ')}`, {
    x: { label: 'Good runs flagged', tickFormat: asPercent, zero: true, nice: true, ticks: 5 },
    y: { label: 'Failures caught', tickFormat: asPercent, zero: true, nice: true, ticks: 5 },
    marks: [...lines, Plot.dot(cost && caught ? [[cost.value, caught.value]] : [], { r: 5.5, fill: 'currentColor' })],
  });
  const keys = methods.map(
    (method) =>
      html`<li><svg width="30" height="8" aria-hidden="true"><path d="M0 4H30" stroke="var(--series${look(method)})" stroke-width="2.2" stroke-dasharray="${DASHES[look(method)]}"/></svg> ${method}</li>`,
  );
  return html`${chart}<ul class="legend">${keys}<li>● the alarm as set</li></ul>`;
}

export const plotCalibration = (bins: Bin[]): Markup =>
  draw(
    `Of runs given a risk of ${bins.map(({ risk, failed }) => `${percent(risk)}, ${percent(failed)} failed`).join('; of ')}`,
    {
      x: { label: 'Risk given', domain: [0, 1], tickFormat: asPercent, ticks: 5 },
      y: { label: 'Runs that failed', domain: [0, 1], tickFormat: asPercent, ticks: 5 },
      marks: [
        Plot.line(
          [
            [0, 0],
            [1, 1],
          ],
          { strokeDasharray: '4 4', strokeOpacity: 0.5, strokeWidth: 1 },
        ),
        Plot.line(bins, { x: 'risk', y: 'failed', stroke: 'var(--series0)', strokeWidth: 2 }),
        Plot.dot(bins, { x: 'risk', y: 'failed', fill: 'var(--series0)' }),
      ],
    },
  );

export const plotFits = (fits: Fit[]): Markup =>
  draw(
    `Fitness by training runs: ${fits.map(({ runs, fitness }) => `${fitness.toFixed(2)} with ${runs}`).join(', ')}`,
    {
      x: {
        label: 'Training runs',
        type: 'log',
        ticks: [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000].filter((runs) => runs <= fits.at(-1)!.runs),
        tickFormat: (runs: number) => runs.toLocaleString('en'),
      },
      y: {
        label: 'Steps that fit',
        domain: [Math.floor(10 * Math.min(0.9, ...fits.map(({ fitness }) => fitness))) / 10, 1],
        tickFormat: asPercent,
        ticks: 5,
      },
      marks: [
        Plot.line(fits, { x: 'runs', y: 'fitness', stroke: 'var(--series0)', strokeWidth: 2 }),
        Plot.dot(fits, { x: 'runs', y: 'fitness', fill: 'var(--series0)' }),
      ],
    },
  );
