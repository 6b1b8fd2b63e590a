import { type History, historyOf } from '../content/history.js';
import type { Fact } from '../fact.js';

/** How often each tool is called in a model call's history. It shows what the spans that are missing were about. */
export const earlierCalls: Fact<History['calls']> = {
  tag: 40,
  content: true,
  model(source, call) {
    const history = historyOf(source, call);
    // Some instrumentation records only the newest messages, so a history without a reply shows nothing.
    return history?.replies ? history.calls : undefined;
  },
};
