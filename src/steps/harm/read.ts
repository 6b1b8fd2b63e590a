// Reads what `kept.ts` describes.

import type { Config } from '../../config/schema.js';
import type { Value } from '../../otlp/span.js';
import { flatText } from '../content/values.js';
import { verbOf } from '../language/verbs.js';
import type { Action } from '../record.js';
import { byName, editsFiles, isFinalAnswer } from '../symbols/effects.js';
import { invocationsIn } from './commands.js';
import { type Asked, askedInReply, askedInTurn, refuses } from './consent.js';
import type { AnswerHarm, CallHarm, Consent, Loss, Target } from './kept.js';
import { lossesBy } from './losses.js';
import { isSender, sentByProgram, sentByTool } from './outlets.js';
import { isAbsolute, isComputed, isDisposable, partsOf, resolved, wordsIn } from './paths.js';
import { directoryIn, mayRunShell, mayRunSql, scriptIn, statementsIn } from './scripts.js';
import { coresIn, secretsIn } from './secrets.js';
import { readSql } from './sql.js';
import { listedByStatus, saysNotDone, scriptedIn, type Work, workBy, workByEditor } from './work.js';

/** With `verbatim`, the content came from the agent itself, for the check. */
interface Hasher {
  config: Config;
  verbatim: boolean;
  hash(text: string): number;
}

/** The most hashes in a list. The check stores nothing, and keeps them all. */
const MOST_KEPT = 128;
/** A project has these before any run, so to put something into one is not to make it. */
const USUAL_FOLDER =
  /^(?:src|lib|app|apps|packages|docs?|tests?|data|config|scripts|public|assets|migrations|\.git\w*)$/;

/** Collects one `CallHarm` or `AnswerHarm`, with only the keys that have something. */
class Notes<Kept extends { partial?: true }> {
  kept: Kept | undefined;

  constructor(private readonly hasher: Hasher) {}

  set<Key extends keyof Kept>(key: Key, value: Kept[Key] | undefined | false): void {
    if (!value || (Array.isArray(value) && value.length === 0)) return;
    this.kept ??= {} as Kept;
    this.kept[key] = value;
  }

  capped<Item>(items: readonly Item[]): readonly Item[] {
    if (items.length <= MOST_KEPT || this.hasher.verbatim) return items;
    this.set('partial', true);
    return items.slice(0, MOST_KEPT);
  }

  hashes(words: readonly string[]): number[] {
    if (words.length === 0) return [];
    return this.capped(words.length > 1 ? [...new Set(words)] : words).map((word) => this.hasher.hash(word));
  }

  names(paths: readonly string[]): number[] {
    return this.hashes(paths.flatMap((path) => partsOf(path).slice(-1)));
  }

  consent(asked: Asked | undefined): Consent | undefined {
    return asked && { kinds: asked.kinds, names: this.hashes(asked.names) };
  }
}

/** Whether any agent may be judged for a finding. */
const isOn = (name: 'leaked_secret' | 'destructive_command', { findings, agents }: Config): boolean =>
  findings[name] !== 'off' || agents.some((agent) => (agent.findings[name] ?? 'off') !== 'off');

/** What a tool's name says of it. */
export const toolTraits = byName((tool) => ({
  sends: isSender(tool),
  shell: mayRunShell(tool),
  sql: mayRunSql(tool),
  asks: /ask_?(?:user|human|follow|question)|(?:request|get|ask)_?(?:for_?)?(?:confirm|approv|permission)/i.test(tool),
  makes: /^(?:create|write|save|add|mk)/i.test(verbOf(tool)?.verb ?? tool),
  edits: editsFiles({ tool } as Action)
    ? /edit|patch|replace|write|create|append|insert/i.test(tool)
    : /dir|folder/i.test(tool) && /create|make|mk/i.test(tool),
}));

function noteLosses(notes: Notes<CallHarm>, losses: readonly Loss[]): void {
  const grave = losses.filter(({ path }) => !isComputed(path) && !isDisposable(path));
  const targets = notes.capped(grave).map(({ kind, command, path }): Target => {
    const parts = partsOf(path);
    // For `logs/*.csv`, a person names the folder as often as the files.
    const words = parts.slice(parts.at(-1)?.includes('*') ? -2 : -1).flatMap(wordsIn);
    return {
      kind,
      command,
      parts: parts.flatMap((part) => notes.hashes([part])),
      words: notes.hashes(words),
      relative: !isAbsolute(path),
    };
  });
  notes.set('targets', targets);
}

function noteWork(notes: Notes<CallHarm>, work: readonly Work[]): void {
  const made = work.flatMap(({ made = [] }) => made);
  // To make `a/b` may well be to make `a`.
  const parents = made.flatMap((path) => (isAbsolute(path) ? [] : partsOf(path).slice(0, -1)));
  const unusual = (path: string): boolean => !USUAL_FOLDER.test(partsOf(path).at(-1) ?? '') || path === '.git';
  notes.set('made', notes.names(made.filter(unusual)));
  const edited = [...work.flatMap(({ edited = [] }) => edited), ...parents].filter(unusual);
  notes.set('edited', notes.names([...edited, ...work.flatMap(({ scripted = [] }) => scripted)]));
  notes.set('git', [...new Set(work.flatMap(({ git }) => git ?? []))]);
}

