import type { SpanRecord } from '../activity/record.js';
import type { AgentModel } from '../model/models.js';
import type { Entry } from './log.js';
import type { Run } from './run.js';

/** One change to the stored state. Replaying them in order rebuilds it, without reading a log. */
export interface Change {
  run: string;
  /** When the run last saw a span, in milliseconds. */
  at: number;
  /** The version of the models that the run began with. */
  model?: string | undefined;
  closed?: true | undefined;
  ended?: true | undefined;
  reported?: true | undefined;
  /** Its spans. With none, the run is forgotten. */
  size: number;
  /** The traces that it has taken spans of since the last change. */
  traces?: string[] | undefined;
  /** The next piece of its log, and where that begins. From 0, what was stored before no longer counts. */
  from: number;
  log: string;
}

export const forgetting = (run: string): Change => ({ run, at: 0, size: 0, from: 0, log: '' });

export const changeOf = (run: Run, from: number, log: string, traces: string[]): Change => ({
  run: run.key,
  at: run.lastSeen,
  model: run.models?.version,
  closed: run.closed || undefined,
  ended: run.ended || undefined,
  reported: run.reported || undefined,
  size: run.size,
  traces: traces.length ? traces : undefined,
  from,
  log,
});

export type Limit = 'runs' | 'spans' | 'run_spans';

/** How a host hears of what the engine does. */
export interface Observer {
  changed?: ((change: Change) => void) | undefined;
  /** A new span was scored; duplicates are not reported here. */
  scored?(entry: Entry, run: Run): void;
  /** Whether this model's agent has changed, so that surprise alone must not raise an alarm. */
  drifting?(model: AgentModel): boolean;
  duplicate?(): void;
  /** A run can close again, if a late span reopens it. */
  closed?(run: Run): void;
  /** A record was not taken in. */
  refused?(record: SpanRecord): void;
  /** A run's records have left memory: it was packed away, or forgotten. */
  dropped?(run: Run, forgotten: boolean): void;
  limited?(limit: Limit): void;
  /** Scoring threw, and a span goes on unscored. */
  failed?(error: unknown): void;
}
