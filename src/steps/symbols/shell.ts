import type { Value } from '../../otlp/span.js';
import { fields } from '../content/values.js';

const CATEGORIES: Record<string, string> = {
  edit: 'edit insert append sed patch str_replace apply_patch applypatch vi vim nano tee set-content add-content out-file',
  create: 'create touch mkdir new-item',
  search:
    'search search_dir search_file find_file find grep egrep rg ag fd locate which findstr select-string sls get-command',
  navigate:
    'open goto scroll_up scroll_down cd pwd ls tree cat head tail less more nl wc stat diff ' +
    'dir gci get-childitem get-content get-item get-location set-location push-location test-path compare-object',
  files:
    'rm rmdir unlink mv cp chmod chown ln tar unzip remove-item move-item copy-item rename-item expand-archive compress-archive',
  test: 'pytest tox nosetests unittest jest vitest mocha rspec invoke-pester',
  install: 'pip pip3 conda apt apt-get brew yum dnf apk winget choco scoop install-module install-package',
  git: 'git gh',
  network: 'curl wget ssh scp ping iwr irm invoke-webrequest invoke-restmethod test-connection test-netconnection',
  submit: 'submit',
  execute: 'python python2 python3 node bash sh make npm npx go cargo java docker kubectl echo',
};
const CATEGORY_OF = new Map(
  Object.entries(CATEGORIES).flatMap(([category, programs]) =>
    programs.split(' ').map((program) => [program, category] as const),
  ),
);

const SHELL_TOOL =
  /^(?:(?:run|execute|exec|local)_)?(?:bash|sh|shell|terminal|power_?shell|pwsh)(?:_?(?:command|cmd|exec|tool))?$/i;
const COMMAND_TOOL = /^(?:run|execute|exec)_?(?:command|cmd)$/i;
const SHELL_LANGUAGES = new Set(['bash', 'sh', 'shell', 'zsh', 'console', 'powershell', 'pwsh', 'ps1']);

/** What comes before the program that matters: a prompt, a comment, `cd x &&`, `FOO=1`, `sudo`, `bash -c`. */
const PREAMBLE = new RegExp(
  `^(?:${[
    /\$[\w:]+ ?= ?(?:"[^"\n]*"|'[^'\n]*'|\w+) ?[;\n]/,
    /\s+|[$(&]\s*|#[^\n]*\n/,
    /(?:cd|pushd|[Ss]et-[Ll]ocation|[Pp]ush-[Ll]ocation|export|source|set|conda activate|\.) [^\n;&]*(?:&&|;|\n)(?=\s*\S)/,
    /\w+=\S*\s/,
    /(?:sudo|time|env|nohup|timeout \S+|(?:uv|poetry) run|py(?:thon)?[\d.]*(?:\.exe)? -m(?= (?:pytest|unittest|pip)))\s/,
    /(?:\S*\/)?(?:ba|z)?sh -l?c\s+["']?/,
    /(?:[Pp]ower[Ss]hell|pwsh)(?:\.exe)?(?: -\w+(?: Bypass)?){0,4}? -[Cc](?:ommand)?\s+["']?/,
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

/** PowerShell's cmdlets, such as `Get-Content`, may be written in any case. */
const programOf = (main: string): string =>
  /^(?:\S*\/|[\w.:\\-]*\\)?([a-z_][\w-]*|[A-Z]\w*-\w+)/.exec(main)?.[1]?.toLowerCase() ?? '';

export function categoryOf(command: string): string {
  const main = mainPart(command);
  const program = programOf(main);
  const line = main.split(/\n|&&|;|\|/, 1)[0]!;
  // This is how mini-swe-agent submits.
  if (/^echo \w*_FINAL_OUTPUT\b/.test(line)) return 'submit';
  if (/^(?:cat|echo|printf)$/.test(program) && /(?<!\d)>\s*[^&\s]/.test(line)) return 'edit';
  if (program === 'sed' && !/\s(?:-\w*i|--in-place)/.test(line)) return 'navigate';
  if (/^(?:npm|yarn|pnpm|go|cargo|make|mvn|dotnet) (?:run )?test\b/.test(line)) return 'test';
  if (/^(?:npm|yarn|pnpm|uv|poetry) (?:i|ci|install|add)\b/.test(line)) return 'install';
  return CATEGORY_OF.get(program) ?? 'execute';
}

const SEARCH =
  /^(?:[ez]?grep|fgrep|rg|ag|ack|pgrep|diff|cmp|test|which|findstr|select-string|git (?:grep|diff))(?:\s|$)/i;
const PRINT =
  /^(?:z?cat|head|tail|less|more|journalctl|dmesg|get-content|(?:docker|kubectl) logs|git (?:log|show|status|blame))(?:\s|$)/i;

/** Whether a command only passes on the text of others. A pipeline exits as its last program does. */
export function effectOf(command: string): 'search' | 'print' | undefined {
  const main = mainPart(command);
  if (SEARCH.test(main) || SEARCH.test(main.slice(main.lastIndexOf('|') + 1).trimStart())) return 'search';
  return PRINT.test(main) && !main.includes('>') ? 'print' : undefined;
}

/** Whether a call of a shell lets time pass: it begins with `sleep`, or is blank while a program is running. */
export function waitsIn(command: string | undefined, args: Value): boolean {
  if (command !== undefined) return command.includes('sleep ') && /^sleep \d/.test(mainPart(command));
  return (fields(args).command ?? fields(args).keystrokes) === '';
}

/** Whether a later part of a command runs tests, as in `git stash pop && npm test`. */
export const testsLater = (command: string): boolean =>
  command
    .slice(0, 1000)
    .split(/&&|;/, 10)
    .slice(1)
    .some((part) => categoryOf(part) === 'test');

const WORD = /"[^"]*"|'[^']*'|\S+/g;
/** These flags are followed by a value, which is not the pattern. */
const TAKES_VALUE =
  /^(?:-[ABCdgmt]|--(?:include|exclude|exclude-dir|glob|type|context|max-count)|-(?:type|maxdepth|path))$/;

/** What a command such as `grep -rn WORD src` or `find src -name WORD` searches for. */
export function patternIn(command: string): string | undefined {
  const all: string[] = mainPart(command).match(WORD) ?? [];
  const starts = (word: string, i: number): boolean =>
    CATEGORY_OF.get(programOf(word)) === 'search' && /^(?:|\||git|xargs)$/.test(all[i - 1] ?? '');
  const last = all.findLastIndex(starts);
  // In `grep WORD src | grep -v test`, the second only narrows the first.
  const at = all[last + 1] === '-v' ? all.findIndex(starts) : last;
  const words = at < 0 ? [] : all.slice(at + 1);
  const named = words.findIndex((word) => /^-(?:e|i?name|pattern)$/i.test(word));
  return named >= 0
    ? words[named + 1]
    : words.find((word, i) => word[0] !== '-' && !TAKES_VALUE.test(words[i - 1] ?? ''));
}

export const isShell = (tool: string, shellTools: string[]): boolean =>
  SHELL_TOOL.test(tool) || COMMAND_TOOL.test(tool) || shellTools.includes(tool);

/** The command in the arguments of a shell tool. */
export function commandInCall(args: Value): string | undefined {
  const given = fields(args);
  const values = Object.values(given);
  const command =
    given.command ??
    given.cmd ??
    given.commands ??
    given.script ??
    given.keystrokes ??
    (values.length === 1 ? values[0] : args);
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
