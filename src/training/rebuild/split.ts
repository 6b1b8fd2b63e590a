import type { AgentMemory } from '../../archive/registry-state.js';
import type { Outcome } from '../../config/outcome.js';
import type { Episode } from '../episodes.js';

const RECENT_SHARE = 0.25;
const MAX_RECENT = 1000;
/** Protected runs are never trained on, so they stay a small part of the whole. */
const PROTECTED_SHARE = 0.2;
const MAX_PROTECTED = 300;

export const withOutcome = (episode: Episode, outcome: Outcome | undefined): Episode => ({
  ...episode,
  run: { ...episode.run, outcome },
});

/** The newest quarter. Labels come late, so the labelled runs give their own newest quarter. */
export function recentOf(episodes: readonly Episode[]): Episode[] {
  return [true, false].flatMap((labelled) => {
    const kind = episodes.filter(({ run }) => Boolean(run.outcome) === labelled);
    return kind.slice(kind.length - Math.min(MAX_RECENT, Math.floor(kind.length * RECENT_SHARE)));
  });
}

/** The protected runs, with any outcome that they had when chosen: labels that are corrupted later cannot touch them. */
export function protectedOf(episodes: readonly Episode[], memory: AgentMemory): Episode[] {
  return episodes.flatMap((episode) => {
    const outcome = memory.protected[episode.run.key];
    return outcome ? [outcome === 'unknown' ? episode : withOutcome(episode, outcome)] : [];
  });
}

/** After a promotion: the protected runs that are still archived, topped up from the recent ones, labelled runs first. */
export function protect(
  episodes: readonly Episode[],
  recent: readonly Episode[],
  memory: AgentMemory,
): AgentMemory['protected'] {
  const kept = episodes.filter(({ run }) => memory.protected[run.key]);
  const entries = [...new Set([...kept, ...recent])].map(({ run }) => {
    const before = memory.protected[run.key];
    return [run.key, before && before !== 'unknown' ? before : (run.outcome ?? 'unknown')] as const;
  });
  const most = Math.min(MAX_PROTECTED, Math.ceil(episodes.length * PROTECTED_SHARE));
  entries.sort(([, a], [, b]) => Number(a === 'unknown') - Number(b === 'unknown'));
  return Object.fromEntries(entries.slice(0, most));
}
