import { isObject } from '../../otlp/json-document.js';
import type { Attributes, Value } from '../../otlp/span.js';

export type Fields = { [key: string]: Value | undefined };

export const isFields = (value: Value | undefined): value is { [key: string]: Value } => isObject(value);
const NO_FIELDS: Fields = {};
export const fields = (value: Value | undefined): Fields => (isFields(value) ? value : NO_FIELDS);
export const list = (value: Value | undefined): Value[] => (Array.isArray(value) ? value : []);

/** What instrumentation writes in place of a value that it hides or lacks. */
const PLACEHOLDER =
  /^(?:[_[<*]+(?:redacted|masked|hidden|filtered|scrubbed|not specified|not serializable)[^\]>]*(?:[_*]|[\]>][_\]>*]*)|redacted(?:-by-litellm)?|hidden:(?:non-)?empty|\*{3,})$/i;

/** Most values are ruled out by their first character, which is cheaper than the pattern. */
const OPENERS = Uint8Array.from({ length: 128 }, (_, code) => Number('_[<*rRH'.includes(String.fromCharCode(code))));
const mayBePlaceholder = (text: string): boolean => text.length > 2 && OPENERS[text.charCodeAt(0) & 127] === 1;

/** `Array.flatMap` takes several times as long as this in Node 20. */
export function flatMap<Item, Part>(all: readonly Item[], partsOf: (item: Item) => readonly Part[]): Part[] {
  const parts: Part[] = [];
  for (const item of all) for (const part of partsOf(item)) parts.push(part);
  return parts;
}

export const unlessHidden = (value: Value | undefined): Value | undefined =>
  value === null ||
  (typeof value === 'string' && value.length < 60 && mayBePlaceholder(value) && PLACEHOLDER.test(value))
    ? undefined
    : value;

/** The value of the first of these keys that is set. */
export function first(attributes: Attributes, ...keys: string[]): Value | undefined {
  for (const key of keys) {
    const value = unlessHidden(attributes.get(key));
    if (value !== undefined) return value;
  }
  return undefined;
}

/** A name or an id: a string or number that is not empty, or the first item of a list. */
export function asName(value: Value | undefined): string | undefined {
  const one = unlessHidden(Array.isArray(value) ? value[0] : value);
  return (typeof one === 'string' || typeof one === 'number' ? String(one) : '') || undefined;
}

export function nameOf(attributes: Attributes, ...keys: string[]): string | undefined {
  for (const key of keys) {
    const name = asName(attributes.get(key));
    if (name) return name;
  }
  return undefined;
}

export function asCount(value: Value | undefined): number | undefined {
  const count = typeof value === 'number' ? value + 0 : Number(asName(value));
  return count >= 0 && count < 1e12 ? count : undefined;
}

/** Text that holds a JSON object, array or string becomes that; anything else stays as it is. */
export function parsed(value: Value | undefined): Value | undefined {
  if (typeof value !== 'string' || !/^\s*[[{"]/.test(value)) return value;
  // Text that was cut short is common, and a failed parse costs several times a good one.
  if (!'}]"'.includes(value.trimEnd().at(-1)!)) return value;
  try {
    return JSON.parse(value) as Value;
  } catch {
    return value;
  }
}

const MAX_DEPTH = 32;

/** For the few keys that most objects have, an insertion sort beats `Array.sort` several times over. */
export function sortedKeys(value: object): string[] {
  const keys = Object.keys(value);
  if (keys.length > 16) return keys.sort();
  for (let i = 1; i < keys.length; i++) {
    const key = keys[i]!;
    let at = i;
    for (; at > 0 && keys[at - 1]! > key; at--) keys[at] = keys[at - 1]!;
    keys[at] = key;
  }
  return keys;
}

/** A value as text, whatever its key order. Levels too deep to matter are left out. */
export function flatText(value: Value | undefined, depth = 0): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '');
  if (depth > MAX_DEPTH) return '';
  let text = '';
  let separator = '';
  if (Array.isArray(value)) {
    for (const item of value) {
      text += separator + flatText(item, depth + 1);
      separator = ', ';
    }
  } else {
    for (const key of sortedKeys(value)) {
      text += `${separator}${key}: ${flatText(value[key], depth + 1)}`;
      separator = ', ';
    }
  }
  return text;
}

/** Rebuilds the list that was flattened into keys such as `prefix.0.role`. Inner lists come back keyed by number. */
export function unflatten(attributes: Attributes, prefix: string): Value[] | undefined {
  let root: Fields | undefined;
  attributes.keys.forEach((key, index) => {
    if (key.length <= prefix.length || key[prefix.length] !== '.' || !key.startsWith(prefix)) return;
    const path = key.slice(prefix.length + 1).split('.', MAX_DEPTH);
    const leaf = path.pop()!;
    root ??= Object.create(null) as Fields;
    let node = root;
    for (const part of path) {
      if (!isFields(node[part])) node[part] = Object.create(null) as Value;
      node = node[part] as Fields;
    }
    node[leaf] = attributes.at(index);
  });
  return root && items(root as Value);
}

/** The items of a list, or of an object whose keys are all numbers; anything else is a list of one. */
export function items(value: Value | undefined): Value[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value;
  return isFields(value) && Object.keys(value).every((key) => /^\d+$/.test(key)) ? Object.values(value) : [value];
}

/** Makes a function that picks the keys which fit a pattern. Spans share their lists of keys, so each list is searched once. */
export function keysMatching(pattern: RegExp): (attributes: Attributes) => readonly string[] {
  const known = new WeakMap<readonly string[], string[]>();
  const fits = (key: string): boolean => pattern.test(key);
  return ({ keys }) => known.get(keys) ?? known.set(keys, keys.filter(fits)).get(keys)!;
}

/** A long text's first and last characters, this many of each, with plain spaces for those that do not break. */
export const edgesOf = (text: string, edge: number): string =>
  (text.length > 2 * edge ? `${text.slice(0, edge)}\n${text.slice(-edge)}` : text).replace(/[\u00a0\u202f]/g, ' ');
