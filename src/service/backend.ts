import type { Runs } from '../engine/advance.js';
import type { Learning } from './learning.js';
import type { Call, Title } from './operations.js';
import type { Relay } from './relay.js';

/** What stands behind the service's ports: an engine in this process, or a group of workers on Kafka. */
export interface Backend {
  readonly learning: Learning;
  /** Takes an export request, and resolves once its spans are safe. */
  readonly accept: Relay;
  /** Where spans go on to, for the log. */
  readonly output: string;
  call(title: Title, call: Call): unknown;
  /** Why it should get no traffic now, if it should not. */
  unready(): string | undefined;
  /** Sets its own gauges, and gives the runs that it holds. */
  measure(): Runs[];
  /** Tells it where the service listens. */
  started?(url: string): void;
  /** Called once the last request has been answered. */
  close(): Promise<void>;
}
