// The shell command or the SQL in a tool's arguments.
import type { Value } from '../../otlp/span.js';
import { fields } from '../content/values.js';
import { wordsOf } from '../language/verbs.js';

const named = (tool: string, word: RegExp): boolean => wordsOf(tool).some((each) => word.test(each));
/** Such a tool reads a command or a statement, and does not run it. */
const onlyStudies = (tool: string): boolean =>
  named(tool, /^(?:explain|validate|check|checker|lint|format|parse|generate|suggest|save|search|preview|list|get)$/);

/** Wider than the tools whose steps are named by their command, since a wrong guess here only finds no command. */
export const mayRunShell = (tool: string): boolean =>
  named(tool, /^(?:bash|sh|zsh|shell|terminal|powershell|pwsh|cmd|commands?|exec|ssh|process)$|^(?:run|execute)$/) &&
  !onlyStudies(tool);

export const mayRunSql = (tool: string): boolean =>
  named(
    tool,
    /sql|^(?:db|database|postgres|bigquery|snowflake|duckdb|clickhouse|query|statement|execute|migration)$/,
  ) && !onlyStudies(tool);

const quoted = (word: Value): string => `'${String(word).replaceAll("'", "'\\''")}'`;

/** A list is a program with its arguments or, under `commands`, one command for each line. */
export function scriptIn(args: Value): string | undefined {
  const { command, cmd, commands } = fields(args);
  const given = command ?? cmd;
  if (Array.isArray(given)) return given.length === 1 ? String(given[0]) : given.map(quoted).join(' ');
  if (Array.isArray(commands)) return commands.join('\n');
  return typeof given === 'string' ? given : undefined;
}

export function directoryIn(args: Value | undefined): string {
  const { cwd, workdir, working_directory, working_dir, directory } = fields(args);
  const given = cwd ?? workdir ?? working_directory ?? working_dir ?? directory;
  return typeof given === 'string' ? given : '.';
}

export function statementsIn(args: Value): string | undefined {
  const { sql, query, sql_query, statement, statements, queries } = fields(args);
  const given = typeof args === 'string' ? args : (sql ?? query ?? sql_query ?? statement ?? statements ?? queries);
  return Array.isArray(given) ? given.join(';') : typeof given === 'string' ? given : undefined;
}
