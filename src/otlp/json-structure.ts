import { MAX_PARTS, MAX_VALUE_DEPTH, tooDeep, tooMany } from './limits.js';

// A map within a value takes four levels of JSON, and the request around the value takes up to twelve.
const MAX_DEPTH = 4 * MAX_VALUE_DEPTH + 12;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/**
 * Follows the brackets of JSON text across chunks, to find where a document ends and to refuse one that would
 * cost JSON.parse seconds and gigabytes.
 */
export class JsonStructure {
  private depth = 0;
  private parts = 0;
  private inString = false;
  private escaped = false;

  /** The offset just past the current document, or -1 if it goes on beyond this chunk. */
  findEnd(chunk: Buffer, from: number): number {
    let at = this.inString ? this.skipString(chunk, from) : from;
    while (at < chunk.length) {
      const byte = chunk[at++]!;
      if (byte === QUOTE) at = this.skipString(chunk, at);
      else if ((byte | 0x20) === 0x7b) {
        if (++this.depth > MAX_DEPTH) throw tooDeep();
        if (++this.parts > MAX_PARTS) throw tooMany();
      } else if ((byte | 0x20) === 0x7d && --this.depth === 0) {
        this.parts = 0;
        return at;
      }
    }
    return -1;
  }

  private skipString(chunk: Buffer, from: number): number {
    let at = this.escaped ? from + 1 : from;
    this.inString = true;
    while (this.inString && at < chunk.length) {
      const byte = chunk[at++];
      if (byte === BACKSLASH) at++;
      else if (byte === QUOTE) this.inString = false;
    }
    this.escaped = at > chunk.length;
    return at;
  }
}
