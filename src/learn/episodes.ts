import type { Config } from '../config/schema.js';
import { Run } from '../engine/run.js';
import { fallbacks, type Identity, identityKey } from '../model/models.js';
import type { PackedRun } from './sample.js';

/** One agent's part in one run: what a model is trained on. */
export interface Episode {
  run: PackedRun;
  identity: Identity;
  conversation: boolean;
  symbols: string[];
}

/** Replays runs through the engine, so that training sees the steps that serving will. */
export function episodesOf(runs: readonly PackedRun[], config: Config): Episode[] {
  const names = new Map<string, string>();
  const shared = (name: string): string => names.get(name) ?? names.set(name, name).get(name)!;
  return runs.flatMap((packed) => {
    const run = new Run(packed.key, undefined, config);
    for (const record of packed.records) run.restore({ record, verdict: {} });
    const { service, environment, unit } = run.name;
    return [...run.cursors]
      .map(([agent, cursor]) => ({
        run: packed,
        identity: { service, environment, agent },
        conversation: unit === 'conversation',
        symbols: cursor.seekEnd().map(({ action }) => shared(action.symbol)),
      }))
      .filter(({ symbols }) => symbols.length > 0);
  });
}

/** With fewer runs than this, an agent or environment is better served by its service's model. */
const MIN_OWN_RUNS = 5;

export interface Group {
  identity: Identity;
  episodes: Episode[];
}

/** The models worth building: one a service, and one for each agent or environment that differs from its fallback. */
export function groupEpisodes(episodes: readonly Episode[]): Group[] {
  const groups = new Map<string, Group>();
  for (const episode of episodes) {
    for (const [key, identity] of new Map(fallbacks(episode.identity).map((each) => [identityKey(each), each]))) {
      if (!groups.get(key)?.episodes.push(episode)) groups.set(key, { identity, episodes: [episode] });
    }
  }
  const distinct = ({ identity, episodes: own }: Group): boolean => {
    const key = identityKey(identity);
    const fallback = fallbacks(identity).find((other) => identityKey(other) !== key);
    return !fallback || (own.length >= MIN_OWN_RUNS && own.length < groups.get(identityKey(fallback))!.episodes.length);
  };
  return [...groups.values()].filter(distinct).sort((a, b) => b.episodes.length - a.episodes.length);
}
