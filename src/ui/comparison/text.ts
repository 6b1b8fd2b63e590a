import { visible } from '../format.js';
import type { Outline } from './outline.js';

export function toText({ title, summary, lists, notes }: Outline): string {
  const paragraphs = lists.map(({ title, items }) => [
    title,
    ...items.flatMap(({ direction, text, details }) => [
      `  ${direction?.padEnd(9) ?? ''}${text}`,
      ...details.map((detail) => `${' '.repeat(direction ? 13 : 4)}${detail}`),
    ]),
  ]);
  return [[title, summary], ...paragraphs, notes].map((lines) => lines.map(visible).join('\n')).join('\n\n');
}

/** Markup, links, mentions and references all need punctuation, and a forge reads none of them within code. */
const escaped = (text: string): string =>
  visible(text).replace(/\S+/g, (word) =>
    /^\(?(?:[\p{L}\p{N}]+(?:'s)?|\d+(?:[.,]\d+)+%?|\d+%|[→…+]|--json)[.,:;)]{0,2}$/u.test(word)
      ? word
      : word.replace(/^(.+?)([,:;]?)$/, (_, name, after) => `\`${name.replaceAll('`', "'")}\`${after}`),
  );

export function toMarkdown({ title, summary, lists, notes }: Outline): string {
  const paragraphs = lists.flatMap(({ title, items }) => [
    `**${title}**`,
    items
      .flatMap(({ direction, text, details }) => [
        `- ${direction ? `**${direction}:** ` : ''}${escaped(text)}`,
        ...details.map((detail) => `  - ${escaped(detail)}`),
      ])
      .join('\n'),
  ]);
  return [`### ${escaped(title)}`, escaped(summary), ...paragraphs, escaped(notes.join(' '))].join('\n\n');
}
