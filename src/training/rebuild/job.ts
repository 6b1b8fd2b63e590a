import type { PackedRun } from '../../archive/packed-run.js';
import type { Registry } from '../../archive/registry.js';
import type { AgentMemory } from '../../archive/registry-state.js';
import type { Config } from '../../config/schema.js';
import type { Labels } from '../../files/labels.js';
import type { Estimate } from '../../ml/statistics.js';
import type { ModelFile } from '../../model/format.js';
import type { OnDamage } from '../../store/damage.js';

/** What a rebuild reads, wherever it is kept. */
export interface Stores {
  registry: Registry;
  archive: {
    /** Each run once, newest first. */
    readRuns(): Iterable<PackedRun> | AsyncIterable<PackedRun>;
    readLabels(): Labels | Promise<Labels>;
  };
  /** For runs from `rebuild.sources`, which are not ours to change. */
  isDeleted?(run: PackedRun): boolean;
  /** Hears of runs whose log cannot be replayed. */
  onDamage?: OnDamage;
}

export interface RebuildJob {
  config: Config;
  /** Promote whatever the gate says: for an agent that has truly changed in a way that looks like an outage. */
  force: boolean;
}

/** One test of a candidate. */
export interface Check {
  name: string;
  passed: boolean;
  /** What was measured, in words and as a figure. */
  detail: string;
  figure?: Estimate | undefined;
}

export interface AgentDecision {
  agent: string;
  /** Decisions that earlier releases recorded lack it. */
  service?: string | undefined;
  result: 'promoted' | 'refused' | 'waiting';
  reason: string;
  runs: { archived: number; training: number; recent: number; protected: number; outage: number };
  outage: boolean;
  checks: Check[];
}

/** What the archive holds of one service. */
export interface Coverage {
  service: string;
  runs: number;
  labelled: number;
  /** Nearly all of its labels are on runs that alarmed, so they are not used. */
  biased: boolean;
}

/** The runs of a release that a rebuild did not learn from, since it is worse or still undecided. */
export interface LeftOut {
  service: string;
  release: string;
  worse: boolean;
  runs: number;
}

export interface RebuildResult {
  /** The next version, if any agent's candidate passed, and what the gate is then to remember of those agents. */
  file: ModelFile | undefined;
  memories: Record<string, AgentMemory>;
  decisions: AgentDecision[];
  coverage: Coverage[];
  leftOut: LeftOut[];
  /** For each service: the further runs at which another rebuild is worth it. */
  wanted: Record<string, number>;
  warnings: string[];
}

/** A rebuild as it is recorded. */
export interface Decision {
  at: string;
  trigger: string;
  result: 'promoted' | 'refused' | 'waiting' | 'pinned' | 'failed';
  /** The version in use afterwards. */
  version: string | undefined;
  seconds: number;
  error?: string;
  agents: AgentDecision[];
  coverage: Coverage[];
  leftOut?: LeftOut[] | undefined;
}
