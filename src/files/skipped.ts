// Why a file can be passed over without stopping the command.
import { DecodeError } from '../otlp/limits.js';

/** The file holds something other than spans. */
export class NotSpans extends DecodeError {}

/** It cannot be read now, and nothing is wrong with it. */
export class Unavailable extends Error {}

/** Claude Code saves long results here, and they may look like anything. */
const SAVED_RESULT = /[\da-f-]{36}[\\/]tool-results[\\/]/;
const HARBOR_FOLDER = /^(?:.*[\\/])?agent[\\/]/;

/** Gives whether a file only repeats a part of a log among these. Harbor keeps an agent's own logs beside the trajectory that it makes of them. */
export function repeatsAmong(names: readonly string[]): (name: string) => boolean {
  const trajectories = new Set(names.filter((name) => name.endsWith('trajectory.json')));
  return (name) => {
    const [folder] = HARBOR_FOLDER.exec(name) ?? [];
    const converted =
      folder && trajectories.has(`${folder}trajectory.json`) && !name.startsWith(`${folder}trajectory.`);
    return converted || SAVED_RESULT.test(name);
  };
}

const EXAMPLES = 3;

/** What was left out over many files, reported once for each kind. */
export class Omissions {
  private readonly others: string[] = [];
  private readonly warnings = new Map<string, { files: number; last: string }>();

  constructor(private readonly print: (message: string) => void) {}

  skip(file: string): void {
    this.others.push(file);
  }

  warn(message: string, file: string, line: number): void {
    const known = this.warnings.get(message);
    if (!known) this.print(`${file}:${line}: ${message}`);
    if (known?.last !== file) this.warnings.set(message, { files: (known?.files ?? 0) + 1, last: file });
  }

  end(): void {
    for (const [message, { files }] of this.warnings)
      if (files > 1) this.print(`in ${files.toLocaleString('en')} files in all: ${message}`);
    const { length } = this.others;
    const more = length > EXAMPLES ? ` and ${(length - EXAMPLES).toLocaleString('en')} more` : '';
    const names = this.others.slice(0, EXAMPLES).join(', ');
    if (length > 0)
      this.print(
        `skipped ${names}${more}, which ${length > 1 ? 'hold' : 'holds'} no spans, transcripts or sessions of ${length > 1 ? 'their' : 'its'} own`,
      );
  }
}
