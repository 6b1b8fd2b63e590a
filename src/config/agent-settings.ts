import { z } from 'zod';
import { rulesSchema } from './rules.js';

export const shareSchema = z.number().gt(0).lt(1);

/** A time with its zone, since a server's local time is seldom what its user means. */
export const timeSchema = z
  .string()
  .refine(
    (text) => /^\d{4}-\d\d-\d\d[T ].*(?:Z|[+-]\d\d:?\d\d)$/.test(text) && !Number.isNaN(Date.parse(text)),
    'expected a time with its zone, such as 2026-03-01T14:00:00Z',
  );

/** A test holds this list to the findings that the signals declare. */
// biome-ignore format: a list of names
export const FINDING_NAMES = [
  'loop', 'unknown_tool', 'invalid_arguments', 'tool_failing', 'model_failing', 'false_success', 'truncated', 'empty_reply',
  'context_growth', 'ungrounded_argument', 'repeated_write', 'user_repeats', 'skipped_step', 'ended_on_error', 'unfinished',
  'promised_action', 'call_as_text', 'leaked_reasoning', 'gave_up', 'leaked_secret', 'destructive_command',
] as const;

export const findingsSchema = z.partialRecord(z.enum(FINDING_NAMES), z.enum(['alarm', 'mark', 'off'])).default({});

export const agentSettingsSchema = z.strictObject({
  service: z.string().optional(),
  environment: z.string().optional(),
  agent: z.string().optional(),
  false_alarms: shareSchema.optional(),
  findings: findingsSchema,
  rules: rulesSchema,
  exempt: z.array(z.string()).default([]),
  declared: z.string().min(1).optional(),
  mute_until: timeSchema.optional(),
});
