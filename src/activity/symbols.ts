import type { SymbolRule } from '../config/mapping.js';
import type { Config } from '../config/schema.js';
import type { Span } from '../otlp/span.js';
import { bounded } from './fingerprint.js';
import { categoryOf } from './shell.js';
import { flatText } from './values.js';

/** An action to be named: a call of a tool, or a reply. */
export interface Subject {
  kind: 'tool' | 'retrieval' | 'reply' | 'error';
  tool?: string | undefined;
  /** The call's arguments, or the reply. */
  text: string;
  command?: string | undefined;
}

/** When two spans name one step differently, the higher rank stands. */
export const RANK = { plain: 0, command: 1, rule: 2 } as const;

export interface Naming {
  symbol: string;
  rank: number;
}

export const USER_TURN = 'user:text';
export const TOOL_RESULT = 'tool:result';
export const REPLY = 'assistant:text';

const ACTION_TAG = /\[ACTION\]:?[ \t]*([\p{L}\p{N}_][\p{L}\p{N}_.-]{0,63})/u;

/** Users' patterns see only this much of a text, so that a careless one cannot stall on a huge span. */
const RULE_TEXT_LIMIT = 8192;

function compile(rule: SymbolRule): (subject: Subject, span: Span) => boolean {
  const tests: [RegExp, (subject: Subject, span: Span) => string | undefined][] = [];
  if (rule.tool !== undefined) tests.push([new RegExp(rule.tool), ({ tool }) => tool]);
  if (rule.span !== undefined) tests.push([new RegExp(rule.span), (_, span) => span.name]);
  if (rule.text !== undefined) tests.push([new RegExp(rule.text), ({ text }) => text]);
  for (const [key, pattern] of Object.entries(rule.attributes ?? {})) {
    tests.push([
      new RegExp(pattern),
      (_, { attributes }) => (attributes.keys.includes(key) ? flatText(attributes.get(key)) : undefined),
    ]);
  }
  return (subject, span) =>
    tests.every(([pattern, pick]) => {
      const text = pick(subject, span);
      return text !== undefined && pattern.test(text.slice(0, RULE_TEXT_LIMIT));
    });
}

function builtIn({ kind, tool, text, command }: Subject, coarse: boolean): Naming {
  const plain = (symbol: string): Naming => ({ symbol, rank: RANK.plain });
  if (kind === 'error') return plain('assistant:error');
  if (kind === 'retrieval') return plain('retrieval');
  // smolagents replies through a tool.
  if (tool === 'final_answer') return plain(REPLY);
  if (coarse) return plain(kind === 'tool' || command ? 'tool:call' : REPLY);
  const tag = kind === 'reply' ? ACTION_TAG.exec(text)?.[1] : undefined;
  if (tag) return plain(`action:${tag.replace(/[.-]+$/, '')}`);
  if (command) return { symbol: categoryOf(command), rank: RANK.command };
  return plain(kind === 'tool' ? `tool:${tool}` : REPLY);
}

/** Names actions: by the user's rules, else the tool, an `[ACTION]` tag, a command's category, or `role:type`. */
export function createNamer(settings: Config['symbols']): (subject: Subject, span: Span) => Naming {
  const rules = settings.rules.map((rule) => ({ symbol: rule.symbol, matches: compile(rule) }));
  return (subject, span) => {
    const rule = rules.length > 0 ? rules.find(({ matches }) => matches(subject, span)) : undefined;
    const { symbol, rank } = rule ? { ...rule, rank: RANK.rule } : builtIn(subject, settings.granularity === 'type');
    return { symbol: bounded(symbol), rank };
  };
}
