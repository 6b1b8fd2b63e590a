import type { LearningEvent } from '../service/learning/host.js';

const MAX_ITEMS = 1000;

/** Events for the leader, summed up until they are sent. Losing some only delays a rebuild. */
export class EventBuffer {
  private readonly items = new Map<string, LearningEvent>();

  add(event: LearningEvent): void {
    const key = 'labels' in event ? '' : 'runs' in event ? `runs ${event.service}` : `drift ${event.agent}`;
    const before = this.items.get(key);
    if (before && 'labels' in before && 'labels' in event) before.labels += event.labels;
    else if (before && 'runs' in before && 'runs' in event)
      Object.assign(before, event, { runs: before.runs + event.runs });
    else if (before || this.items.size < MAX_ITEMS) this.items.set(key, event);
  }

  async send(deliver: (events: LearningEvent[]) => Promise<unknown>): Promise<void> {
    const events = [...this.items.values()];
    this.items.clear();
    if (events.length > 0) await deliver(events);
  }
}
