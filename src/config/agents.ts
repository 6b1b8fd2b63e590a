import { z } from 'zod';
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

export const agentSettingsSchema = z.strictObject({
  service: z.string().optional(),
  environment: z.string().optional(),
  agent: z.string().optional(),
  false_alarms: shareSchema.optional(),
  exempt: z.array(z.string()).default([]),
  declared: z.string().min(1).optional(),
  mute_until: timeSchema.optional(),
});

const entriesFor = ({ agents }: Config, identity: Identity): Config['agents'] =>
  agents.filter((entry) =>
    (['service', 'environment', 'agent'] as const).every(
      (key) => entry[key] === undefined || entry[key] === identity[key],
    ),
  );

/** The config as it applies to one agent. Exempt tools add up, and the last budget or machine that matches wins. */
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
    loops: { ...config.loops, exempt: [...config.loops.exempt, ...entries.flatMap(({ exempt }) => exempt)] },
  };
}

export const isMuted = (config: Config, identity: Identity, now: number): boolean =>
  entriesFor(config, identity).some(({ mute_until }) => mute_until !== undefined && now < Date.parse(mute_until));
