import { compileExpression, faultIn, type Matcher } from '../../config/expression.js';
import type { Config } from '../../config/schema.js';
import { deniesTool, onlyReads, verbOf, wordsOf } from '../language/verbs.js';
import type { Action, Answer } from '../record.js';
import { RANK } from './symbols.js';

const MAX_CACHED = 5000;

/** Remembers what a function makes of each name. Names come from spans, so their number is capped. */
export function byName<Result>(make: (name: string) => Result): (name: string) => Result {
  const known = new Map<string, Result>();
  return (name) => {
    const result = known.get(name);
    if (result !== undefined) return result;
    if (known.size >= MAX_CACHED) known.clear();
    return known.set(name, make(name)).get(name)!;
  };
}

/** A stored result may name an expression that an earlier release took and this one refuses. That matches nothing. */
export const matcherOf = byName<Matcher>((source) => (faultIn(source) ? () => false : compileExpression(source)));

/** Whether a name fits a pattern, in which `*` stands for any text. The first place that a part fits is never a worse one. */
export function fits(pattern: string, name: string): boolean {
  const [first, ...parts] = pattern.split('*') as [string, ...string[]];
  const last = parts.pop();
  if (last === undefined) return name === first;
  let end = first.length;
  for (const part of parts) {
    const at = name.indexOf(part, end);
    if (at < 0) return false;
    end = at + part.length;
  }
  return name.startsWith(first) && name.endsWith(last) && end <= name.length - last.length;
}

/** Whether a rule's pattern fits a tool's name, with or without `tool:`. */
export const fitsTool = (pattern: string, tool: string): boolean => toolsOf(pattern)(tool);
const toolsOf = byName((pattern) => byName((tool) => fits(pattern, tool) || fits(pattern, `tool:${tool}`)));
const symbolsOf = byName((pattern) => byName((symbol) => fits(pattern, symbol)));

/** Whether a rule's pattern means this action, by its symbol or by its tool's name. */
export const isNamedBy = (pattern: string, { symbol, tool }: Action): boolean =>
  symbolsOf(pattern)(symbol) || (tool !== undefined && fitsTool(pattern, tool));

const HAND_OFF =
  /^(?:transfer(?:_?[bB]ack)?|hand_?[oO]ff)(?:_to_|To(?=[A-Z]))(?![aA]ccount$|[bB]ank|[cC]ard$|[sS]av|[wW]allet|[cC]hecking)/;

export const isHandOff = ({ kind, tool }: Pick<Action, 'kind' | 'tool'>): boolean =>
  kind === 'handoff' || (tool !== undefined && HAND_OFF.test(tool));

/** It passes the matter on to a person. */
export const isEscalation = ({ tool }: Pick<Action, 'tool'>): boolean =>
  tool !== undefined &&
  /escalat|human|hand_?(?:off|over)|(?:create|open|file|raise)_?(?:support_?)?(?:ticket|case)/i.test(tool);

const hasVerb = (verbs: RegExp) => byName((tool) => verbs.test(verbOf(tool)?.verb ?? ''));
const notifies = hasVerb(/^(?:send|notify|email|post|reply|append|mark)$/);
const undoes = hasVerb(
  /^(?:cancel|delete|remove|drop|clear|reset|rollback|revoke|void|(?:en|dis)able|(?:de)?activate|suspend|resume|close|reopen|un\w+|lock|block|freeze|start|stop)$/,
);

const overwrites = hasVerb(
  /^(?:set|update|modify|change|edit|put|patch|replace|assign|move|rename|reschedule|scale|mark|upsert|swap)$/,
);
const flushes = hasVerb(/^(?:push|commit|deploy|restart|reboot|save|write|apply|publish|upload|merge|install)$/);

/** It is a write whose next call replaces what it did, or one that passes on whatever has changed since its last. */
export const isOverwriting = ({ tool }: Action): boolean => overwrites(tool ?? '');
export const isFlushing = ({ tool }: Action): boolean => flushes(tool ?? '');

const finishes = byName((tool) =>
  /final_?(?:answer|result)|^(?:respond|reply|finish)$|(?:message|notify|tell|(?:reply|respond)_?to)_?user|task_?complete|attempt_?completion/i.test(
    tool,
  ),
);

/** Its arguments are the agent's answer to its user. */
export const isFinalAnswer = ({ tool }: Pick<Action, 'tool'>): boolean => tool !== undefined && finishes(tool);

/** The agent answers through this tool, if only with a reaction or a picture, or ends its work with it. */
const isClosing = ({ tool = '' }: Action): boolean =>
  finishes(tool) ||
  /^(?:respond|reply|finish|exit_?(?:loop|plan)|structured_?output)|send_?reply|ask_?user|end_?(?:call|chat|conversation)|(?:^|_)(?:react(?:ion)?|emoji|say|speak|tts|no_?(?:reply|response)|silen(?:t|ce))(?:$|_)|(?:send|post|show|display|render)_?(?:\w{1,12}_)?(?:message|image|photo|sticker|voice|card|widget|chart)/i.test(
    tool,
  );

/** With this call the agent leaves the matter to another agent, a person or its user. */
export const passesOn = (action: Action): boolean => isHandOff(action) || isEscalation(action) || isClosing(action);

