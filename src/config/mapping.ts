import { z } from 'zod';
import { expressionSchema as pattern } from './expression.js';

const key = z.string().min(1);
const sources = z.union([key, z.array(key).min(1)]);
const source = sources.optional();

/** A user's own symbol, and the steps that get it. */
export const ruleSchema = z
  .strictObject({
    symbol: z.string().min(1),
    tool: pattern.optional(),
    span: pattern.optional(),
    text: pattern.optional(),
    attributes: z.record(z.string(), pattern).optional(),
  })
  .refine((given) => Object.keys(given).length > 1, 'a rule needs one of tool, span, text or attributes');

/** A user's own dialect. docs/reference/dialects.md explains each key. */
export const mappingSchema = z.strictObject({
  name: z.string().default('mapped'),
  detect: source,
  kind: sources,
  model: pattern.optional(),
  tool: pattern.optional(),
  retrieval: pattern.optional(),
  handoff: pattern.optional(),
  agent: pattern.optional(),
  part: pattern.optional(),
  tool_name: source,
  call_id: source,
  input: source,
  output: source,
  arguments: source,
  result: source,
  model_name: source,
  provider: source,
  finish_reason: source,
  usage: source,
  input_tokens: source,
  output_tokens: source,
  total_tokens: source,
  reasoning_tokens: source,
  cache_read_tokens: source,
  cache_write_tokens: source,
  cost: source,
  conversation: source,
  agent_name: source,
  failed_when: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
});

export type SymbolRule = z.output<typeof ruleSchema>;
export type Mapping = z.output<typeof mappingSchema>;
