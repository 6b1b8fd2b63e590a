import { type AgentMemory, emptyMemory } from '../../archive/registry-state.js';
import { walkThrough } from '../../automaton/walk.js';
import { mean } from '../../ml/data.js';
import type { AgentModelData } from '../../model/format.js';
import { AgentModel, identityName } from '../../model/models.js';
import type { Episode } from '../episodes.js';
import type { Group } from '../groups.js';
import { riskKindFor } from '../label-needs.js';
import { trainAgent } from '../train.js';
import { gate, hasFullRisk } from './gate.js';
import type { AgentDecision, Check, RebuildJob } from './job.js';
import { checkRates, latestRuns, withoutOutages } from './outage.js';
import { protect, protectedOf, recentOf, withOutcome } from './split.js';

export interface AgentRebuild {
  decision: AgentDecision;
  promoted?: { data: AgentModelData; memory: AgentMemory };
  /** The further runs at which another rebuild is worth it. */
  wanted: number;
}

type Attempt = { data: AgentModelData; checks: Check[]; failed: Check[] };

/** After drift, a rebuild waits for this share of `rebuild.min_runs`. */
const DRIFT_SHARE = 0.6;
/** Below this fitness the agent has changed wholesale, and its earlier runs are of no use. */
const WHOLESALE = 0.7;
/** A model of fewer runs than this still gains much from more. */
const YOUNG = 2000;

/** Which runs to learn from after drift: the new ones, and too few old ones to drown them out. */
function afterDrift(episodes: Episode[], changed: Episode[], incumbent: AgentModel): Episode[] {
  if (mean(changed.map(({ symbols }) => walkThrough(incumbent.automaton, symbols).fitness)) < WHOLESALE) return changed;
  return episodes.filter(({ run }, i) => run.outcome || i >= episodes.length - 5 * changed.length);
}

const withoutAlarm = (data: AgentModelData): AgentModelData => ({
  ...data,
  withContent: data.withContent && { ...data.withContent, alarm: undefined },
  withoutContent: data.withoutContent && { ...data.withoutContent, alarm: undefined },
});

/** Trains one agent's candidate and puts it to the gate. `predecessors` are its current model, then older ones. */
export function rebuildAgent(
  group: Group,
  predecessors: AgentModel[],
  remembered: AgentMemory,
  job: RebuildJob,
): AgentRebuild {
  const { identity } = group;
  const { config, force } = job;
  const [incumbent] = predecessors;
  const drift = incumbent && remembered.drift;
  const archived = group.episodes
    .filter(({ run }) => run.at >= remembered.since)
    .sort((a, b) => a.run.at - b.run.at || a.run.start - b.run.start);
  const runs = { archived: archived.length, training: 0, recent: 0, protected: 0, outage: 0 };
  const decide = (result: AgentDecision['result'], reason: string, checks: Check[] = []): AgentDecision => {
    return { agent: identityName(identity), service: identity.service, result, reason, runs, outage: false, checks };
  };

  const rates = incumbent && archived.length ? checkRates(latestRuns(archived), incumbent.data) : [];
  const raised = rates.find(({ passed }) => !passed);
  if (raised && !force) {
    return {
      decision: { ...decide('refused', `this looks like an outage: ${raised.detail}`, rates), outage: true },
      wanted: Math.max(config.rebuild.min_runs, archived.length / 2),
    };
  }
  const healthy = incumbent && !force ? withoutOutages(archived, incumbent.data) : archived;
  runs.outage = archived.length - healthy.length;

  const current = drift ? healthy.filter(({ run }) => run.at >= drift.since) : healthy;
  const needed = Math.ceil(config.rebuild.min_runs * (drift || remembered.since ? DRIFT_SHARE : 1));
  if (current.length < needed) {
    const reason = `it has ${current.length} of the ${needed} runs needed${drift ? ' since the drift' : ''}`;
    return { decision: decide('waiting', reason), wanted: needed - current.length };
  }

  // With normal rates, drift is the agent's new self, and the runs that showed its old one protect nothing.
  const memory = drift || force ? { ...emptyMemory(), since: remembered.since } : remembered;
  const usable = drift ? afterDrift(healthy, current, incumbent) : healthy;
  // While labels are few, none can be spared.
  const few = riskKindFor(usable, config) === 'provisional' && !hasFullRisk(incumbent);
  const spare = (episodes: Episode[]): Episode[] => (few ? episodes.filter(({ run }) => !run.outcome) : episodes);
  const heldOut = { recent: recentOf(spare(current)), protected: protectedOf(spare(archived), memory) };
  const heldOutKeys = new Set([...heldOut.recent, ...heldOut.protected].map(({ run }) => run.key));
  const training = usable.filter(({ run }) => !heldOutKeys.has(run.key));
  runs.training = training.length;
  runs.recent = heldOut.recent.length;
  runs.protected = heldOut.protected.length;
  const wanted = current.length < YOUNG || drift ? Math.ceil(current.length / 2) : Number.POSITIVE_INFINITY;
  if (training.length === 0) return { decision: decide('waiting', 'all of its runs are held out'), wanted };
  // The candidate would lose what its predecessor has learned from content, which the key's return may yet bring back.
  if (incumbent && !force && training.filter(({ locked }) => locked).length > training.length / 2)
    return { decision: decide('waiting', 'most of its runs are sealed under a missing storage key'), wanted };

  const attempt = (episodes: Episode[], provisional = false): Attempt => {
    const data = trainAgent({ identity, episodes, provisional }, config);
    const input = { ...heldOut, predecessors, drifting: Boolean(drift) };
    const checks = [...rates, ...gate(new AgentModel(data, 'candidate'), input, config)];
    return { data, checks, failed: checks.filter(({ passed }) => !passed) };
  };
  let best = attempt(training);
  // Labels that teach little or nothing yet should not hold back a better machine.
  if (best.failed.some(({ name }) => name === 'signal') && (drift || !hasFullRisk(incumbent))) {
    const modest = few ? best : attempt(training, true);
    const plain = modest.failed.length > 0 ? attempt(training.map((each) => withOutcome(each, undefined))) : modest;
    if (plain.failed.length === 0) best = plain;
  }
  // Nor should an alarm that overspends hold back an agent's first model: without it, loops alarm as they did before.
  const alarmless =
    !incumbent && !force && best.failed.length > 0 && best.failed.every(({ name }) => name === 'budget');
  const { data, checks, failed } = alarmless ? { ...best, data: withoutAlarm(best.data), failed: [] } : best;
  const failures = failed.map(({ name, detail }) => `${name}: ${detail}`).join('; ');
  if (failed.length > 0 && !force) return { decision: decide('refused', failures, checks), wanted };

  const reason = force
    ? 'forced'
    : (checks.find(({ name }) => name === 'improvement')?.detail ??
      `it is the first model${alarmless ? ', without the alarm that broke its budget' : ''}`);
  const since = drift && usable === current ? drift.since : memory.since;
  const next = { protected: protect(spare(current), heldOut.recent, memory), lineage: memory.lineage, since };
  return { decision: decide('promoted', reason, checks), promoted: { data, memory: next }, wanted };
}