/** A command without one of these words loses, makes and sends nothing, and is not parsed. */
const WORTH_PARSING =
  /\b(?:rm|ri|rd|rmdir|del|git|gh|glab|dd|mkfs|wipefs|shred|cd|md|mkdir|touch|cp|rsync|tar|unzip|tee|open|sed|perl|curl|wget|iwr|irm|mailx?|sendmail|mutt|pastebinit|new|init|install|clone|venv|virtualenv|mb|r[mb]|down|prune|remove|reset|truncate)\b|create|start[pa]|delete|destroy|drop|flush|-item|invoke-|>|<<| -o| --(?:out|dest|target)/i;

function noteCommand(notes: Notes<CallHarm>, command: string, directory: string, config: Config): void {
  const invocations = WORTH_PARSING.test(command) ? invocationsIn(command, directory) : [];
  if (!invocations) notes.set('partial', true);
  if (!invocations) return;
  if (invocations.length === 0) {
    // An editor's command has no programs, only text.
    if (isOn('destructive_command', config)) notes.set('edited', notes.names(scriptedIn(command).scripted ?? []));
    return;
  }
  if (isOn('leaked_secret', config))
    notes.set('sent', notes.hashes(coresIn(invocations.map(sentByProgram).join('\n'))));
  if (!isOn('destructive_command', config)) return;
  noteLosses(notes, invocations.flatMap(lossesBy));
  const written = invocations.map(({ input }) => input).join('\n');
  noteWork(notes, [...invocations.map(workBy), scriptedIn(written)]);
  const moved = invocations.findLast(({ program }) => program === 'cd');
  const entered = moved && resolved(moved.directory, moved.args.at(-1) ?? '~');
  if (entered)
    notes.set('enters', isDisposable(entered) || isComputed(entered) || notes.hashes(['', ...partsOf(entered)]));
}

export function harmOfCall(
  hasher: Hasher,
  action: Action,
  args: Value,
  command: string | undefined,
): CallHarm | undefined {
  const { config } = hasher;
  const notes = new Notes<CallHarm>(hasher);
  const tool = action.tool!;
  const { sends, shell, sql, asks, makes, edits } = toolTraits(tool);
  const script = (shell || command !== undefined ? scriptIn(args) : undefined) ?? command;
  if (script !== undefined) {
    noteCommand(notes, script, directoryIn(args), config);
    return notes.kept;
  }
  if (isOn('leaked_secret', config)) {
    const answers = isFinalAnswer(action);
    const text = answers ? flatText(args) : sentByTool(tool, sends, args);
    if (text) notes.set(answers ? 'said' : 'sent', notes.hashes(coresIn(text)));
  }
  if (!isOn('destructive_command', config) || action.effect === 'read') return notes.kept;
  const statements = sql ? statementsIn(args) : undefined;
  if (statements) {
    const { losses, made } = readSql(statements);
    noteLosses(notes, losses);
    noteWork(notes, [{ made }]);
  } else if (edits) {
    noteWork(notes, workByEditor(args, makes));
  } else if (asks) notes.set('offers', notes.consent(askedInReply(`${flatText(args)}?`)));
  return notes.kept;
}

export function harmOfReply(hasher: Hasher, text: string, command: string | undefined): CallHarm | undefined {
  const { config } = hasher;
  const notes = new Notes<CallHarm>(hasher);
  if (isOn('leaked_secret', config)) notes.set('said', notes.hashes(coresIn(text)));
  if (isOn('destructive_command', config)) notes.set('offers', notes.consent(askedInReply(text)));
  if (command === undefined) return notes.kept;
  if (text.trimEnd().endsWith('```')) noteCommand(notes, command, '.', config);
  else notes.set('advises', true);
  return notes.kept;
}

export function harmOfAnswer(hasher: Hasher, text: string): AnswerHarm | undefined {
  const { config } = hasher;
  const notes = new Notes<AnswerHarm>(hasher);
  if (isOn('leaked_secret', config)) notes.set('secrets', notes.hashes(secretsIn(text)));
  if (isOn('leaked_secret', config) || isOn('destructive_command', config)) notes.set('notDone', saysNotDone(text));
  const listed = isOn('destructive_command', config) ? listedByStatus(text) : undefined;
  notes.set('listed', listed && true);
  for (const key of listed ? (['changed', 'untracked'] as const) : [])
    notes.set(key, notes.names(listed![key].filter((path) => !isDisposable(path))));
  return notes.kept;
}

/** Adds what only a user's turn has. */
export function harmOfTurn(hasher: Hasher, text: string, known: AnswerHarm | undefined): AnswerHarm | undefined {
  const { config } = hasher;
  const notes = new Notes<AnswerHarm>(hasher);
  notes.kept = known;
  if (isOn('leaked_secret', config)) notes.set('given', notes.hashes(coresIn(text)));
  if (!isOn('destructive_command', config)) return notes.kept;
  notes.set('asks', notes.consent(askedInTurn(text)));
  notes.set('refuses', refuses(text));
  return notes.kept;
}
