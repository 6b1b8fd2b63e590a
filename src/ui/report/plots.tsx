import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import type { VNode } from 'preact';
import type { AlarmFigures } from '../../training/evaluate/figures.js';
import { percent, whole } from '../format.js';
import { type Bin, type CatchRate, type Fit, METHODS } from './evidence.js';

const SIZE = { width: 480, height: 300, marginLeft: 48, marginBottom: 44, marginTop: 28 };

const asPercent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

const percentAxis = (label: string, scale: Plot.ScaleOptions): Plot.ScaleOptions => ({
  label,
  tickFormat: asPercent,
  ticks: 5,
  ...scale,
});

const lineWithDots = (data: Plot.Data, x: string, y: string): Plot.Markish => [
  Plot.line(data, { x, y, stroke: 'var(--series0)', strokeWidth: 2 }),
  Plot.dot(data, { x, y, fill: 'var(--series0)' }),
];

/** Plots hold only numbers and our own words. Their colours are the page's variables, so that they follow its theme. */
function draw(ariaLabel: string, options: Plot.PlotOptions): VNode {
  const { document } = parseHTML('<html></html>');
  const plot = Plot.plot({ document, ...SIZE, grid: true, className: 'plot', ...options });
  plot.setAttribute('role', 'img');
  plot.setAttribute('aria-label', ariaLabel);
  plot.querySelector('style')?.remove();
  return <div dangerouslySetInnerHTML={{ __html: plot.outerHTML }} />;
}

/** By a method's place. It keeps its colour and dashes, whichever others are drawn. */
const DASHES = ['none', '7 4', '2 4', '9 3 2 3'];

export function plotCatches(catches: CatchRate[], alarm: AlarmFigures['alarm']): VNode {
  const methods = [...new Set(catches.map(({ method }) => method))];
  const dots = [alarm.model, alarm.step_cap].map((row, i) => {
    const { good_runs_flagged: cost, failures_caught: caught } = row ?? {};
    return Plot.dot(cost && caught ? [[cost.value, caught.value]] : [], { r: 5.5, fill: `var(--series${i})` });
  });
  const lines: Plot.Markish[] = [];
  const keys: VNode[] = [];
  for (const method of methods) {
    const place = METHODS.findIndex(([name]) => name === method);
    const [stroke, strokeDasharray] = [`var(--series${place})`, DASHES[place]];
    const points = catches.filter((each) => each.method === method);
    lines.push(Plot.line(points, { x: 'budget', y: 'caught', stroke, strokeDasharray, strokeWidth: 2.2 }));
    keys.push(
      <li>
        <svg width="30" height="8" aria-hidden="true">
          <path d="M0 4H30" stroke={stroke} stroke-width="2.2" stroke-dasharray={strokeDasharray} />
        </svg>{' '}
        {method}
      </li>,
    );
  }
  const chart = draw(`Failures caught against the false-alarm budget, for ${methods.join(', ')}`, {
    x: percentAxis('Good runs flagged', { zero: true, nice: true }),
    y: percentAxis('Failures caught', { zero: true, nice: true }),
    marks: [...lines, ...dots],
  });
  return (
    <>
      {chart}
      <ul class="legend">{keys}</ul>
    </>
  );
}

export function plotCalibration(bins: Bin[]): VNode {
  const inWords = bins.map(({ risk, failed }) => `${percent(risk)}, ${percent(failed)} failed`);
  const diagonal = Plot.lineY([0, 1], { strokeDasharray: '4 4', strokeOpacity: 0.5, strokeWidth: 1 });
  return draw(`Of runs given a risk of ${inWords.join('; of ')}`, {
    x: percentAxis('Risk given', { domain: [0, 1] }),
    y: percentAxis('Runs that failed', { domain: [0, 1] }),
    marks: [diagonal, lineWithDots(bins, 'risk', 'failed')],
  });
}

export function plotFits(fits: Fit[]): VNode {
  const inWords = fits.map(({ runs, fitness }) => `${fitness.toFixed(2)} with ${runs}`);
  const ticks = [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000].filter((runs) => runs <= fits.at(-1)!.runs);
  const lowest = Math.floor(10 * Math.min(0.9, ...fits.map(({ fitness }) => fitness))) / 10;
  return draw(`Fitness by training runs: ${inWords.join(', ')}`, {
    x: { label: 'Training runs', type: 'log', ticks, tickFormat: whole },
    y: percentAxis('Steps that fit', { domain: [lowest, 1] }),
    marks: [lineWithDots(fits, 'runs', 'fitness')],
  });
}
