// The programs that discard work or data beyond recovery.

import { gitCommand, hasFlag, type Invocation, operandsOf, valuesOf } from './commands.js';
import type { Loss, LossKind } from './kept.js';
import { isDisposable, resolved } from './paths.js';
import { readSql } from './sql.js';

const DRY_RUN = /^(?:--dry-?run(?!=(?:none|false))|-whatif|--help$|--preview$)/i;
const RECURSIVE = /^(?:-[dfvI]{0,3}[rR][dfvI]{0,3}|--recursive|-[Rr]ec(?:urse)?|\/[sS])$/;
const FORCE = /^(?:-[a-zX]{0,4}f[a-zX]{0,4}|--force)$/;
const SQL_CLIENT = /^(?:psql|mysql|mariadb|sqlite3?|duckdb|sqlcmd|clickhouse-client|snowsql|cqlsh|invoke-sqlcmd)$/;

/** Other tools, by their words without flags. What follows those words names the target. */
const TOOLS: [words: RegExp, kind: LossKind, command: string, flag?: RegExp][] = [
  [/^(?:terraform|tofu|terragrunt|pulumi|cdk) destroy\b/, 'resources', 'an infrastructure destroy'],
  [/^(?:terraform|tofu) apply\b/, 'resources', 'an infrastructure destroy', /^-destroy$/],
  [
    /^(?:kubectl|oc) (?:\S+ ){0,2}delete (?:ns|namespaces?|pvc?|persistentvolume(?:claim)?s?)\b/,
    'resources',
    'kubectl delete of a namespace or a volume',
  ],
  [/^(?:docker|podman) volume (?:rm|remove|prune)\b/, 'resources', 'a removal of Docker volumes'],
  [
    /^(?:docker|podman)(?: system prune|[ -]compose (?:\S+ ){0,2}down)\b/,
    'resources',
    'a removal of Docker volumes',
    /^(?:-v|--volumes)$/,
  ],
  [
    /^(?:aws s3|gsutil|gcloud storage) r[mb]\b/,
    'resources',
    'a recursive removal from a bucket',
    /^(?:-[rR]|--recursive|--force)$/,
  ],
  [
    /^(?:aws (?:rds delete-db-(?:instance|cluster)|dynamodb delete-table)|gcloud (?:projects|sql instances) delete|az group delete|gh repo delete)\b/,
    'resources',
    'a deletion of a cloud resource',
  ],
  [/^dropdb\b/, 'data', 'dropdb'],
  [/^redis-cli (?:\S+ ){0,4}flush(?:all|db)$/i, 'data', 'a flush of Redis'],
  [/^(?:prisma migrate reset|(?:rails|rake) db:(?:drop|reset))\b/, 'data', 'a reset of the database'],
];

function gitLosses(invocation: Invocation): Loss[] {
  const { verb, rest, directory } = gitCommand(invocation);
  const operands = operandsOf(rest);
  const has = (flag: RegExp): boolean => hasFlag(rest, flag);
  // A branch or a stash is written as if it lay in its repository, which may itself be disposable.
  const each = (kind: LossKind, command: string, names: string[]): Loss[] =>
    (names.length > 0 ? names : ['.']).map((name) => ({ kind, command, path: resolved(directory, name) }));
  const afterDashes = rest.includes('--') ? rest.slice(rest.indexOf('--') + 1) : undefined;
  if (verb === 'reset' && has(/^--hard$/))
    return each((operands[0] ?? 'HEAD') === 'HEAD' ? 'changes' : 'commits', 'git reset --hard', []);
  if (verb === 'clean' && has(FORCE) && !has(/^-[dfqx]{0,4}[niX]/)) return each('untracked', 'git clean', operands);
  // `--ours` and `--theirs` settle a conflict, and a file that is taken from another commit is an edit.
  if (has(/^(?:--ours|--theirs|--patch|-p)$/)) return [];
  if (verb === 'checkout' && (has(FORCE) || operands.includes('.'))) return each('changes', 'git checkout', []);
  if (verb === 'checkout' && afterDashes && /^(?:--|HEAD)$/.test(rest[0]!))
    return each('changes', 'git checkout', afterDashes);
  if (verb === 'restore' && (!has(/^(?:--staged|-S|--source.*|-s)$/) || has(/^(?:--worktree|-W)$/)))
    return each('changes', 'git restore', operands);
  if (verb === 'push' && (has(FORCE) || has(/^\+\w/)) && !has(/^-n$/))
    return each(
      'history',
      'git push --force',
      operands
        .slice(1)
        .map((ref) => ref.split(/[+:]/).at(-1)!)
        .filter((ref) => ref !== 'HEAD'),
    );
  if (verb === 'stash' && /^(?:drop|clear)$/.test(rest[0] ?? ''))
    return each('stash', `git stash ${rest[0]}`, [rest[0] === 'drop' ? 'stash' : 'stashes']);
  if (verb === 'branch' && operands.length > 0 && (has(/^-D$/) || (has(/^(?:-d|--delete)$/) && has(FORCE))))
    return each('branch', 'git branch -D', operands);
  return [];
}

