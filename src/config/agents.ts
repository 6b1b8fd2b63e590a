import type { Config } from './schema.js';

/** Whose steps these are. */
export interface Identity {
  service: string;
  environment?: string | undefined;
  agent?: string | undefined;
}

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
