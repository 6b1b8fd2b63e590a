import { z } from 'zod';
import { rulesSchema } from './rules.js';
import type { Config } from './schema.js';

/** Whose steps these are. */
export interface Identity {
  service: string;
  environment?: string | undefined;
  agent?: string | undefined;
}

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

const IDENTITY_KEYS = ['service', 'environment', 'agent'] as const;
const entriesFor = ({ agents }: Config, identity: Identity): Config['agents'] =>
  agents.filter((entry) => IDENTITY_KEYS.every((key) => entry[key] === undefined || entry[key] === identity[key]));

/** The config as it applies to one agent. Exempt tools add up, and the last budget, finding, machine or rule of a name wins. */
export function configFor(config: Config, identity: Identity): Config {
  const entries = entriesFor(config, identity);
  if (entries.length === 0) return config;
  return {
    ...config,
    declared: entries.findLast((entry) => entry.declared)?.declared ?? config.declared,
    alarm: {
      ...config.alarm,
      false_alarms: entries.findLast((entry) => entry.false_alarms)?.false_alarms ?? config.alarm.false_alarms,
    },
    findings: Object.assign({}, config.findings, ...entries.map(({ findings }) => findings)),
    rules: [...new Map([config, ...entries].flatMap(({ rules }) => rules.map((rule) => [rule.name, rule]))).values()],
    loops: { ...config.loops, exempt: [...config.loops.exempt, ...entries.flatMap(({ exempt }) => exempt)] },
  };
}

/** The agents of a service that have rules or a declared machine of their own. */
export const agentsWithRules = (config: Config, service: string, environment: string | undefined): string[] =>
  [...new Set(config.agents.flatMap(({ agent }) => agent ?? []))].filter((agent) =>
    entriesFor(config, { service, environment, agent }).some(
      (entry) => entry.agent !== undefined && (entry.rules.length > 0 || entry.declared),
    ),
  );

export const isMuted = (config: Config, identity: Identity, now: number): boolean =>
  entriesFor(config, identity).some(({ mute_until }) => mute_until !== undefined && now < Date.parse(mute_until));
