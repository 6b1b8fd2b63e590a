import { isWrite } from '../effects.js';
import type { Fact } from '../fact.js';
import { shownTo } from '../history.js';
import { referencesIn } from '../identifiers.js';
import { argumentsOf } from '../payload.js';
import { spelledIds } from '../spelled-ids.js';
import { flatMap } from '../values.js';

/** People write long numbers in groups, and programs pad short ones with zeros. */
const ungrouped = (text: string): string => text.replace(/[ #_.-]/g, '');
const unpadded = (id: string): string => id.replace(/^\D{0,8}0{1,12}(?=\d{2})/, '');

/** For each write that a model call requests, by the hash of its arguments: the ids in them that the call was not shown. */
export const unseenIds: Fact<[call: number, ids: string][]> = {
  tag: 34,
  content: true,
  model({ record, config, digester, span }, { output = [] }) {
    if (!record.actions.some((action) => isWrite(action, config))) return undefined;
    const calls = flatMap(output, (message) => message.calls);
    let shown: string | undefined;
    let compact: string | undefined;
    const unseen = record.actions.flatMap((action, i): [number, string][] => {
      if (!action.content || !isWrite(action, config)) return [];
      const references = referencesIn(argumentsOf(calls[i]?.args)).slice(0, 20);
      if (references.length > 0) shown ??= shownTo(span).toLowerCase();
      const absent = references.filter((each) => !shown!.includes(each.toLowerCase()));
      if (absent.length > 0) compact ??= `${ungrouped(shown!)} ${spelledIds(shown!)}`;
      const invented = absent.filter((each) => !compact!.includes(unpadded(ungrouped(each.toLowerCase()))));
      const ids = digester.idsIn(invented.join(' '));
      return ids ? [[action.content.hash, ids]] : [];
    });
    return unseen.length > 0 ? unseen : undefined;
  },
};
