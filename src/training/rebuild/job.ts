import type { PackedRun } from '../../archive/packed-run.js';
import type { Registry } from '../../archive/registry.js';
import type { AgentMemory } from '../../archive/registry-state.js';
import type { Config } from '../../config/schema.js';
import type { Labels } from '../../files/labels.js';
import type { Decision } from '../../insights/answers.js';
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

export type AgentDecision = Decision['agents'][number];
export type Check = AgentDecision['checks'][number];
export type LeftOut = NonNullable<Decision['leftOut']>[number];

export interface RebuildResult {
  /** The next version, if any agent's candidate passed, and what the gate is then to remember of those agents. */
  file: ModelFile | undefined;
  memories: Record<string, AgentMemory>;
  decisions: AgentDecision[];
  coverage: Decision['coverage'];
  leftOut: LeftOut[];
  /** For each service: the further runs at which another rebuild is worth it. */
  wanted: Record<string, number>;
  warnings: string[];
}
