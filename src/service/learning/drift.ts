import type { Registry } from '../../archive/registry.js';
import { type AgentMemory, emptyMemory } from '../../archive/registry-state.js';
import { firstTime, type Run } from '../../engine/runs/run.js';
import { type AgentModel, identityName } from '../../model/models.js';
import type { Entry } from '../../runlog/lines.js';
import { makesSteps } from '../../steps/record.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Context } from '../context.js';
import type { LearningHost } from './host.js';

/** One novelty is drift when it shows in this many runs out of so many. In fewer, it is the runs that are odd. */
const THRESHOLDS = [
  { runs: 4, within: 10 },
  { runs: 8, within: 100 },
];
/** Drift that no rebuild has absorbed ends after this many runs without a novelty. */
const QUIET_RUNS = 200;
/** A change often shows in stages, so an agent gets one notice an hour at most. */
const NOTICE_MS = 3_600_000;
const MAX_NOVELTIES = 200;

interface Watch {
  runs: number;
  lastNovelty: number;
  /** The latest runs in which each novelty showed. */
  sightings: Map<string, { run: number; at: number }[]>;
}

/** Notes drift, or its end, in memory. It holds there even if it cannot be stored. */
export function noteDrift({ state }: Registry, agent: string, drift: AgentMemory['drift']): void {
  state.agents[agent] = { ...(state.agents[agent] ?? emptyMemory()), drift };
}

/** Notices a new tool or a changed LLM. */
export class DriftMonitor {
  private readonly watches = new WeakMap<AgentModel, Watch>();
  private readonly noticed = new Map<string, number>();
  /** Runs that began on such a model stay muted once a newer one has taken over. */
  private readonly drifted = new WeakSet<AgentModel>();

  constructor(
    private readonly context: Context,
    private readonly host: LearningHost,
  ) {}

  mutes(model: AgentModel): boolean {
    return this.drifted.has(model) || this.isDrifting(model);
  }

  isDrifting(model: AgentModel): boolean {
    return this.host.registry.state.agents[model.key]?.drift !== undefined;
  }

  observe({ record, annotations }: Entry, run: Run, current: boolean): void {
    const model = current && makesSteps(record) ? run.modelOf(record) : undefined;
    if (!model) return;
    let watch = this.watches.get(model);
    if (!watch) {
      watch = { runs: 0, lastNovelty: 0, sightings: new Map() };
      this.watches.set(model, watch);
    }
    if (firstTime(run, model.key)) watch.runs++;

    const { activity } = annotations;
    const { llms } = model.data;
    if (activity && annotations.unseen_transition && !model.automaton.knows(activity))
      this.sight(model, watch, run, `new ${activity.startsWith('tool:') ? 'tool' : 'step'} ${spoken(activity)}`);
    if (record.llm && llms.length > 0 && !llms.includes(record.llm))
      this.sight(model, watch, run, `new LLM ${record.llm}`);
    if (watch.runs - watch.lastNovelty > QUIET_RUNS && this.isDrifting(model)) {
      this.drifted.delete(model);
      this.remember(model, undefined);
      this.context.log.info({ agent: identityName(model.data) }, 'traffic fits the model again');
    }
  }

  private sight(model: AgentModel, watch: Watch, run: Run, novelty: string): void {
    if (run.marks.length > MAX_NOVELTIES || !firstTime(run, novelty)) return;
    watch.lastNovelty = watch.runs;
    const sightings = [...(watch.sightings.get(novelty) ?? []).slice(-10), { run: watch.runs, at: Date.now() }];
    watch.sightings.delete(novelty);
    watch.sightings.set(novelty, sightings);
    if (watch.sightings.size > MAX_NOVELTIES) watch.sightings.delete(watch.sightings.keys().next().value!);
    const first = THRESHOLDS.map(({ runs, within }) =>
      sightings.filter(({ run }) => watch.runs - run < within).at(-runs),
    ).find(Boolean);
    if (!first) return;
    this.drifted.add(model);
    if (this.isDrifting(model)) return;

    const { metrics, log } = this.context;
    this.remember(model, { since: first.at, cause: novelty });
    if (Date.now() - (this.noticed.get(model.key) ?? 0) < NOTICE_MS) return;
    this.noticed.set(model.key, Date.now());
    metrics.drift_notices_total.inc(metrics.serviceLabel(model.data.service));
    const agent = identityName(model.data);
    log.warn({ agent, cause: novelty }, 'drift: alarms that rest on surprise are muted until a rebuild');
  }

  private remember({ key }: AgentModel, drift: AgentMemory['drift']): void {
    noteDrift(this.host.registry, key, drift);
    this.host.publish({ agent: key, drift });
  }
}
