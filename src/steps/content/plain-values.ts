// Arguments and results as their tool knows them, whichever framework has written them down.
import type { Value } from '../../otlp/span.js';
import { resultOf, unwrapArguments } from './payload.js';
import { fields, isFields, parsed } from './values.js';

// A string in either kind of quotes, which may be unclosed so that no search for its end is repeated; or a constant.
const PYTHON_TOKEN = /'([^'\\]*(?:\\.[^'\\]*)*)'?|"([^"\\]*(?:\\.[^"\\]*)*)"?|\b(?:True|False|None)\b/g;
/** The pattern's stack grows with the escapes in a string. */
const LONGEST_PYTHON = 1_000_000;
const SCALAR = /^(?:true|false|null|True|False|None|-?\d{1,15}(?:\.\d{1,20})?)$/;
const ESCAPES: Record<string, string> = { "\\'": "'", '"': '\\"', '\\x': '\\u00' };

function asJson(token: string, single?: string, double?: string): string {
  const text = single ?? double;
  if (text === undefined) return token === 'None' ? 'null' : token.toLowerCase();
  return `"${text.replace(/\\.|"/g, (found) => ESCAPES[found] ?? found)}"`;
}

/** The value that a text spells in JSON, or as Python's `str` writes it, which many frameworks record. */
function decoded(given: Value | undefined): Value | undefined {
  // Some instrumentation encodes JSON once more.
  const value = typeof given === 'string' ? parsed(parsed(given)) : given;
  if (typeof value !== 'string' || value.length > LONGEST_PYTHON) return value;
  const text = value.trim();
  if (!SCALAR.test(text) && !(/^\[?\{?'/.test(text) && /[\]}]$/.test(text))) return value;
  try {
    return JSON.parse(text.replace(PYTHON_TOKEN, asJson)) as Value;
  } catch {
    return value;
  }
}

export const plainArguments = (given: Value | undefined): Value | undefined => unwrapArguments(decoded(given));

const MCP_KEY = /^(?:content|structured_?content|is_?error|_?meta|result_?type)$/i;
const isTextBlock = (block: Value): boolean =>
  typeof fields(block).text === 'string' && /^(?:(?:input|output)_)?text$/.test(String(fields(block).type));

/** What an envelope holds that `resultOf` leaves on: MCP's, a list of text blocks, or ADK's `{result}`. */
function contentOf(value: Value | undefined): Value | undefined {
  if (Array.isArray(value)) {
    if (value.length === 0 || !value.every(isTextBlock)) return undefined;
    const texts = value.map((block) => fields(block).text!);
    // An MCP server sends a list as a block for each item.
    return texts.length > 1 && texts.map(parsed).every(isFields) ? (texts.map(parsed) as Value) : texts.join('\n');
  }
  const { content, structuredContent, structured_content, result } = fields(value);
  if (result !== undefined) return Object.keys(value!).length === 1 ? result : undefined;
  const inner = structuredContent ?? structured_content ?? (Array.isArray(content) ? content : undefined);
  return inner && Object.keys(value!).every((key) => MCP_KEY.test(key)) ? inner : undefined;
}

export function plainResult(given: Value | undefined, depth = 0): Value | undefined {
  const value = decoded(given);
  const inner = typeof value === 'object' && value && depth < 6 ? (contentOf(value) ?? resultOf(value)) : value;
  return inner === value ? value : plainResult(inner, depth + 1);
}

/** How Python prints a result of MCP's client. */
const PRINTED_TEXT =
  /^(?:meta=None |CallToolResult\((?:meta=None, )?)?(?:content=)?\[?TextContent\(type='text', text=(['"])(.{0,600}?)\1[,)]/;

/** The text that a result is only an envelope for, if it is one. */
export function textWithin(result: Value | undefined): string | undefined {
  if (typeof result === 'string' && !/^\[?\{'/.test(result)) return PRINTED_TEXT.exec(result)?.[2];
  const plain = plainResult(isTextBlock(result ?? null) ? [result!] : result);
  return typeof plain === 'string' && plain !== result ? plain : undefined;
}
