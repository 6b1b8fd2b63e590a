import type { Attributes, Value } from '../../otlp/span.js';
import { looksCut } from '../content/cuts.js';
import { definitionKeys } from '../content/offered.js';
import { argumentsOf, onlyLooks } from '../content/payload.js';
import { flatMap, flatText, keysMatching, parsed } from '../content/values.js';
import type { FactTable, Source } from '../fact.js';
import { modelFailed } from '../failures/failure.js';
import { harmOfCall, harmOfReply } from '../harm/read.js';
import { bounded, boundedId } from '../hashing/fingerprint.js';
import { type Call, MAX_CALLS, replyText, withoutArguments } from '../reading.js';
import type { Action } from '../record.js';
import { isHandOff } from '../symbols/effects.js';
import { commandInCall, commandInText, effectOf, isShell, patternIn, testsLater, waitsIn } from '../symbols/shell.js';
import { RANK, REPLY, type Subject } from '../symbols/symbols.js';

const TOOL_REQUEST = /tool[_-]?(?:call|use)|function_call/i;

/** To these tools, `read` is what they allow and not what they do. */
const GRANTS = /grant|revoke|share|permission|access/i;

const NO_ARGUMENTS: Partial<Action> = {};

/** Instrumentation puts MCP's annotations of a tool under several prefixes. */
const hintKeys = keysMatching(/(?:read_?only|destructive)_?hint$|tool\.annotations$/i);

function annotatedEffect(attributes: Attributes): Action['effect'] {
  for (const key of hintKeys(attributes)) {
    const hints = `${key}: ${flatText(parsed(attributes.get(key)))}`;
    if (/read_?only_?hint: true/i.test(hints)) return 'read';
    if (/read_?only_?hint: false|destructive_?hint: true/i.test(hints)) return 'write';
  }
  return undefined;
}

function actionOf({ name, span, digester }: Source, subject: Subject, kind: Action['kind'], args?: Value): Action {
  const { symbol, rank, maskedSymbol } = name(subject, span);
  const { command } = subject;
  const read = args === undefined ? undefined : digester.ofArguments(args, command && patternIn(command));
  const { content, target, ids } = read?.digest ?? NO_ARGUMENTS;
  const effect =
    command !== undefined
      ? effectOf(command)
      : onlyLooks(args) && !GRANTS.test(subject.tool ?? '')
        ? 'read'
        : undefined;
  const action: Action = { symbol, rank, kind, tool: undefined, callId: undefined, content, target, ids, effect };
  if (read) Object.assign(action, read.particulars);
  return maskedSymbol ? { ...action, maskedSymbol } : action;
}

function withOutcomes({ digester, record }: Source, action: Action, args: Value | undefined): Action {
  const outcomes = digester.conditions.ofCall(action, args, record.kind === 'model');
  if (outcomes) action.outcomes = outcomes;
  return action;
}

function callOf(source: Source, name: string, call: Call, kind: 'tool' | 'retrieval' | 'handoff'): Action {
  const { config, digester } = source;
  const tool = withoutArguments(name);
  const given = digester.parse(call.args);
  const args = given === undefined ? undefined : argumentsOf(given, digester.verbatim);
  const shell = args !== undefined && isShell(tool, config.symbols.shell_tools);
  const command = shell ? commandInCall(args) : undefined;
  const subject: Subject = {
    kind: kind === 'retrieval' ? kind : 'tool',
    tool: tool || undefined,
    text: command ?? '',
    args: command === undefined ? given : undefined,
    command,
  };
  const action = actionOf(source, subject, kind, command ?? args);
  action.tool = bounded(tool);
  action.callId = call.id && boundedId(call.id);
  if (shell && waitsIn(command, args)) action.waits = true;
  if (command && action.symbol !== 'test' && testsLater(command)) action.tests = true;
  const harm = args === undefined ? undefined : harmOfCall(digester, action, args, command);
  if (harm) action.harm = harm;
  return withOutcomes(source, action, given);
}

