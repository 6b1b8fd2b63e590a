import { compileExpression, type Matcher } from '../../config/expression.js';
import type { SymbolRule } from '../../config/mapping.js';
import type { Config } from '../../config/schema.js';
import type { Span, Value } from '../../otlp/span.js';
import { plainArguments } from '../content/plain-values.js';
import { flatText } from '../content/values.js';
import { bounded } from '../hashing/fingerprint.js';
import { actionLabel } from './action-tag.js';
import { categoryOf } from './shell.js';

/** An action to be named: a call of a tool, or a reply. */
export interface Subject {
  kind: 'tool' | 'retrieval' | 'reply' | 'error';
  tool?: string | undefined;
  /** The reply or the command. Any other call has `args`. */
  text: string;
  args?: Value | undefined;
  command?: string | undefined;
}

/** When two spans name one step differently, the higher rank stands. */
export const RANK = { plain: 0, command: 1, rule: 2 } as const;

interface Naming {
  symbol: string;
  rank: number;
  /** Where a rule gave the symbol: the one that it would have with content capture off. */
  maskedSymbol?: string;
}

export type Namer = (subject: Subject, span: Span) => Naming;

export const USER_TURN = 'user:text';
export const TOOL_RESULT = 'tool:result';
export const REPLY = 'assistant:text';

/** A symbol as people say it. */
export const spoken = (symbol: string): string => symbol.replace(/^(?:tool|action):/, '');

/** Users' patterns see only this much of a text, so that a huge span costs no more than a large one. */
const RULE_TEXT_LIMIT = 8192;

/** The attributes in which the dialects keep prompts, replies, arguments and results. */
const CONTENT_KEY =
  /(?:^|[._])(?:messages|prompt|completion|arguments|args|result|documents|command|input|output|tool_response|llm_re(?:quest|sponse)|response\.(?:text|object|toolCalls)|query\.text|span(?:In|Out)puts)(?:\.(?:value|\d.*))?$/;

const needsContent = ({ text, attributes = {} }: SymbolRule): boolean =>
  text !== undefined || Object.keys(attributes).some((key) => CONTENT_KEY.test(key));

const MAX_DEPTH = 32;

/** A value as JSON, with `space` after its commas and colons. */
function spelt(value: Value, space: string, depth = 0): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const parts = Object.entries(depth < MAX_DEPTH ? value : {}).map(
    ([key, inner]) => (Array.isArray(value) ? '' : `${JSON.stringify(key)}:${space}`) + spelt(inner, space, depth + 1),
  );
  return Array.isArray(value) ? `[${parts.join(`,${space}`)}]` : `{${parts.join(`,${space}`)}}`;
}

/** Arguments are spelt from their parsed value, so that a pattern sees the same in every dialect, in each usual spelling. */
function textsOf({ text, args }: Subject): string[] {
  const value = plainArguments(args) ?? text;
  return typeof value === 'string' ? [value] : [spelt(value, ''), spelt(value, ' '), flatText(value)];
}

function compile(rule: SymbolRule): (subject: Subject, span: Span) => boolean {
  const tests: [Matcher, (subject: Subject, span: Span) => string[]][] = [];
  if (rule.tool !== undefined) tests.push([compileExpression(rule.tool), ({ tool }) => (tool ? [tool] : [])]);
  if (rule.span !== undefined) tests.push([compileExpression(rule.span), (_, span) => [span.name]]);
  if (rule.text !== undefined) tests.push([compileExpression(rule.text), textsOf]);
  for (const [key, pattern] of Object.entries(rule.attributes ?? {})) {
    tests.push([
      compileExpression(pattern),
      (_, { attributes }) => (attributes.keys.includes(key) ? [flatText(attributes.get(key))] : []),
    ]);
  }
  return (subject, span) =>
    tests.every(([matches, pick]) => pick(subject, span).some((text) => matches(text.slice(0, RULE_TEXT_LIMIT))));
}

function builtIn({ kind, tool, text, command }: Subject, span: Span, coarse: boolean): Naming {
  const plain = (symbol: string): Naming => ({ symbol, rank: RANK.plain });
  if (kind === 'error') return plain('assistant:error');
  if (kind === 'retrieval') return plain('retrieval');
  // smolagents replies through a tool.
  if (tool === 'final_answer') return plain(REPLY);
  if (coarse) return plain(kind === 'tool' || command ? 'tool:call' : REPLY);
  const tag = kind === 'reply' ? actionLabel(text, span) : undefined;
  if (tag) return plain(`action:${tag}`);
  if (command) return { symbol: categoryOf(command), rank: RANK.command };
  return plain(kind === 'tool' ? `tool:${tool}` : REPLY);
}

/** Names actions: by the user's rules, else the tool, an `[ACTION]` tag, a command's category, or `role:type`. */
export function createNamer(settings: Config['symbols']): Namer {
  const coarse = settings.granularity === 'type';
  const rules = settings.rules.map((rule) => ({ ...rule, matches: compile(rule), content: needsContent(rule) }));
  return (subject, span) => {
    const rule = rules.length > 0 ? rules.find(({ matches }) => matches(subject, span)) : undefined;
    if (!rule) {
      const { symbol, rank } = builtIn(subject, span, coarse);
      return { symbol: bounded(symbol), rank };
    }
    const masked =
      rules.find(({ matches, content }) => !content && matches(subject, span)) ??
      builtIn({ ...subject, text: '', command: undefined }, span, coarse);
    return { symbol: bounded(rule.symbol), rank: RANK.rule, maskedSymbol: bounded(masked.symbol) };
  };
}
