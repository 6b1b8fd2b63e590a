import { commonest } from '../automaton/counts.js';
import { configFor } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { mean } from '../ml/data.js';
import { parseModels } from '../model/file.js';
import { type AgentModelData, MODEL_FORMAT, MODEL_VERSION } from '../model/format.js';
import { type Models, symbolsDigest } from '../model/models.js';
import { countOutcomes, maskEpisodes } from './episodes.js';
import type { Group } from './groups.js';
import { learnMachine } from './machine.js';
import { learnPredictor } from './predictor.js';

const MAX_LLMS = 100;

/** With `forMasked` off, it saves the time of preparing for content capture being turned off later. */
export function trainAgent(
  { identity, episodes, provisional }: Group,
  config: Config,
  forMasked = true,
): AgentModelData {
  const withContent = episodes.filter(({ content }) => content);
  const mostly = withContent.length >= episodes.length / 2;
  const masked = forMasked || withContent.length < episodes.length ? maskEpisodes(episodes, config) : [];
  const llms = episodes.map((episode) => episode.llms);
  return {
    ...identity,
    ...countOutcomes(episodes),
    meanSteps: mean(episodes.map(({ symbols }) => symbols.length)),
    conversations: episodes.filter(({ conversation }) => conversation).length > episodes.length / 2,
    llms: commonest(llms, MAX_LLMS),
    errorRate: mean(episodes.map(({ errorRate }) => errorRate)),
    loopRate: mean(episodes.map(({ loopRate }) => loopRate)),
    ...learnMachine(episodes, config),
    withContent: mostly ? learnPredictor(withContent, config, provisional) : undefined,
    withoutContent: masked.length ? learnPredictor(masked, config, provisional) : undefined,
  };
}

export function bundle(agents: readonly AgentModelData[], config: Config): Models {
  const models = agents.toSorted((a, b) => b.runs - a.runs);
  // Parsing fixes the order of keys, so the version is the one that the file will have when read back.
  const file = { format: MODEL_FORMAT, version: MODEL_VERSION, symbols: symbolsDigest(config), models };
  return parseModels(file, 'just learned');
}

export function train(groups: readonly Group[], config: Config): Models {
  const agents = groups.map((group) => trainAgent(group, configFor(config, group.identity)));
  return bundle(agents, config);
}
