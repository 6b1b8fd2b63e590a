import type { Span } from '../otlp/span.js';
import type { Entry } from '../runlog/lines.js';
import type { SpanRecord } from '../steps/record.js';
import type { Recorder } from '../steps/recorder.js';
import type { Change } from './change.js';
import type { HostState, Run } from './runs/run.js';

/** What to tell a person when each limit is reached. */
export const LIMITS = {
  runs: 'limits.runs was reached',
  spans: 'limits.spans was reached',
  run_spans: 'limits.run_spans was reached',
  waiting_logs: 'limits.waiting_logs was reached',
  replay: "a long run's spans came so far out of order that some got no scores",
};

/** How a host hears of what the engine does. */
export interface Observer extends HostState {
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
  duplicate?(): void;
  /** A run can close again, if a late span reopens it. With `news`, closing it showed findings or an alarm that are on no span. */
  closed?(run: Run, news?: Entry): void;
  limited?(limit: keyof typeof LIMITS): void;
  /** Scoring threw, and a span goes on unscored. */
  failed?(error: unknown): void;
}
