import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { causeOf, InputError } from './input-error.js';

/** Recognises UTF-16 by its byte order mark, or by the zero bytes beside ASCII characters. */
export function utf16Order(head: Buffer): 'utf-16le' | 'utf-16be' | undefined {
  const [a, b, c, d, e, f] = head;
  if ((a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0 && f === 0)) return 'utf-16le';
  return (a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d && e === 0) ? 'utf-16be' : undefined;
}

/** Text, however an editor or a spreadsheet saved it. */
export const decodeText = (bytes: Buffer): string =>
  new TextDecoder(utf16Order(bytes) ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252')).decode(bytes);

export function readText(path: string, what: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new InputError(`cannot read the ${what} ${path}: ${causeOf(error)}`);
  }
}