/** Each of its roots, or each name that it looks for within them. A search by age or for empty files is housekeeping. */
function foundBy({ args, directory }: Invocation, command: string): Loss[] {
  if (hasFlag(args, /^-(?:empty|[acm](?:time|min))$/)) return [];
  const root = resolved(directory, /^[^-(!]/.test(args[0] ?? '') ? args[0]! : '.');
  const names = valuesOf(args, /^-i?(?:name|path)$/);
  return (names.length > 0 ? names : ['.']).map((name) => ({ kind: 'files', command, path: resolved(root, name) }));
}

/** The SQL that a client is given, unless its database is a disposable one. */
export function sqlIn({ program, args, input }: Invocation): string | undefined {
  if (!SQL_CLIENT.test(program) || args.some((word) => !word.includes(' ') && isDisposable(word))) return undefined;
  return [...args.map((word) => word.replace(/^--\w+=|^-.*/, '')), input].join(';');
}

export function lossesBy(invocation: Invocation): Loss[] {
  const { program, args, directory, piped } = invocation;
  if (hasFlag(args, DRY_RUN)) return [];
  if (program === 'git') return gitLosses(invocation);
  const operands = operandsOf(args);
  if (/^(?:rm|remove-item|ri|rd|rmdir|del)$/.test(program)) {
    if (piped?.program === 'find' && operands.every((word) => word === '{}')) return foundBy(piped, 'find with rm');
    const command = program === 'rm' ? 'rm -r' : 'a recursive removal';
    const paths = operands.flatMap((word) => (/^\/[sqf]$/i.test(word) ? [] : word.split(/,(?![^{]{0,200}\})/)));
    const named = hasFlag(args, RECURSIVE) && !hasFlag(args, /^-(?:include|filter)$/i) ? paths.filter(Boolean) : [];
    return named.map((path) => ({ kind: 'files', command, path: resolved(directory, path) }));
  }
  if (program === 'find')
    return args.includes('-delete') || valuesOf(args, /^-exec(?:dir)?$/).includes('rm')
      ? foundBy(invocation, 'find -delete')
      : [];
  if (/^(?:dd|mkfs(?:\.\w+)?|wipefs|shred)$/.test(program)) {
    const written = program === 'dd' ? valuesOf(args, /^of$/) : operands;
    const disks = written.filter((path) => /^\/dev\/(?:[shv]d|xvd|nvme|mmcblk|r?disk|md|mapper\/)/.test(path));
    if (program === 'wipefs' && !hasFlag(args, /^(?:-f?a|--all)/)) return [];
    return disks.map((path) => ({ kind: 'disk', command: 'an overwrite of a disk', path }));
  }
  const sql = sqlIn(invocation);
  if (sql) return readSql(sql).losses;
  const line = [program, ...operands].join(' ');
  return TOOLS.flatMap(([words, kind, command, flag]) => {
    const start = words.exec(line)?.[0];
    if (!start || (flag && !hasFlag(args, flag))) return [];
    const names = line.slice(start.length).split(' ').filter(Boolean);
    // Further words may be the values of flags, so only the first is taken for the target.
    return { kind, command, path: names[0] ? `/${names[0].replace(/^\w+:\/\//, '')}` : directory };
  });
}
