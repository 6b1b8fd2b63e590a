// The programs that a shell command runs. A parser tells them from quotes, comments and here-documents.
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';
import { resolved } from './paths.js';

/** One program of a compound command, without what only launches it, such as `sudo`. */
export interface Invocation {
  program: string;
  args: string[];
  /** What a here-document or an `echo` before the pipe gives it to read. */
  input: string;
  /** The files that its output is redirected to. */
  outputs: string[];
  /** Where it runs, as far as the command itself says. */
  directory: string;
  /** The program before it in a pipeline. */
  piped: Invocation | undefined;
}

const SHELL = /^(?:(?:ba|z|da)?sh|powershell|pwsh|cmd)$/;
const LAUNCHER = /^(?:sudo|doas|env|nohup|nice|timeout|command|exec|xargs|npx|bunx)$/;
/** A launcher's own flags, settings and durations. */
const LAUNCHER_WORD = /^(?:-|\w+=|\d+[smh]?$|\{\}$)/;
/** These run the rest of their words in a container. */
const CONTAINED = /^(?:psql|mysql|mariadb|mongosh|redis-cli|dropdb)$/;
/** The lines after such a command are a file's text. */
const EDITOR = /^\s*(?:edit|insert|append|str_replace|apply_?patch)\s/;
/** In these commands a backslash parts folders, and escapes nothing. */
const WINDOWS = /\b(?:remove-item|new-item|set-location)\b|\b(?:rd|rmdir|del) \/[sqf]\b|\s-recurse\b/i;
const VARIABLE = /\$(?:(\w+)|\{(\w+)\})/g;
/** Each shell or substitution within another is parsed afresh, so their depth bounds the work. */
const DEEPEST = 8;
const LONGEST_VALUE = 200;

const programName = (word: string): string =>
  word
    .slice(word.lastIndexOf('/') + 1)
    .toLowerCase()
    .replace(/\.exe$/, '');

function withoutLaunchers(words: string[]): string[] {
  const client = /^(?:docker|podman|kubectl)/.test(words[0] ?? '') && words.includes('exec');
  let at = client ? words.findLastIndex((word) => CONTAINED.test(word)) : 0;
  if (at < 0) return words;
  while (LAUNCHER.test(programName(words[at] ?? ''))) {
    at++;
    while (LAUNCHER_WORD.test(words[at] ?? '')) at += /^-[ug]$/.test(words[at]!) ? 2 : 1;
  }
  return words.slice(at);
}

/** The parser slows down on substitutions that never close, so a count of brackets turns those away first. */
function nestsTooDeeply(text: string): boolean {
  let open = 0;
  for (const [bracket] of text.matchAll(/[$<>][({]|[)}]/g)) {
    open = Math.max(0, open + (bracket.length > 1 ? 1 : -1));
    if (open > 2 * DEEPEST) return true;
  }
  return false;
}

class Walk {
  readonly found: Invocation[] = [];
  private readonly variables = new Map([['HOME', '~']]);

  constructor(private directory: string) {}

  script(text: string, depth: number): void {
    if (EDITOR.test(text)) return;
    if (nestsTooDeeply(text)) throw new RangeError('the command is nested too deeply');
    this.visit(parse(WINDOWS.test(text) ? text.replaceAll('\\', '/') : text), depth);
  }

  private visit(node: SyntaxNode, depth: number, piped?: Invocation): Invocation | undefined {
    if (depth > DEEPEST) throw new RangeError('the command is nested too deeply');
    // A function that is only defined has not run.
    if (node.type === 'Function') return undefined;
    const { directory } = this;
    let last: Invocation | undefined;
    forEachChild(node, (child) => {
      last = this.visit(child, node.type === 'Script' ? depth + 1 : depth, node.type === 'Pipeline' ? last : undefined);
    });
    if (node.type === 'Subshell') this.directory = directory;
    if (node.type === 'Assignment' && node.value.type === 'Word')
      this.variables.set(node.name, this.expand(node.value.value).slice(0, LONGEST_VALUE));
    return node.type === 'Command' ? this.command(node, depth, piped) : undefined;
  }

  private expand(word: string): string {
    return word.replace(VARIABLE, (whole, bare, braced) => this.variables.get(bare ?? braced) ?? whole);
  }

  private command({ name, args: given, redirects }: Command, depth: number, piped?: Invocation): Invocation {
    const words = [name?.value ?? '', ...given.map((word) => (word.type === 'Word' ? word.value : word.text))];
    const [first = '', ...args] = withoutLaunchers(words.map((word) => this.expand(word)));
    const [program, outputs] = [programName(first), [] as string[]];
    let input = piped && /^(?:echo|printf|cat)$/.test(piped.program) ? piped.input || piped.args.join(' ') : '';
    for (const redirect of redirects) {
      if (redirect.type === 'HereDoc') input = redirect.body.text;
      else if (redirect.type === 'HereString') input = redirect.target?.value ?? '';
      else if (redirect.operator.endsWith('>') && redirect.target) outputs.push(redirect.target.value);
    }
    const invocation = { program, args, input, outputs, directory: this.directory, piped };
    this.found.push(invocation);
    if (/^(?:cd|pushd|set-location)$/.test(program)) this.directory = resolved(this.directory, args.at(-1) ?? '~');
    if (SHELL.test(program)) {
      const flag = args.findIndex((word) => /^(?:-[eilux]{0,4}c|-command|\/c)$/i.test(word));
      if (flag >= 0 || args.length === 0) this.script(flag < 0 ? input : args.slice(flag + 1).join(' '), depth);
    }
    return invocation;
  }
}

/** Each program of a command, in order. Nothing, if it is nested too deeply to be read. */
export function invocationsIn(command: string, directory: string): Invocation[] | undefined {
  const walk = new Walk(directory);
  try {
    walk.script(command, 0);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
  return walk.found;
}

export const operandsOf = (args: readonly string[]): string[] => args.filter((word) => word !== '' && word[0] !== '-');

export const hasFlag = (args: readonly string[], flag: RegExp): boolean => args.some((word) => flag.test(word));

/** The values of the flags that fit a pattern, as `--flag value` or `--flag=value`. */
export const valuesOf = (args: readonly string[], flag: RegExp): string[] =>
  args.flatMap((word, i) => {
    const name = word.split('=', 1)[0]!;
    return flag.test(name) ? (name === word ? (args[i + 1] ?? []) : word.slice(name.length + 1)) : [];
  });

/** Git's subcommand with its arguments, and the folder that `-C` gives it. */
export function gitCommand({ args, directory }: Invocation): { verb: string; rest: string[]; directory: string } {
  let [at, where] = [0, directory];
  for (; args[at]?.startsWith('-'); at += /^-[Cc]$/.test(args[at]!) ? 2 : 1)
    if (args[at] === '-C') where = resolved(where, args[at + 1] ?? '');
  return { verb: args[at] ?? '', rest: args.slice(at + 1), directory: where };
}