/** A command's category, an `[ACTION]` tag and some of the user's rules are read from content. */
function maskAction({ symbol, rank, kind, tool, callId, effect, maskedSymbol }: Action): Action {
  if (kind === 'command' || symbol.startsWith('action:'))
    return { symbol: maskedSymbol ?? REPLY, rank: RANK.plain, kind: tool ? kind : 'reply', tool, callId };
  if (rank === RANK.command) return { symbol: `tool:${tool}`, rank: RANK.plain, kind, tool, callId };
  return { symbol: maskedSymbol ?? symbol, rank, kind, tool, callId, effect };
}

/** These name a step, as its summary does. All else in an action is sealed, and so is any field that is added later. */
const NAMES: ReadonlySet<string> = new Set<keyof Action>([
  'symbol',
  'rank',
  'kind',
  'tool',
  'callId',
  'effect',
  'maskedSymbol',
]);

function hasOnlyNames(action: Action): boolean {
  for (const key in action) if (action[key as keyof Action] !== undefined && !NAMES.has(key)) return false;
  return true;
}

function namesOf({ symbol, rank, kind, tool, callId, effect, maskedSymbol }: Action): Action {
  // These keys, in this order, pack smallest.
  const action = { symbol, rank, kind, tool, callId, content: undefined, target: undefined, ids: undefined, effect };
  return maskedSymbol ? { ...action, maskedSymbol } : action;
}

export const ACTIONS = {
  reply: {
    tag: 13,
    content: true,
    model({ digester }, call) {
      const text = replyText(call);
      return text ? digester.of(text) : undefined;
    },
  },
  actions: {
    tag: 1,
    content: false,
    // Without content, a model call does not show which tools it requests.
    mask: ({ kind, actions }) => (kind === 'model' && actions[0]?.kind === 'tool' ? [] : actions.map(maskAction)),
    clear: (actions) => (actions.every(hasOnlyNames) ? actions : actions.map(namesOf)),

    model(source, call) {
      const calls = call.output ? flatMap(call.output, (message) => message.calls).slice(0, MAX_CALLS) : [];
      if (calls.length > 0) return calls.map((each) => callOf(source, each.name, each, 'tool'));
      const text = replyText(call);
      if (modelFailed(call, source.span)) return [actionOf(source, { kind: 'error', text }, 'reply')];
      // An empty reply that claims to be a request stands as a step, until a tool span shows that it was one.
      if (call.output?.length !== 0 && TOOL_REQUEST.test(call.finish ?? '')) return undefined;
      const command = commandInText(text);
      const action = actionOf(source, { kind: 'reply', text, command }, command ? 'command' : 'reply', command);
      action.content ??= source.record.reply;
      const harm = harmOfReply(source.digester, text, command);
      if (harm) action.harm = harm;
      return [withOutcomes(source, action, command ? { command } : call.output && { text })];
    },

    tool(source, call) {
      const { role } = source;
      // A hand-off takes the name of the tool that models request it by, so that content on and off agree.
      const name =
        role === 'handoff' ? `transfer_to_${call.name.replace(/\W/g, '_').toLowerCase() || 'agent'}` : call.name;
      const action = callOf(source, name, call, role === 'handoff' || role === 'retrieval' ? role : 'tool');
      action.effect ??= annotatedEffect(source.span.attributes);
      return [action];
    },
  },
  moreCalls: {
    tag: 47,
    content: true,
    model: ({ record }, { output }) =>
      (record.actions.length === MAX_CALLS && output!.reduce((count, { calls }) => count + calls.length, -MAX_CALLS)) ||
      undefined,
  },
  unoffered: {
    tag: 39,
    content: true,
    model({ record, span: { attributes } }) {
      const action = record.actions.at(-1);
      if (!action?.tool || isHandOff(action)) return undefined;
      const mayOffer = (key: string): boolean => {
        const given = attributes.get(key);
        const text = flatText(given);
        return text.length < 3 || text.includes(action.tool!) || looksCut(text, given);
      };
      const listed = definitionKeys(attributes);
      return (listed.length > 0 && !listed.some(mayOffer)) || undefined;
    },
  },
} satisfies FactTable;
