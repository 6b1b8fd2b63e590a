import { historyOf, shownTo } from '../content/history.js';
import { argumentsOf } from '../content/payload.js';
import { flatMap } from '../content/values.js';
import type { Fact } from '../fact.js';
import { referencesIn, withoutNewId } from '../hashing/identifiers.js';
import { spelledIds } from '../hashing/spelled-ids.js';
import { isWrite } from '../symbols/effects.js';

/** People write long numbers in groups, and programs pad short ones with zeros. */
const ungrouped = (text: string): string => text.replace(/[ #_.-]/g, '');
const unpadded = (id: string): string => id.replace(/^\D{0,8}0{1,12}(?=[1-9]\d)/, '');

/**
 * For each write that a model call requests, by the hash of its arguments: the ids in them that the call was not shown,
 * and those that it was shown only as the model's own earlier words.
 */
export const unseenIds: Fact<[call: number, ids: string, own?: string][]> = {
  tag: 34,
  content: true,
  model(source, call) {
    const { record, config, digester, span } = source;
    if (!record.actions.some((action) => isWrite(action, config))) return undefined;
    const calls = flatMap(call.output ?? [], (message) => message.calls);
    let shown: string | undefined;
    let compact: string | undefined;
    const unseen = record.actions.flatMap((action, i): [number, string, string][] => {
      if (!action.content || !isWrite(action, config)) return [];
      const references = referencesIn(withoutNewId(argumentsOf(calls[i]?.args, digester.verbatim), action.tool!)).slice(
        0,
        20,
      );
      if (references.length > 0) shown ??= shownTo(span).toLowerCase();
      const absent = references.filter((each) => !shown!.includes(each.toLowerCase()));
      if (absent.length > 0) compact ??= `${ungrouped(shown!)} ${spelledIds(shown!)}`;
      const invented = absent.filter((each) => !compact!.includes(unpadded(ungrouped(each.toLowerCase()))));
      const echoed = references.filter((each) => historyOf(source, call)!.onlyOwn(each.toLowerCase()));
      const [ids = '', own = ''] = [invented, echoed].map((some) => digester.idsIn(some.join(' ')));
      return ids || own ? [[action.content.hash, ids, own]] : [];
    });
    return unseen.length > 0 ? unseen : undefined;
  },
};
