import type { Registry } from '../../archive/registry.js';
import type { AgentMemory } from '../../archive/registry-state.js';
import type { State } from '../../archive/state.js';
import type { View } from '../database/view.js';
import type { ThreadEntry } from './thread.js';

/** What bears on when to rebuild. With `review`, the runs bear on a release's verdict too. */
export type LearningEvent =
  | { service: string; runs: number; review?: true }
  | { labels: number }
  | { agent: string; drift: AgentMemory['drift'] };

/** What learning needs of a backend. Of several workers, one leads: it alone rebuilds and changes the registry. */
export interface LearningHost {
  registry: Registry;
  state: State;
  view: View;
  thread: ThreadEntry;
  leads(): boolean;
  /** Gets an event to the leader's `handle`. */
  publish(event: LearningEvent): void;
  /** Archives the open runs whose last turn is over. A conversation closes after half an hour, too long to wait. */
  saveFinishedTurns(): Promise<void>;
  /** Resolves once the changes to the registry and the state are safe. */
  flush?(): Promise<void>;
}
