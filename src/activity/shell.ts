import type { Value } from '../otlp/span.js';
import { fields } from './values.js';

const CATEGORIES: Record<string, string> = {
  edit: 'edit insert append sed patch str_replace apply_patch applypatch vi vim nano tee',
  create: 'create touch mkdir',
  search: 'search search_dir search_file find_file find grep egrep rg ag fd locate which',
  navigate: 'open goto scroll_up scroll_down cd pwd ls tree cat head tail less more nl wc stat diff',
  files: 'rm rmdir unlink mv cp chmod chown ln tar unzip',
  test: 'pytest tox nosetests unittest jest vitest mocha rspec',
  install: 'pip pip3 conda apt apt-get brew yum dnf apk',
  git: 'git gh',
  network: 'curl wget ssh scp ping',
  submit: 'submit',
  execute: 'python python2 python3 node bash sh make npm npx go cargo java docker kubectl echo',
};
const CATEGORY_OF = new Map(
  Object.entries(CATEGORIES).flatMap(([category, programs]) =>
    programs.split(' ').map((program) => [program, category] as const),
  ),
);

const SHELL_TOOL = /^(?:(?:run|execute|exec|local)_)?(?:bash|sh|shell|terminal)(?:_(?:command|cmd|exec|tool))?$/i;
const COMMAND_TOOL = /^(?:run|execute|exec)_?(?:command|cmd)$/i;
const SHELL_LANGUAGES = new Set(['bash', 'sh', 'shell', 'zsh', 'console']);

/** What comes before the program that matters: a prompt, a comment, `cd x &&`, `FOO=1`, `sudo`, `bash -c`. */
const PREAMBLE = new RegExp(
  `^(?:${[
    /\s+|[$(]\s*|#[^\n]*\n/,
    /(?:cd|pushd|export|source|set|conda activate|\.) [^\n;&]*(?:&&|;|\n)(?=\s*\S)/,
    /\w+=\S*\s/,
    /(?:sudo|time|env|nohup|timeout \S+|(?:uv|poetry) run|python[\d.]* -m(?= (?:pytest|unittest|pip)))\s/,
    /(?:\S*\/)?(?:ba|z)?sh -l?c\s+["']?/,
  ]
    .map(({ source }) => source)
    .join('|')})`,
);

/** A command from its real program on. Only the start is kept, so that the patterns stay cheap. */
function mainPart(command: string): string {
  let rest = command.slice(0, 1000);
  for (let skip = PREAMBLE.exec(rest); skip; skip = PREAMBLE.exec(rest)) rest = rest.slice(skip[0].length);
  return rest;
}

const programOf = (main: string): string => /^(?:\S*\/)?([a-z_][\w-]*)/.exec(main)?.[1] ?? '';

export function categoryOf(command: string): string {
  const main = mainPart(command);
  const program = programOf(main);
  const line = main.split(/\n|&&|;|\|/, 1)[0]!;
  if (/^(?:cat|echo|printf)$/.test(program) && /(?<!\d)>\s*[^&\s]/.test(line)) return 'edit';
  if (program === 'sed' && !/\s(?:-\w*i|--in-place)/.test(line)) return 'navigate';
  if (/^(?:npm|yarn|pnpm|go|cargo|make|mvn) (?:run )?test\b/.test(line)) return 'test';
  if (/^(?:npm|yarn|pnpm|uv|poetry) (?:i|ci|install|add)\b/.test(line)) return 'install';
  return CATEGORY_OF.get(program) ?? 'execute';
}

/** The command in the arguments of a shell tool. */
export function commandInCall(tool: string, args: Value | undefined, shellTools: string[]): string | undefined {
  if (args === undefined) return undefined;
  if (!SHELL_TOOL.test(tool) && !COMMAND_TOOL.test(tool) && !shellTools.includes(tool)) return undefined;
  const given = fields(args);
  const values = Object.values(given);
  const command =
    given.command ?? given.cmd ?? given.commands ?? given.script ?? (values.length === 1 ? values[0] : args);
  const words = Array.isArray(command) ? command : [command];
  return (words.every((word) => typeof word === 'string') && words.join(' ').trim()) || undefined;
}

/**
 * The command in a reply's last code block. A block without a language counts only if it opens with a program that
 * we know, or ends the reply and looks like a command: chat replies hold code blocks too.
 */
export function commandInText(text: string): string | undefined {
  // A search forwards is several times faster than one backwards, and most replies have no block.
  if (!text.includes('```')) return undefined;
  const close = text.lastIndexOf('```');
  const open = close < 3 ? -1 : text.lastIndexOf('```', close - 3);
  if (open < 0) return undefined;
  const block = text.slice(open + 3, close);
  const language = /^([\w+-]*)[ \t]*\r?\n/.exec(block)?.[1] ?? '';
  const command = block.slice(language.length).trim();
  if (language) return (SHELL_LANGUAGES.has(language.toLowerCase()) && command) || undefined;
  const main = mainPart(command);
  if (!/^[a-z./~][^\s:=(]*(?:\s|$)/.test(main)) return undefined;
  return CATEGORY_OF.has(programOf(main)) || !text.slice(close + 3).trim() ? command : undefined;
}
