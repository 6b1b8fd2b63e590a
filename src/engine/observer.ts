import type { AgentModel } from '../model/models.js';
import type { Span } from '../otlp/span.js';
import type { Circumstances } from '../risk/alarm-policy.js';
import type { Entry } from '../runlog/lines.js';
import type { SpanRecord } from '../steps/record.js';
import type { Recorder } from '../steps/recorder.js';
import type { Run } from './runs/run.js';

/** One change to the stored state. Replaying them in order rebuilds it, without reading a log. */
export interface Change {
  run: string;
  /** When the run first and last saw a span, in milliseconds. */
  since?: number | undefined;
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
  since: run.firstSeen,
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

/** What to tell a person when each limit is reached. */
export const LIMITS = {
  runs: 'limits.runs was reached',
  spans: 'limits.spans was reached',
  run_spans: 'limits.run_spans was reached',
  waiting_logs: 'limits.waiting_logs was reached',
  replay: "a long run's spans came so far out of order that some got no scores",
};

/** How a host hears of what the engine does. */
export interface Observer {
  changed?: ((change: Change) => void) | undefined;
  /** The changes of a request, or of a slice of a large one, are complete. */
  settled?(): void;
  /** A request has changed a run. If all of its spans have moved to another, its `size` is 0. */
  touched?(run: Run): void;
  /** Any span was read, whether or not it gave a record. */
  read?(span: Span, record: SpanRecord | undefined, recorder: Recorder): void;
  /** A new span was scored; duplicates are not reported here. */
  scored?(entry: Entry, run: Run): void;
  /** Late content had a span scored again. It has left already, so an alarm that this raises is on no span yet. */
  rescored?(entry: Entry, run: Run, before: Entry['annotations']): void;
  /** This many notes from log records have stopped waiting for their span. */
  unjoined?(notes: number): void;
  /** Whether this model's agent has changed, so that surprise alone must not raise an alarm. */
  drifting?(model: AgentModel): boolean;
  /** If any problem is muted: whether a finding of this span belongs to one that is. */
  mutes?(record: SpanRecord, now: number): Circumstances['mutes'];
  /** The services whose conversation ids have come after their steps. The engine adds to it, and holds back news of their alarms. */
  lateIds?: Set<string>;
  duplicate?(): void;
  /** A run can close again, if a late span reopens it. With `news`, closing it showed findings or an alarm that are on no span. */
  closed?(run: Run, news?: Entry): void;
  limited?(limit: keyof typeof LIMITS): void;
  /** Scoring threw, and a span goes on unscored. */
  failed?(error: unknown): void;
}
