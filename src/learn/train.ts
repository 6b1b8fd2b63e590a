import { countTransitions } from '../automaton/counts.js';
import type { Config } from '../config/schema.js';
import { type AgentModelData, MODEL_FORMAT, MODEL_VERSION, modelFileSchema } from '../model/format.js';
import { Models, symbolsDigest } from '../model/models.js';
import type { Group } from './episodes.js';

function trainAgent({ identity, episodes }: Group, config: Config): AgentModelData {
  const { smoothing, max_symbols: maxSymbols } = config.learn;
  return {
    ...identity,
    runs: episodes.length,
    conversations: episodes.filter(({ conversation }) => conversation).length > episodes.length / 2,
    automaton: countTransitions(
      episodes.map(({ symbols }) => symbols),
      { smoothing, maxSymbols },
    ),
  };
}

export function train(groups: readonly Group[], config: Config): Models {
  const models = groups.slice(0, config.learn.max_agents).map((group) => trainAgent(group, config));
  // Parsing fixes the order of keys, so the version is the one that the file will have when read back.
  return new Models(
    modelFileSchema.parse({ format: MODEL_FORMAT, version: MODEL_VERSION, symbols: symbolsDigest(config), models }),
  );
}
