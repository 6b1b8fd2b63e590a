import { writeWhole } from '../files/write.js';

/** Names come from spans, and must not be able to move the cursor or recolour the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

export const oneLine = (text: string): string => text.replaceAll('\n', ' ');

const CLEAR_LINE = '\r\u001b[K';

/** Says something to the person at the terminal, leaving standard output for results. */
export function tell(message: string): void {
  process.stderr.write(`${process.stderr.isTTY ? CLEAR_LINE : ''}${printable(message)}\n`);
}

export const warn = (message: string): void => tell(`warning: ${message}`);

/** A line that the next one replaces. It is shown only on a terminal. */
export function status(message: string): void {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + printable(message));
}

/** Writes a command's answer to standard output: as JSON if `--json` was given, and otherwise as the lines that `describe` gives. */
export const printAnswer = <Answer>(
  answer: Answer,
  { json }: { json?: boolean },
  describe: (answer: Answer) => string[],
): Promise<void> =>
  writeWhole('-', [`${json ? JSON.stringify(answer, null, 2) : printable(describe(answer).join('\n'))}\n`]);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
