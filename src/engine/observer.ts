import type { SpanRecord } from '../activity/record.js';
import type { AgentModel } from '../model/models.js';
import type { Entry, Run } from './run.js';

/** One change to the stored state. Replaying them in order rebuilds it. */
export interface Change {
  run: string;
  /** When the run last saw a span, in milliseconds. */
  at: number;
  /** The version of the models that the run began with. */
  model?: string | undefined;
  closed?: true | undefined;
  /** What was stored of the run before no longer counts. */
  reset?: boolean;
  /** The ids of records that moved to another run. */
  remove?: string[];
  add?: Entry[];
}

/** A change that says only how a run stands. */
export const changeOf = ({ key, lastSeen, models, closed }: Run): Change => ({
  run: key,
  at: lastSeen,
  model: models?.version,
  closed: closed || undefined,
});

export type Limit = 'runs' | 'spans' | 'run_spans';

/** How a host hears of what the engine does. */
export interface Observer {
  changed?(change: Change): void;
  /** A new span was scored; duplicates are not reported here. */
  scored?(entry: Entry, run: Run): void;
  /** Whether this model's agent has changed, so that surprise alone must not raise an alarm. */
  drifting?(model: AgentModel): boolean;
  duplicate?(): void;
  /** A run can close again, if a late span reopens it. */
  closed?(run: Run): void;
  forgot?(record: SpanRecord): void;
  limited?(limit: Limit): void;
  /** Scoring threw, and a span goes on unscored. */
  failed?(error: unknown): void;
}
