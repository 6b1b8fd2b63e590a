import { emptyMemory } from '../../archive/registry-state.js';
import { configFor } from '../../config/agents.js';
import { identityKey } from '../../model/models.js';
import { episodesOf } from '../episodes.js';
import { groupEpisodes } from '../groups.js';
import { bundle } from '../train.js';
import { rebuildAgent } from './agent.js';
import { loadHistory } from './history.js';
import type { RebuildJob, RebuildResult, Stores } from './job.js';
import { Quarantine } from './quarantine.js';

/** A candidate is compared with the first version of its lineage, and with this many of the latest. */
const OLDER_VERSIONS = 3;

/** Trains and gates a candidate for every agent. It only reads the stores; the service acts on the result. */
export async function rebuild({ config, force }: RebuildJob, stores: Stores): Promise<RebuildResult> {
  const { registry } = stores;
  const { current, state } = registry;
  const warnings: string[] = [];
  const protectedKeys = new Set(Object.values(state.agents).flatMap((memory) => Object.keys(memory.protected)));
  const warn = (message: string): unknown => warnings.length < 20 && warnings.push(message);
  const quarantine = new Quarantine(registry, config);
  const { runs, coverage } = await loadHistory(config, stores, protectedKeys, warn, (run) => quarantine.holds(run));

  const models = new Map(current?.file.models.map((data) => [identityKey(data), data]));
  const memories: RebuildResult['memories'] = {};
  const wanted = new Map<string, number>();
  const known = ({ identity }: { identity: { service: string } }): number => Number(Boolean(current?.find(identity)));
  // A flood of new names must not take the place of an agent that has a model.
  const groups = groupEpisodes(episodesOf(runs, config)).sort((a, b) => known(b) - known(a));
  const decisions = groups.slice(0, config.learn.max_agents).flatMap((group) => {
    const { identity } = group;
    const key = identityKey(identity);
    if (!models.has(key) && models.size >= config.learn.max_agents) return [];
    const incumbent = current?.find(identity);
    const noticed = incumbent && state.agents[identityKey(incumbent.data)]?.drift;
    // Drift that a left-out release may have caused is no reason to forget the runs before it.
    const drift = noticed && quarantine.lastHeld(identity.service) < noticed.since ? noticed : undefined;
    const memory = { ...(state.agents[key] ?? emptyMemory()), drift };
    const { lineage } = memory;
    const older = [...new Set([...lineage.slice(0, 1), ...lineage.slice(-OLDER_VERSIONS - 1, -1)])]
      .filter((version) => registry.has(version) && version !== current?.version)
      .flatMap((version) => registry.find(version)?.find(identity) ?? []);
    const predecessors = incumbent ? [incumbent, ...older] : [];
    const result = rebuildAgent(group, predecessors, memory, { config: configFor(config, identity), force });
    wanted.set(identity.service, Math.min(wanted.get(identity.service) ?? Number.POSITIVE_INFINITY, result.wanted));
    if (result.promoted) {
      models.set(key, result.promoted.data);
      memories[key] = result.promoted.memory;
    }
    return [result.decision];
  });

  const next = Object.keys(memories).length ? bundle([...models.values()], config) : undefined;
  for (const memory of Object.values(memories)) {
    const lineage = [...memory.lineage, next!.version];
    memory.lineage = [...new Set([lineage[0]!, ...lineage.slice(-OLDER_VERSIONS - 1)])];
  }
  const { leftOut } = quarantine;
  return { file: next?.file, memories, decisions, coverage, leftOut, wanted: Object.fromEntries(wanted), warnings };
}
