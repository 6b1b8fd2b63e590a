import { z } from 'zod';

function compiles(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const pattern = z.string().refine(compiles, 'not a valid regular expression');
const source = z.string().min(1).optional();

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

/** A user's own dialect. docs/dialects.md explains each key. */
export const mappingSchema = z.strictObject({
  name: z.string().default('mapped'),
  kind: z.string().min(1),
  model: pattern.optional(),
  tool: pattern.optional(),
  retrieval: pattern.optional(),
  handoff: pattern.optional(),
  agent: pattern.optional(),
  tool_name: source,
  call_id: source,
  input: source,
  output: source,
  finish_reason: source,
  input_tokens: source,
  output_tokens: source,
  conversation: source,
  agent_name: source,
  failed_when: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
});

export type SymbolRule = z.output<typeof ruleSchema>;
export type Mapping = z.output<typeof mappingSchema>;
