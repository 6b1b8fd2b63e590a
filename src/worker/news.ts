import type { News } from '../service/learning.js';

const MAX_ITEMS = 1000;

/** News for the leader, summed up until it is sent. Losing some only delays a rebuild. */
export class Bulletin {
  private items = new Map<string, News>();

  add(news: News): void {
    const key = 'labels' in news ? '' : 'runs' in news ? `runs ${news.service}` : `drift ${news.agent}`;
    const before = this.items.get(key);
    if (before && 'labels' in before && 'labels' in news) before.labels += news.labels;
    else if (before && 'runs' in before && 'runs' in news) before.runs += news.runs;
    else if (before || this.items.size < MAX_ITEMS) this.items.set(key, news);
  }

  async send(deliver: (news: News[]) => Promise<unknown>): Promise<void> {
    const news = [...this.items.values()];
    this.items = new Map();
    if (news.length > 0) await deliver(news);
  }
}
