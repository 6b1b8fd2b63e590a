import { compileName } from '../../config/expression.js';
import type { Mapping } from '../../config/mapping.js';
import type { Span } from '../../otlp/span.js';
import { finishIn, inputMessages, outputMessages } from '../content/messages.js';
import { asCount, asName } from '../content/values.js';
import type { Dialect, ModelReading, Role } from '../reading.js';
import { tokensIn } from '../usage/stated-tokens.js';
import { genai } from './genai.js';
import { compileSources } from './source.js';

const ROLES = ['model', 'tool', 'retrieval', 'handoff', 'agent', 'part'] as const satisfies Role[];
const NAMES = [
  ['model', 'model_name'],
  ['provider', 'provider'],
  ['finish', 'finish_reason'],
] as const;
const COUNTS = [
  ['inputTokens', 'input_tokens'],
  ['outputTokens', 'output_tokens'],
  ['totalTokens', 'total_tokens'],
  ['reasoningTokens', 'reasoning_tokens'],
  ['cacheReadTokens', 'cache_read_tokens'],
  ['cacheWriteTokens', 'cache_write_tokens'],
  ['cost', 'cost'],
] as const;

export type Preset = Omit<Mapping, 'failed_when'> & Partial<Mapping>;

const listOf = (given: string | string[] = []): string[] => [given].flat();

/** A dialect from the config's description of it. Whatever that leaves out is read as in the GenAI conventions. */
export function mappedDialect(mapping: Preset): Dialect {
  const patterns = ROLES.flatMap((role) => (mapping[role] ? [{ role, matches: compileName(mapping[role]) }] : []));
  const marks = listOf(mapping.detect);
  const kindKeys = listOf(mapping.kind).map((source) => source.split('#')[0]!);
  const anyKeys = kindKeys.some((key) => key === '$name' || key.startsWith('@'));
  // Where the kind is something that other dialects have too, only a match shows that a span is of this one.
  const otherwise = mapping.detect || kindKeys.includes('$name') ? undefined : 'wrapper';
  const kindOf = compileSources(mapping.kind);
  const inputOf = compileSources(mapping.input);
  const outputOf = compileSources(mapping.output);
  const usageOf = compileSources(mapping.usage);
  const toolOf = compileSources(mapping.tool_name);
  const idOf = compileSources(mapping.call_id);
  const argsOf = compileSources(mapping.arguments ?? mapping.input);
  const resultOf = compileSources(mapping.result ?? mapping.output);
  const names = NAMES.map(([field, key]) => ({ field, read: compileSources(mapping[key]) }));
  const counts = COUNTS.map(([field, key]) => ({ field, read: compileSources(mapping[key]) }));
  const failures = Object.entries(mapping.failed_when ?? {}).map(([source, value]) => ({
    read: compileSources(source),
    value: String(value),
  }));
  const failed = (span: Span): true | undefined =>
    failures.some(({ read, value }) => String(read(span)) === value) || undefined;
  return {
    name: mapping.name,
    conversationKeys: listOf(mapping.conversation),
    agentKeys: listOf(mapping.agent_name),

    mayKnow: (keys, scope) =>
      (!mapping.detect || marks.some((mark) => mark === scope || keys.includes(mark))) &&
      (anyKeys || kindKeys.some((key) => keys.includes(key))),

    roleOf(span) {
      const kind = asName(kindOf(span));
      return kind ? (patterns.find(({ matches }) => matches(kind))?.role ?? otherwise) : undefined;
    },

    model(span) {
      const given = outputOf(span);
      const output = outputMessages(given);
      const reading: ModelReading = {
        ...genai.model(span),
        ...(output && { input: inputMessages(inputOf(span)), output }),
        ...tokensIn(usageOf(span)),
        failed: failed(span),
      };
      for (const { field, read } of names) reading[field] = asName(read(span)) ?? reading[field];
      for (const { field, read } of counts) reading[field] = asCount(read(span)) ?? reading[field];
      reading.finish ??= finishIn(given);
      return reading;
    },

    tool(span, role) {
      const standard = genai.tool(span, role);
      return {
        name: asName(toolOf(span)) ?? standard.name,
        id: asName(idOf(span)) ?? standard.id,
        args: argsOf(span) ?? standard.args,
        result: resultOf(span) ?? standard.result,
        failed: failed(span),
      };
    },
  };
}
