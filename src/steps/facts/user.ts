import { keyedId } from '../../config/keyring.js';
import { nameOf } from '../content/values.js';
import type { Fact } from '../fact.js';

const KEYS = ['user.id', 'enduser.id'];

/** Whom the span served, as a hash under the storage key. A host with no key stores nothing, and does not read it. */
export const user: Fact<string> = {
  tag: 49,
  content: false,
  span({ span, config: { keyring } }) {
    const id = keyring.length > 0 && (nameOf(span.attributes, ...KEYS) ?? nameOf(span.resource, ...KEYS));
    return id ? keyedId(keyring, id) : undefined;
  },
};