/** It is a write that only tells somebody, or one that may take another back. */
export const isNotification = ({ tool }: Pick<Action, 'tool'>): boolean => notifies(tool ?? '');
export const isUndoing = ({ tool }: Action): boolean => undoes(tool ?? '');

export const isShellCommand = ({ rank, kind }: Action): boolean => rank === RANK.command || kind === 'command';

const WRITING_COMMANDS = new Set(['edit', 'create', 'files', 'install', 'git']);

/** Whether a shell command changes files. */
export const isWritingCommand = ({ symbol, effect }: Action): boolean => !effect && WRITING_COMMANDS.has(symbol);

/** Whether a shell command may do a tool's work: it changes files, runs a program or calls a service. */
export const mayWrite = (action: Action): boolean =>
  isWritingCommand(action) || (isShellCommand(action) && !action.effect && /^(?:execute|network)$/.test(action.symbol));

/** Whether a call is known to change nothing. */
export function isRead(action: Action, config: Config): boolean {
  const { kind, effect, tool = '', symbol } = action;
  if (isShellCommand(action)) return effect !== undefined || /^(?:search|navigate|test)$/.test(symbol);
  if (kind === 'retrieval' || effect === 'read') return true;
  return !isWrite(action, config) && (readsByName(tool) || config.tools.reads.some((each) => fitsTool(each, tool)));
}
const readsByName = byName(onlyReads);

export const editsFiles = ({ tool = '' }: Action): boolean =>
  /file|editor|^(?:multi_?)?edit$|^write$|patch$|str_?replace/i.test(tool);

/** Coding agents' editors, which refuse an edit whose old text is no longer there. */
export const editsCode = ({ tool = '' }: Action): boolean =>
  /^(?:(?:Multi|Notebook)?Edit|Write|apply_patch|file_editor|str_replace_(?:editor|based_edit_tool))$/.test(tool);

/** It waits for a program or a sub-agent that is still running. */
export const isWait = ({ tool = '', waits }: Action): boolean =>
  waits ?? /^(?:write_stdin|(?:Bash|Task|Agent)Output(?:Tool)?|wait(?:_agent)?|sleep)$/.test(tool);

/** For all their verbs, these change only an agent's own notes, terminal, browser or sub-agents. */
const OWN_BUSINESS =
  /^(?:TodoWrite|Task(?:Create|Update|Stop)|Kill(?:Shell|Bash)|update_plan|mark_task_complete|write_stdin|send_input|(?:close|resume)_agent)$|(?:^|__)browser_(?:close|install)/;

const byTools = new WeakMap<Config['tools'], (tool: string) => { set: boolean | undefined; named: boolean }>();

/** Whether a tool changes something: by the config, else by MCP's annotations, else by the verb in its name. */
export function isWrite(action: Action, { tools }: Config): boolean {
  if (!action.tool || action.kind !== 'tool' || isShellCommand(action)) return false;
  let classify = byTools.get(tools);
  if (!classify) {
    classify = byName((tool) => {
      const among = (patterns: string[]): boolean =>
        patterns.some((pattern) => fits(pattern.replace(/^tool:/, ''), tool));
      const named =
        Boolean(verbOf(tool, tools.write_verbs)?.writes) && !isHandOff({ ...action, tool }) && !OWN_BUSINESS.test(tool);
      return { set: among(tools.reads) ? false : among(tools.writes) || undefined, named };
    });
    byTools.set(tools, classify);
  }
  const { set, named } = classify(action.tool);
  return set ?? (action.effect ? action.effect === 'write' : named);
}

/** It reports on something, so what its result says is about that thing and not about the call. */
export const isLookup = ({ tool = '' }: Action): boolean => looksUp(tool);
const looksUp = byName((tool) =>
  wordsOf(tool).some((word) =>
    /^(?:get|list|read|search|find|fetch|look|lookup|query|view|show|describe|retrieve|load|status|details?|info|history|track)$/.test(
      word,
    ),
  ),
);

export const isSearch = ({ tool = '' }: Action): boolean => searches(tool);
const searches = byName((tool) => wordsOf(tool).some((word) => /^(?:search|grep|ripgrep|glob)$/.test(word)));
const isGrepTool = byName((tool) => wordsOf(tool).some((word) => word === 'grep' || word === 'ripgrep'));

const DOCUMENT_WORD =
  /^(?:fetch|browser?|scrape|crawl|web|url|page|read|open|view|visit|docs?|documents?|articles?|search|logs?|wiki|retrieve|lookup|history|notes?|comments?|messages?)$/;
const readsDocuments = byName((tool) => !verbOf(tool) && wordsOf(tool).some((word) => DOCUMENT_WORD.test(word)));

/** Whether an answer means that this action failed. What is a failure for one tool is an answer for another. */
export function failedBy({ tool = '', effect }: Action, answer: Answer): boolean {
  const { failed, cause, denies, failsFor, document } = answer;
  if (failsFor?.some((source) => matcherOf(source)(tool))) return true;
  if (denies && deniesTool(denies, tool)) return true;
  if (!failed || (document && readsDocuments(tool))) return false;
  if (cause === 'bad_status') return effect ? effect === 'write' : verbOf(tool) !== undefined;
  const greps = effect === 'search' || isGrepTool(tool);
  return !(cause === 'exit_1' && greps) && !(cause === 'error_words' && (greps || effect === 'print'));
}
