import { looksCut } from '../content/cuts.js';
import { definitionKeys } from '../content/offered.js';
import { flatText } from '../content/values.js';
import type { Fact } from '../fact.js';
import { isHandOff } from '../symbols/effects.js';

/** A model call lists the tools that it may use, and the last one that it requests is not among them. */
export const unoffered: Fact<true> = {
  tag: 39,
  content: true,
  model({ record, span: { attributes } }) {
    const action = record.actions.at(-1);
    if (!action?.tool || isHandOff(action)) return undefined;
    const mayOffer = (key: string): boolean => {
      const given = attributes.get(key);
      const text = flatText(given);
      return text.length < 3 || text.includes(action.tool!) || looksCut(text, given);
    };
    const listed = definitionKeys(attributes);
    return (listed.length > 0 && !listed.some(mayOffer)) || undefined;
  },
};
