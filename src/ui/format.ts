// How figures, names, links and problems are written, in pages, commands and messages alike.
import type { Problem } from '../insights/problems/schema.js';
import { errorName } from '../steps/failures/error-class.js';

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

/** With its date, unless that is today. */
function utcTime(time: string): string {
  const [day, today] = [time.slice(0, 10), new Date().toJSON().slice(0, 10)];
  return `${day === today ? '' : `${day} `}${time.slice(11, 16)} UTC`;
}

/** For example `get_order: unavailable (503) in 60 runs since 14:02 UTC`. */
export function errorText(problem: Problem, timeText: (time: string) => string = utcTime): string | undefined {
  const { finding, tool = 'the model', errorClass, errorStatus, errorRuns, errorSince } = problem;
  if (!errorClass || errorClass === 'other') return undefined;
  const error = errorName({ class: errorClass, status: errorStatus });
  const since = errorSince ? ` since ${timeText(errorSince)}` : '';
  // An unusual run has its sign where others have a tool.
  return `${finding === 'unusual' ? '' : `${tool}: `}${error} in ${runsOf(errorRuns!)}${since}`;
}

export const relatedText = ({ related }: Problem): string | undefined =>
  related && `It led to ${related.map((each) => `${problemName(each)} in ${runsOf(each.runs)}`).join(', ')}.`;

export function durationText(seconds: number): string {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${whole(Math.round(seconds / 3600))} h`;
}

/** Whose fault it was and the time that it cost, as far as those are known. */
export const lossText = ({ agentAtFault, secondsLost }: Pick<Problem, 'agentAtFault' | 'secondsLost'>): string =>
  [agentAtFault && `The agent at fault is ${agentAtFault}.`, secondsLost && `Time lost: ${durationText(secondsLost)}.`]
    .filter(Boolean)
    .join(' ');
