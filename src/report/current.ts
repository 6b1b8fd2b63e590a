import type { PackedRun } from '../archive/packed-run.js';
import type { Registry } from '../archive/registry.js';
import type { Config } from '../config/schema.js';
import { episodesOf } from '../learn/episodes.js';
import { groupEpisodes } from '../learn/groups.js';
import { chooseAgents, renderPage } from './page.js';
import { studyAgent } from './study.js';

/** The page for a service's current models, beside the version before, on the runs of its archive. */
export function reportOnCurrent(registry: Registry, runs: readonly PackedRun[], config: Config): string {
  const { versions, current } = registry.state;
  const place = versions.findIndex(({ version }) => version === current);
  const [before, now] = [versions[place - 1], versions[place]];
  const subject = {
    models: registry.current,
    earlier: before && registry.load(before.version),
    madeAt: now && Date.parse(now.at),
  };
  const { shown, others } = chooseAgents(groupEpisodes(episodesOf(runs, config)), subject);
  return renderPage(
    shown.map((group) => studyAgent(group, subject, config)),
    others,
    config,
  );
}
