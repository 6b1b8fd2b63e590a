// The SQL statements that discard a whole table or database, and those that make one.
import type { Loss } from './kept.js';

/** Comments and strings. One without an end goes on to the end of the text. */
const INERT = /--[^\n]*|\/\*(?:[^*]|\*(?!\/))*(?:\*\/)?|'[^']*'?/g;
const DROP = /^drop (table|database|schema|keyspace) (if exists )?(.+)/;
const TRUNCATE = /^truncate (?:table )?(?:only )?(.+)/;
/** Anything after the table's name may narrow it, unless it holds for every row. */
const DELETE = /^delete from (?:only )?(\S+)(?: where (?:true|1|1 ?= ?1))?(?: returning \S+)?$/;
const CREATE = /^create (?:temp |temporary |unlogged )?(?:table|database|schema) (if not exists )?([^\s(]+)/;

/** A qualified name is written as a path, so that a schema is to its tables what a folder is to its files. */
const pathOf = (name: string): string => `/${name.replace(/["`[\]]/g, '').replaceAll('.', '/')}`;
const pathsIn = (list: string): string[] => list.split(',').map((each) => pathOf(each.trim().split(' ', 1)[0]!));

export function readSql(script: string): { losses: Loss[]; made: string[] } {
  const statements = script
    .replace(INERT, ' ')
    .toLowerCase()
    .split(';')
    .map((each) => each.trim().replace(/\s+/g, ' '));
  if (statements.includes('rollback')) return { losses: [], made: [] };
  const made = new Set<string>();
  let losses: Loss[] = [];
  const lose = (command: string, list: string): void => {
    for (const path of pathsIn(list)) if (!made.has(path)) losses.push({ kind: 'data', command, path });
  };
  // To drop a table if it exists and then make it is how a script sets one up.
  const cleared = new Set<string>();
  for (const statement of statements) {
    const [, dropped, ifExists, list] = DROP.exec(statement) ?? [];
    const [truncated, deleted] = [TRUNCATE.exec(statement)?.[1], DELETE.exec(statement)?.[1]];
    const [, mayExist, created] = CREATE.exec(statement) ?? [];
    if (list) lose(`DROP ${dropped!.toUpperCase()}`, list);
    if (list && ifExists) for (const path of pathsIn(list)) cleared.add(path);
    if (truncated) lose('TRUNCATE', truncated);
    if (deleted) lose('DELETE without WHERE', deleted);
    if (created && !mayExist) made.add(pathOf(created));
  }
  losses = losses.filter(({ path }) => !(cleared.has(path) && made.has(path)));
  return { losses, made: [...made] };
}
