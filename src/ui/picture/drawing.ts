// Lays a picture out with Graphviz.

import { instance } from '@viz-js/viz';
import type { Picture } from '../../insights/answers.js';
import { visible } from '../format.js';
import { at, bowed, type Drawing, type Point, type Size, thicknessOf } from './lines.js';

type Transition = Picture['transitions'][number];

interface Layout extends Size {
  centres: Point[];
  /** Cubic Bézier curves, end to end, for each transition that took part. */
  curves: Map<Transition, Point[]>;
}

interface GraphvizOutput {
  bb: string;
  objects: { pos: string }[];
  edges?: { id: string; pos?: string }[];
}

const POINTS_AN_INCH = 72;
const MARGIN = 14;
/** About the room that the page has. */
const FRAME: Size = { width: 880, height: 900 };
/** A picture in ranks is easier to follow, so it is kept while it overflows by no more than this. */
const TOLERABLE = 1.25;

const RANKED = { nodesep: 0.22, ranksep: 0.45 };
const TOP_DOWN = { layout: 'dot', ...RANKED, rankdir: 'TB' };
const LEFT_TO_RIGHT = { layout: 'dot', ...RANKED, rankdir: 'LR' };
const SPRINGS = { layout: 'neato', mode: 'KK', start: 1, overlap: 'vpsc', sep: '+16', esep: '+8', splines: true };

const graphviz = await instance();

function layOutAs(style: { layout: string }, machine: Picture, sizes: readonly Size[]): Layout {
  const main = machine.transitions.filter(({ rare }) => !rare);
  const nodes = sizes.map(({ width, height }, i) => ({
    name: String(i),
    attributes: { width: width / POINTS_AN_INCH, height: height / POINTS_AN_INCH },
  }));
  const edges = main.map((each, id) => ({
    tail: String(each.from),
    head: String(each.to),
    attributes: { id, len: 2.1, weight: style.layout === 'dot' ? Math.round(thicknessOf(each, machine)) : 1 },
  }));
  const graph = { graphAttributes: style, nodeAttributes: { shape: 'box', fixedsize: true, label: '' }, nodes, edges };
  const drawing = graphviz.renderJSON(graph, { engine: style.layout }) as GraphvizOutput;
  const [left = 0, bottom = 0, right = 0, top = 0] = drawing.bb.split(',').map(Number);
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.split(',').map(Number);
    return { x: MARGIN + x - left, y: MARGIN + top - y };
  };
  // A curve's first item is the tip of its arrow.
  const curves = (drawing.edges ?? []).flatMap(({ id, pos }) =>
    pos ? [[main[Number(id)]!, pos.split(' ').slice(1).map(point)] as const] : [],
  );
  return {
    width: right - left + 2 * MARGIN,
    height: top - bottom + 2 * MARGIN,
    centres: drawing.objects.map(({ pos }) => point(pos)),
    curves: new Map(curves),
  };
}

/** Places states of these sizes, and routes the transitions that are not rare, with Graphviz. */
function layOut(machine: Picture, sizes: readonly Size[]): Layout {
  const overflow = ({ width, height }: Size): number => Math.max(1, width / FRAME.width, height / FRAME.height);
  const best = (layouts: Layout[]): Layout => layouts.sort((a, b) => overflow(a) - overflow(b))[0]!;
  const ranked = best([TOP_DOWN, LEFT_TO_RIGHT].map((style) => layOutAs(style, machine, sizes)));
  return overflow(ranked) <= TOLERABLE ? ranked : best([ranked, layOutAs(SPRINGS, machine, sizes)]);
}

const LINE_LENGTH = 16;
const LINES = 3;
/** Two lines whose middles are nearer than this look like one. */
const APART = 14;

/** A name in lines, broken after its underscores where it can be. */
function wrap(name: string): string[] {
  const lines = [''];
  for (const word of name.match(/[^_ :.-]{1,15}[_ :.-]?|[_ :.-]/gu) ?? []) {
    if ((lines.at(-1)! + word).length > LINE_LENGTH + 1) lines.push('');
    lines[lines.length - 1] += word;
  }
  return lines.length > LINES ? [...lines.slice(0, LINES - 1), `…${[...name].slice(1 - LINE_LENGTH).join('')}`] : lines;
}

function labelOf(name: string, weight: number): Size & { lines: string[]; font: number } {
  const lines = wrap(visible(name.replace(/^(?:tool|action):(?=.)/, '')));
  const font = Math.round(13 + 6 * weight);
  // The font is monospaced, and East Asian characters take two cells.
  const cells = Math.max(...lines.map((line) => line.length + (line.match(/[\u2e80-\uffdc]/g)?.length ?? 0)));
  const width = 0.61 * font * cells + 14 + 30 * weight;
  const height = 1.2 * font * lines.length + 10 + 22 * weight;
  return { lines, font, width: Math.round(width), height: Math.round(height) };
}

function middleOf(curve: readonly Point[]): Point {
  const [a, b] = [curve[(curve.length - 1) >> 1]!, curve[curve.length >> 1]!];
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 };
}

/** Rare transitions take no part in the layout. They bow, and so does a pair that the layout has laid on one another. */
export function draw(picture: Picture): Drawing {
  const { states, transitions } = picture;
  const most = Math.max(...states.map(({ visits }) => visits));
  const labels = states.map(({ name, visits }) => labelOf(name, Math.sqrt(visits / most)));
  const { centres, curves, width, height } = layOut(picture, labels);
  const boxes = labels.map((label, i) => ({ ...label, x: Math.round(centres[i]!.x), y: Math.round(centres[i]!.y) }));
  const middles = new Map([...curves].map(([{ from, to }, curve]) => [`${from} ${to}`, middleOf(curve)]));
  const paths = transitions.map((each) => {
    const { from, to } = each;
    const [curve, own, back] = [curves.get(each), middles.get(`${from} ${to}`)!, middles.get(`${to} ${from}`)];
    const hidden = curve && back && from !== to && Math.hypot(own.x - back.x, own.y - back.y) < APART;
    return curve && !hidden ? `M${at(curve[0]!)}C${curve.slice(1).map(at).join(' ')}` : bowed(boxes[from]!, boxes[to]!);
  });
  return { ...picture, width, height, boxes, paths };
}
