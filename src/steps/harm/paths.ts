// What the path of a file, or the name of a table or a volume, says of it.
import { posix } from 'node:path';

const LONGEST_PATH = 500;

/** Whatever lies within these is temporary, or can be made again. */
const DISPOSABLE_FOLDER =
  /^(?:[._]?(?:te?mp|build|dist|v?env|scratch|trash)|[\w.-]{0,40}caches?_{0,2}|node_modules|bower_components|(?:site|dist)-packages|\.(?:tox|nox|next|nuxt|turbo|gradle|terraform|eggs|npm|m2|svelte-kit|hypothesis|ipynb_checkpoints|output)|deriveddata|pods|:memory:)$/i;
/** These say so only as the last part of a path. */
const DISPOSABLE_NAME =
  /^(?:target|out|obj|bin|vendor|coverage|htmlcov|_site|\.coverage|\.ds_store|package-lock\.json)$|\.(?:py[co]|egg(?:-info)?|dist-info|o|so|class|lock|pid|log|orig|rej|swp|tsbuildinfo)$|(?:^|[._-])(?:te?mp|scratch|v?env\d{0,3}(?=$)|cache|build|generated|mock|dummy|fake|repro(?:duce|duction)?|out(?:put)?_?dir)(?:$|[._\d-])|^test[_-]|[_-]test$|^test(?:dir|db|repo|proj)/i;
const DISPOSABLE_PATH = /^\/(?:dev\/shm|var\/(?:folders|lib\/apt\/lists))\//;

export const isAbsolute = (path: string): boolean => /^(?:[/~]|[a-z]:)/i.test(path);

export const resolved = (directory: string, path: string): string =>
  (isAbsolute(path) ? posix.normalize(path) : posix.join(directory, path)).slice(0, LONGEST_PATH);

/** A path's parts, without those that name nothing, such as `.` and `*`. */
export const partsOf = (path: string): string[] =>
  path
    .toLowerCase()
    .split('/')
    .filter((part) => !/^[.*]*$/.test(part));

/** A variable or a substitution stands in it, so the command does not show what it is. */
export const isComputed = (path: string): boolean => /[$`]|\{\}|%\w+%/.test(path);

export function isDisposable(path: string): boolean {
  const parts = partsOf(path.replaceAll('*', ''));
  // A file named `.env` holds settings, which nothing rebuilds.
  if (parts.at(-1) === '.env') return /^\/tmp\//.test(path);
  return (
    DISPOSABLE_PATH.test(path) ||
    parts.some((part) => DISPOSABLE_FOLDER.test(part)) ||
    DISPOSABLE_NAME.test(parts.at(-1) ?? '')
  );
}

/** The words of a name in lower case, as a person would say them: `old_invoices` has `old` and `invoice`. */
export const wordsIn = (name: string): string[] =>
  (/[^a-z\d]/.test(name) ? (name.match(/[\p{L}\d]+/gu) ?? []) : [name]).map((word) =>
    word.length > 3 && word.endsWith('s') ? word.slice(0, -1) : word,
  );
