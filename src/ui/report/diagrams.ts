import { percent, visible } from '../format.js';
import { thicknessOf } from '../picture/lines.js';
import { type Machine, toneOf } from './machine.js';

const COLOURS = { worse: '#c4261d', bad: '#d97706', plain: '#7b8494', good: '#1f6fd0' };

type Named = { name: string; machine: Machine };

export function toMermaid(agents: readonly Named[]): string {
  // Mermaid reads markup and directives even within quotes, so all punctuation but a little becomes an entity.
  const label = (text: string): string =>
    `"${visible(text).replace(/(?<![a-z\d])_|[!-,:-@[-^`{-~]/gi, (mark) => `#${mark.charCodeAt(0)};`)}"`;
  const links: string[] = [];
  const lines = agents.flatMap(({ name, machine }, a) => [
    `  subgraph agent${a}[${label(name)}]`,
    ...machine.states.map((state, i) => `    a${a}s${i}(${label(state.name)})`),
    ...machine.transitions.map((each) => {
      const style = `stroke:${COLOURS[toneOf(each)]},stroke-width:${thicknessOf(each, machine)}px`;
      links.push(`  linkStyle ${links.length} ${style}`);
      return `    a${a}s${each.from} ${each.rare ? '-.->' : '-->'}|"${percent(each.share)}"| a${a}s${each.to}`;
    }),
    '  end',
  ]);
  return `${['flowchart TB', ...lines, ...links].join('\n')}\n`;
}

export function toDot(agents: readonly Named[]): string {
  // Graphviz reads entities and backslash escapes in a label.
  const label = (text: string): string => `"${visible(text).replaceAll('&', '&amp;').replace(/["\\]/g, '\\$&')}"`;
  const lines = agents.flatMap(({ name, machine }, a) => [
    `  subgraph cluster_${a} {`,
    `    label=${label(name)};`,
    ...machine.states.map((state, i) => `    a${a}s${i} [label=${label(state.name)}];`),
    ...machine.transitions.map((each) => {
      const style = `color="${COLOURS[toneOf(each)]}", penwidth=${thicknessOf(each, machine)}${each.rare ? ', style=dashed' : ''}`;
      return `    a${a}s${each.from} -> a${a}s${each.to} [label="${percent(each.share)}", ${style}];`;
    }),
    '  }',
  ]);
  return `${['digraph machine {', '  node [shape=box, style=rounded];', ...lines, '}'].join('\n')}\n`;
}
