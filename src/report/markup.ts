/** Markup that is safe to put in a page. Any other value is text. */
export class Markup {
  constructor(readonly source: string) {}
}

type Part = Markup | string | number | false | undefined | null | readonly Part[];

/** Control characters cannot be shown, and those that turn the text's direction could disguise a name. */
export const visible = (text: string): string => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

function render(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(render).join('');
  return part || part === 0 ? visible(String(part)).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`) : '';
}

/** A template whose values are escaped, unless they are Markup themselves. */
export const html = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.reduce((source, string, i) => source + render(parts[i - 1]) + string));

export const table = (head: string[], rows: Part[][]): Markup =>
  html`<div class="scroll" tabindex="0"><table><thead><tr>${head.map((cell) => html`<th scope="col">${cell}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody></table></div>`;

export const percent = (share: number): string => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
export const whole = (count: number): string => count.toLocaleString('en');
export const runsOf = (count: number, kind = ''): string =>
  `${whole(count)} ${kind && `${kind} `}run${count === 1 ? '' : 's'}`;
