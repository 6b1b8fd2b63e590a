import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { visible } from '../format.js';
import { at, bowed, type Drawing, thicknessOf } from '../picture/lines.js';
import { Table } from './text.js';

/** It scrolls rather than shrink its text below this share. On a phone it fits the width until it is enlarged. */
const MIN_SCALE = 0.7;

/** The arrowheads that every machine of a page shares. */
export const Arrows = (): VNode => (
  <svg class="defs" aria-hidden="true">
    <defs>
      {['worse', 'bad', 'plain', 'good', 'now'].map((tone) => (
        <marker
          id={`to-${tone}`}
          class={tone}
          viewBox="0 0 10 10"
          refX="1.5"
          refY="5"
          markerUnits="userSpaceOnUse"
          markerWidth="12"
          markerHeight="12"
          orient="auto"
        >
          <path d="M0 0L10 5L0 10z" />
        </marker>
      ))}
    </defs>
  </svg>
);

const classes = (...names: (string | false)[]): string => names.filter(Boolean).join(' ');

/** `way` holds the states of a run so far, from the start, with -1 for one that is not drawn. */
function Graph({ drawing, way }: { drawing: Drawing; way: number[] }): VNode {
  const { states, transitions, boxes, paths, width, height } = drawing;
  const taken = new Set(way.slice(1).map((to, i) => `${way[i]} ${to}`));
  const [last = -1, now = -1] = way.slice(-2);
  const edges = transitions.map((each, i) => {
    const { from, to, tone, rare, note } = each;
    const current = from === last && to === now;
    return (
      <path
        class={classes('edge', tone, rare && 'rare', taken.has(`${from} ${to}`) && 'past', current && 'now')}
        stroke-width={thicknessOf(each, drawing)}
        marker-end={`url(#to-${tone})`}
        d={paths[i]}
      >
        <title>{visible(`${states[from]!.name} → ${states[to]!.name}: ${note}`)}</title>
      </path>
    );
  });
  const unseen = last >= 0 && now >= 0 && !transitions.some(({ from, to }) => from === last && to === now);
  const size = { '--least': `${Math.round(MIN_SCALE * width)}px`, maxWidth: `${Math.round(width)}px` };
  return (
    <svg
      class="machine"
      role="img"
      aria-label="The state machine. The table of transitions below says the same."
      viewBox={`0 0 ${Math.ceil(width)} ${Math.ceil(height)}`}
      style={size}
    >
      {edges.toReversed()}
      {unseen && <path class="edge rare now" d={bowed(boxes[last]!, boxes[now]!)} />}
      {boxes.map(({ lines, font, ...box }, i) => (
        <g
          class={classes('state', i === 0 && 'start', states[i]!.tone, way.includes(i) && 'past', i === now && 'now')}
          transform={`translate(${at(box)})`}
          font-size={font}
        >
          <title>{visible(`${states[i]!.name}: ${states[i]!.note}`)}</title>
          <rect x={-box.width / 2} y={-box.height / 2} width={box.width} height={box.height} rx="7" />
          {lines.map((line, n) => (
            <text y={Math.round(1.2 * font * (n - (lines.length - 1) / 2) + 0.35 * font)}>{line}</text>
          ))}
        </g>
      ))}
    </svg>
  );
}

function keepInView(frame: HTMLElement): void {
  const [state, view] = [frame.querySelector('.state.now')?.getBoundingClientRect(), frame.getBoundingClientRect()];
  if (!state) return;
  if (state.left < view.left || state.right > view.right)
    frame.scrollLeft += state.left + state.width / 2 - view.left - view.width / 2;
  if (state.top < view.top || state.bottom > view.bottom)
    frame.scrollTop += state.top + state.height / 2 - view.top - view.height / 2;
}

interface Props {
  drawing: Drawing;
  /** The symbols of a run so far. */
  symbols?: string[];
  /** What stays right beside the picture, such as the controls that step through it. */
  children?: ComponentChildren;
}

export function Machine({ drawing, symbols = [], children }: Props): VNode {
  const { states, transitions, omitted, about, legend } = drawing;
  const frame = useRef<HTMLDivElement>(null);
  const placeOf = (symbol: string): number => states.findIndex(({ name }, i) => i > 0 && name === symbol);
  const way = symbols.length > 0 ? [0, ...symbols.map(placeOf)] : [];
  useEffect(() => keepInView(frame.current!), [drawing, way.join()]);
  const rare = transitions.filter((each) => each.rare).length;
  const rows = transitions.map(({ from, to, note }) => [states[from]!.name, states[to]!.name, note]);
  return (
    <div class="picture">
      <div class="stage">
        {children}
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
        <div class="frame" tabIndex={0} ref={frame}>
          <Graph drawing={drawing} way={way} />
        </div>
      </div>
      <label class="zoom">
        <input type="checkbox" /> Enlarge the machine
      </label>
      <ul class="legend">
        {Object.entries(legend).map(([tone, text]) => (
          <li>
            <span class={`swatch ${tone}`} /> {text}
          </li>
        ))}
      </ul>
      <p class="note">
        {about} {omitted > 0 && `${omitted} rarer states are left out. `}
        {rare > 0 && (
          <label>
            <input type="checkbox" class="unfold" /> Show {rare} rare transitions
          </label>
        )}
      </p>
      <details>
        <summary>The {transitions.length} transitions as a table</summary>
        <Table head={['From', 'To', 'Taken']} rows={rows} />
      </details>
    </div>
  );
}
