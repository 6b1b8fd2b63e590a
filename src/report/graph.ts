import { spoken } from '../risk/loop.js';
import { layOut, type Point, type Size } from './layout.js';
import { type Machine, type Transition, thicknessOf, toneOf } from './machine.js';
import { html, Markup, percent, whole } from './markup.js';

interface Box extends Point, Size {
  lines: string[];
  font: number;
}

const LINE_LENGTH = 16;
const LINES = 3;
const LOOP = 26;
/** It scrolls rather than shrink its text below this share. */
const LEAST_SCALE = 0.7;

/** A name in lines, broken after its underscores where it can be. */
function wrap(name: string): string[] {
  const lines = [''];
  for (const word of name.match(/[^_ :.-]{1,15}[_ :.-]?|[_ :.-]/gu) ?? []) {
    if ((lines.at(-1)! + word).length > LINE_LENGTH + 1) lines.push('');
    lines[lines.length - 1] += word;
  }
  return lines.length > LINES ? [...lines.slice(0, LINES - 1), `…${[...name].slice(1 - LINE_LENGTH).join('')}`] : lines;
}

function boxOf(name: string, weight: number): Box {
  const lines = wrap(spoken(name) || name);
  const font = Math.round(13 + 6 * weight);
  // The font is monospaced, and East Asian characters take two cells.
  const cells = Math.max(...lines.map((line) => line.length + (line.match(/[\u2e80-\uffdc]/g)?.length ?? 0)));
  return {
    x: 0,
    y: 0,
    lines,
    font,
    width: 0.61 * font * cells + 14 + 30 * weight,
    height: 1.2 * font * lines.length + 10 + 22 * weight,
  };
}

/** Where the line from a box's centre to a point leaves the box, and goes on for a gap. */
function border(box: Box, toward: Point, gap: number): Point {
  const [dx, dy] = [toward.x - box.x, toward.y - box.y];
  const scale = Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy)) + gap / Math.hypot(dx, dy);
  return { x: box.x + dx * scale, y: box.y + dy * scale };
}

const at = ({ x, y }: Point): string => `${x.toFixed(0)} ${y.toFixed(0)}`;

/** Rare transitions take no part in the layout. They bow to one side, so that a pair of them stays apart. */
function pathOf(from: Box, to: Box, curve: Point[] | undefined): string {
  if (curve) return `M${at(curve[0]!)}C${curve.slice(1).map(at).join(' ')}`;
  if (from === to) {
    const x = from.x + from.width / 2;
    return `M${at({ x, y: from.y - 9 })}C${at({ x: x + LOOP, y: from.y - 24 })} ${at({ x: x + LOOP, y: from.y + 18 })} ${at({ x: x + 8, y: from.y + 9 })}`;
  }
  const via = { x: (from.x + to.x) / 2 + (to.y - from.y) / 8, y: (from.y + to.y) / 2 - (to.x - from.x) / 8 };
  return `M${at(border(from, via, 0))}Q${at(via)} ${at(border(to, via, 8))}`;
}

export function describeTransition({ count, share, taken }: Transition): string {
  const contrast = taken
    ? `; taken by ${percent(taken.failed)} of failed runs and ${percent(taken.good)} of good ones`
    : '';
  return `${whole(count)} times, ${percent(share)} of its state's exits${contrast}`;
}

/** The arrowheads that every graph of a page shares. */
export const ARROWS = new Markup(
  `<svg class="defs" aria-hidden="true"><defs>${['worse', 'bad', 'plain', 'good', 'now']
    .map(
      (tone) =>
        `<marker id="to-${tone}" class="${tone}" viewBox="0 0 10 10" refX="1.5" refY="5" markerUnits="userSpaceOnUse" markerWidth="12" markerHeight="12" orient="auto"><path d="M0 0L10 5L0 10z"/></marker>`,
    )
    .join('')}</defs></svg>`,
);

export function drawMachine(machine: Machine): Markup {
  const { states, transitions } = machine;
  const most = Math.max(...states.map(({ visits }) => visits));
  const boxes = states.map(({ name, visits }) => boxOf(name, Math.sqrt(visits / most)));
  const { centres, curves, width, height } = layOut(machine, boxes);
  for (const [i, box] of boxes.entries()) Object.assign(box, centres[i]);
  const edges = transitions
    .toSorted((a, b) => Number(b.rare) - Number(a.rare))
    .map(
      (each) =>
        html`<path class="edge ${toneOf(each)}${each.rare ? ' rare' : ''}" data-from="${each.from}" data-to="${each.to}" stroke-width="${thicknessOf(each, machine)}" d="${pathOf(boxes[each.from]!, boxes[each.to]!, curves.get(each))}"><title>${states[each.from]!.name} → ${states[each.to]!.name}: ${describeTransition(each)}</title></path>`,
    );
  const nodes = boxes.map(
    (
      { x, y, width, height, lines, font },
      i,
    ) => html`<g class="state${i === 0 ? ' start' : ''}" data-state="${i}" transform="translate(${at({ x, y })})" font-size="${font}">
      <title>${states[i]!.name}: ${whole(states[i]!.visits)} visits</title>
      <rect x="${(-width / 2).toFixed(0)}" y="${(-height / 2).toFixed(0)}" width="${width.toFixed(0)}" height="${height.toFixed(0)}" rx="7"/>
      ${lines.map((line, n) => html`<text y="${(1.2 * font * (n - (lines.length - 1) / 2) + 0.35 * font).toFixed(0)}">${line}</text>`)}</g>`,
  );
  const size = `min-width:${Math.round(LEAST_SCALE * width)}px;max-width:${Math.round(1.15 * width)}px`;
  return html`<svg class="machine" role="img" aria-label="The state machine. The table of transitions below says the same." viewBox="0 0 ${Math.ceil(width)} ${Math.ceil(height)}" style="${size}">${edges}${nodes}</svg>`;
}
