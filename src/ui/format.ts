// How figures, names and links are written, in pages and in messages alike.

/** Control characters cannot be shown, and those that turn the text's direction could disguise a name. */
export const visible = (text: string): string => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

export const percent = (share: number): string =>
  share > 0 && share < 0.0005 ? 'under 0.1%' : `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
export const whole = (count: number): string => count.toLocaleString('en');
export const runsOf = (count: number, kind = ''): string =>
  `${whole(count)} ${kind && `${kind} `}run${count === 1 ? '' : 's'}`;

/** In the reader's own time zone. */
export const timeOf = (time: string | null | undefined): string =>
  time ? new Date(time).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'short' }) : 'an unknown time';

export const problemName = ({ finding, rule, tool }: { finding?: string; rule?: string; tool?: string }): string =>
  `${finding}${rule ? ` ${rule}` : ''}${tool ? ` (${tool})` : ''}`;

/** Any other scheme could run as a script. */
export const linkTemplate = (url: string | undefined): string | undefined =>
  /^https?:\/\//i.test(url ?? '') ? url : undefined;

export const traceLink = (template: string, trace: string): string =>
  template.replaceAll('{trace_id}', encodeURIComponent(trace));
