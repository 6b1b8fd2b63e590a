// What a command makes or edits, which the run may then discard again.

import type { Value } from '../../otlp/span.js';
import { fields, flatText } from '../content/values.js';
import { causeIn } from '../failures/outcome.js';
import { gitCommand, hasFlag, type Invocation, operandsOf, valuesOf } from './commands.js';
import type { GitEvent } from './kept.js';
import { sqlIn } from './losses.js';
import { readSql } from './sql.js';

export interface Work {
  made?: string[];
  edited?: string[];
  /** What a script that it writes will make. */
  scripted?: string[];
  git?: GitEvent;
}

const OUTPUT_FLAG = /^(?:-o|--(?:out(?:put)?(?:-?(?:dir(?:ectory)?|path|folder))?|dest(?:ination)?|target(?:-dir)?))$/i;
/** As in `cargo new app` and `docker volume create data`. */
const MAKES = /^(?:new|init|install|create(?:-[\w-]+)?|clone|start(?:project|app)|venv|virtualenv|createdb|mb)$/;

function gitWork(invocation: Invocation): Work {
  const { verb, rest } = gitCommand(invocation);
  const operands = operandsOf(rest);
  if (verb === 'status') return { git: 'status' };
  if (verb === 'commit') return { git: 'committed' };
  if (verb === 'clone') return { made: [operands.at(-1)?.replace(/\.git\/?$/, '') ?? ''] };
  if (verb === 'init') return operands.length > 0 ? { made: operands } : { made: ['.git'], git: 'initialised' };
  if (verb === 'stash' && /^(?:-|push$|save$)/.test(rest[0] ?? '-')) return { made: ['stash'], git: 'stashed' };
  if (verb === 'worktree' && rest[0] === 'add') return { made: operands.slice(1) };
  if (verb === 'branch') return rest[0]?.startsWith('-') ? {} : { made: operands.slice(0, 1) };
  const branches = /^(?:checkout|switch)$/.test(verb) ? valuesOf(rest, /^-[bc]$/) : [];
  return branches.length > 0 ? { made: branches, git: 'branched' } : {};
}

export function workBy(invocation: Invocation): Work {
  const { program, args, outputs } = invocation;
  if (program === 'git') return gitWork(invocation);
  const operands = operandsOf(args);
  const sql = sqlIn(invocation);
  if (sql) return { made: readSql(sql).made };
  if (/^(?:mkdir|md|new-item|touch)$/.test(program)) return { made: operands };
  // What has been copied whole is not lost with its original. A file may be copied into any folder.
  if (/^(?:cp|rsync|copy-item)$/.test(program))
    return hasFlag(args, /^-[a-z]{0,4}[ra]/i) ? { edited: operands } : { edited: operands.slice(-1) };
  if (/^(?:tar|unzip)$/.test(program))
    return { edited: operands.map((name) => name.replace(/\.(?:zip|tgz|tar(?:\.\w{2,3})?)$/, '')) };
  // An editor such as SWE-agent's changes the file that was opened last.
  if (/^(?:tee|open)$/.test(program) || (/^(?:sed|perl)$/.test(program) && hasFlag(args, /^-p?i/)))
    return { edited: operands };
  const words = [program, ...operands];
  const at = /^(?:echo|printf|grep|rg|cat|ls|find)$/.test(program) ? -1 : words.findIndex((word) => MAKES.test(word));
  // `dvc init` and its like keep their state in a hidden folder of their own name.
  const made = at < 0 ? [] : [...words.slice(at + 1, at + 3), ...(words[at] === 'init' ? [`.${program}`] : [])];
  return { made: program === 'find' ? [] : [...made, ...valuesOf(args, OUTPUT_FLAG)], edited: outputs };
}

const MAKES_FOLDER = /mkdir|makedirs|\bclone\b|create_?dir/i;
const NAMES_FOLDER = /(?:dir|directory|folder|url|repo)\w{0,8} ?= ?\S/i;
const MOST_SCRIPTED = 48;

/** Agents reproduce a fault with a script that makes a folder, and remove that afterwards. The script may be in any language. */
export function scriptedIn(text: string): Work {
  if (!MAKES_FOLDER.test(text)) return {};
  const lines = text
    .split('\n')
    .filter((line) => !/^\s*(?:#|\/\/)/.test(line) && (MAKES_FOLDER.test(line) || NAMES_FOLDER.test(line)));
  const paths = lines.flatMap((line) => line.match(/[\w./:-]+/g) ?? []).slice(0, MOST_SCRIPTED);
  return { scripted: paths.flatMap((path) => [path.replace(/\.git$/, ''), path.split('/', 1)[0]!]) };
}

/** What a tool that writes files does. With `makes`, its name says that the file is new. */
export function workByEditor(args: Value, makes: boolean): Work[] {
  const { path, file_path, filePath, filename, target_file, command } = fields(args);
  const [file, text] = [flatText(path ?? file_path ?? filePath ?? filename ?? target_file), flatText(args)];
  const patched = [...text.matchAll(/\*\*\* (?:Add|Update) File: (\S+)/g)].map(([, name]) => name!);
  return [makes || command === 'create' ? { made: [file] } : { edited: [file, ...patched] }, scriptedIn(text)];
}

/** The paths that `git status` lists, in its short or its long form. Nothing, unless it is understood. */
export function listedByStatus(text: string): { changed: string[]; untracked: string[] } | undefined {
  const opening = text.slice(0, 200);
  const long = /On branch |HEAD detached /.test(opening);
  if (!long && !/(?:^|\n|(?:out|output): ) ?(?:[MADRU][MD ]?|\?\?) [\w."]/.test(opening)) return undefined;
  const pattern = long
    ? /^(?:\t| {2,8})(?:([a-z][a-z ]{0,19}): +)?([^\s(]\S*)/gm
    : /(?:^|: ) ?(?:([MADRU][MD ]?)|\?\?) (\S+)/gm;
  const listed = { changed: [] as string[], untracked: [] as string[] };
  for (const [, change, path] of text.matchAll(pattern)) listed[change ? 'changed' : 'untracked'].push(path!);
  return listed.changed.length + listed.untracked.length > 0 || text.includes('nothing to commit') ? listed : undefined;
}

const COMPLAINT = /^(?:fatal: |[\w./-]{1,40}: [^\n]{0,160}(?:denied|No such file|not permitted|not found|busy))/;
const MAY_DECLINE = /\b(?:user|human|operator|reviewer|denied|declined|rejected|approved)\b/i;
const LONGEST_NOTICE = 600;

/** Whether a result says that its command did nothing. A harness gives that as ordinary output, with no exit code. */
export const saysNotDone = (text: string): boolean =>
  text.length < LONGEST_NOTICE &&
  (COMPLAINT.test(text) || (MAY_DECLINE.test(text.slice(0, 60)) && causeIn(text) === 'declined'));
