import { loadConfig } from '../config/load.js';
import { parseConfig } from '../config/parse.js';
import type { GivenRule } from '../config/rules.js';
import type { Config } from '../config/schema.js';
import { readYaml } from '../config/yaml-file.js';
import { loadModels, parseModels } from '../model/file.js';
import type { Models } from '../model/models.js';
import { object } from '../otlp/json-document.js';

type Optional<Settings> = Settings extends readonly (infer Item)[]
  ? readonly Optional<Item>[]
  : Settings extends object
    ? { [Key in keyof Settings]?: Optional<Settings[Key]> | undefined }
    : Settings;

type WithRules<Settings> = Omit<Settings, 'rules'> & { rules: GivenRule[] };

/** The settings of a config file, as an object. Each one that is left out has its default. */
export type AgentFsmConfig = Optional<
  WithRules<Omit<Config, 'declarations' | 'agents'>> & { agents: WithRules<Config['agents'][number]>[] }
>;

/** The parsed content of a model file. */
export interface AgentFsmModel {
  format: string;
  version: number;
  models: readonly { service: string }[];
}

export interface ScoringOptions {
  /** A model file from `agent-fsm learn`: its path, or its parsed content. */
  model?: string | AgentFsmModel | undefined;
  /** Settings: the path of a YAML file, or the same as an object. */
  config?: string | AgentFsmConfig | undefined;
}

/** The application's memory is not ours to fill, so the caps are lower than the service's unless the config sets them. */
const CAPS = { runs: 10_000, spans: 50_000 };

export function configFrom(given: ScoringOptions['config']): Config {
  const config = typeof given === 'string' ? loadConfig(given, {}) : parseConfig(given);
  const limits = object(object(typeof given === 'string' ? readYaml(given, 'config file').content : given).limits);
  for (const cap of ['runs', 'spans'] as const) if (!limits[cap]) config.limits[cap] = CAPS[cap];
  return config;
}

export function modelsFrom(given: ScoringOptions['model']): Models | undefined {
  if (!given) return undefined;
  return typeof given === 'string' ? loadModels(given) : parseModels(given, 'options.model');
}
