import { writeWhole } from '../files/write.js';
import { printable } from './terminal.js';

/** Writes a command's answer to standard output: as JSON if `--json` was given, and otherwise as `describe` words it. */
export const printAnswer = <Answer>(
  answer: Answer,
  { json }: { json?: boolean },
  describe: (answer: Answer) => string,
): Promise<void> => writeWhole('-', [`${json ? JSON.stringify(answer, null, 2) : printable(describe(answer))}\n`]);
