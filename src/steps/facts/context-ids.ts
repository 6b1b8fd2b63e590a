import { cutLength } from '../content/cuts.js';
import type { Fact } from '../fact.js';
import type { Answer } from '../record.js';

/** The ids in what a model call was newly told beside its user's last turn and its results, such as a system prompt. A picture or a file may hold any. */
export const contextIds: Fact<Pick<Answer, 'ids' | 'cut'> & { media?: true }> = {
  tag: 33,
  content: true,
  model({ digester, record }, { input = [] }) {
    const texts = input.filter(({ text }) => text).map(({ text }) => text);
    if (input.some(({ media }) => media)) return { ids: digester.idsIn(texts.join('\n')), media: true };
    if (texts.length <= (record.prompt ? 1 : 0)) return undefined;
    return texts.some(cutLength) ? { cut: true } : { ids: digester.idsIn(texts.join('\n')) };
  },
};
