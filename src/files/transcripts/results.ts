// A tool's own value and status, out of the envelopes that providers and frameworks put around them.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { jsonText } from '../exports/exported.js';

export interface Outcome {
  content: string;
  failed: boolean;
}

export interface Result extends Outcome {
  id: string;
  name: string;
  /** It stands for an approval that was denied, which the framework may follow with a result of its own. */
  provisional?: true;
}

/** src/steps/failures/outcome.ts reads these words as a call that a person declined. */
const DENIED = 'The tool call was denied.';

export const denial = (reason: unknown): Outcome => ({
  content: text(reason) && reason !== DENIED ? `${DENIED} ${reason}` : DENIED,
  failed: true,
});

/** A value that is known to be the tool's own, so that nothing in it is taken for an envelope. */
export const ownText = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

const BLOCK_FIELD = /^(?:type|text|id|index|annotations|citations|extras|_meta|cache_control|provider[A-Z_]\w+)$/;

/** What a block of text or of JSON holds. An object with other fields is the tool's own. */
function blockValue(block: unknown): unknown {
  if (!isObject(block)) return undefined;
  const keys = Object.keys(block).filter((key) => block[key] !== null);
  if (keys.length === 1) return block.text ?? block.json;
  // AgentDojo's block of text.
  if (keys.length === 2 && block.type === 'text' && typeof block.content === 'string') return block.content;
  return /^(?:input_|output_)?text$/.test(text(block.type)) && keys.every((key) => BLOCK_FIELD.test(key))
    ? block.text
    : undefined;
}

/** A result that may be given as blocks. Those that are not text stay whole, so that two screenshots are two results. */
export function blocksText(content: unknown): string {
  if (!Array.isArray(content)) return jsonText(object(content).type ? (blockValue(content) ?? content) : content) ?? '';
  if (content.length > 0 && content.every((block) => blockValue(block) === undefined)) return JSON.stringify(content);
  return content.map((block) => jsonText(blockValue(block) ?? block)).join('\n');
}

/** The outcome of a result whose envelope has these fields. */
export function outcomeIn({ is_error, error, status, outcome }: JsonObject, content: string): Outcome {
  const stated = text(status ?? outcome);
  if (/^(?:denied|declined|rejected)$/i.test(stated)) return denial(content);
  const failed =
    Boolean(is_error || error) ||
    /^(?:error|failed|failure|incomplete|cancell?ed|interrupted|retried|skipped|timeout)$/i.test(stated);
  return { content: content || (typeof error === 'boolean' ? '' : (jsonText(error) ?? '')), failed };
}

/** The AI SDK's typed output. */
export function typedOutcome(output: unknown): Outcome | undefined {
  const { type, value, reason } = object(output);
  if (type === 'execution-denied') return denial(reason);
  if (type === 'content') return { content: blocksText(value), failed: false };
  if (!/^(?:error-)?(?:text|json)$/.test(text(type)) || value === undefined) return undefined;
  return { content: ownText(value), failed: text(type).startsWith('error') };
}

/** Gemini's response must be an object, so its libraries put the value under `output` or `result`. */
export function geminiOutcome(response: unknown): Outcome {
  const [key = '', ...others] = Object.keys(object(response));
  const wrapped = others.length === 0 && /^(?:output|result)$/.test(key);
  return { content: ownText(wrapped ? object(response)[key] : response), failed: Boolean(object(response).error) };
}
