import { parseJson } from '../otlp/json-document.js';

// A string, which is stepped over; a number that JSON lacks, as Python writes it; a comma with nothing after it.
const IRREGULAR = /"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)|(,)(?=\s*[\]}])/g;
/** The pattern's stack grows with the escapes in a string. */
const MAX_MENDED_BYTES = 4_000_000;

/** Parses JSON from a file, which a script or a person may have written with a few liberties. */
export function parseLeniently(bytes: Buffer): unknown {
  try {
    return parseJson(bytes);
  } catch (error) {
    if (bytes.length > MAX_MENDED_BYTES) throw error;
    const mend = (all: string, number?: string, comma?: string): string => (number ? `"${number}"` : comma ? ' ' : all);
    return parseJson(Buffer.from(bytes.toString().replace(IRREGULAR, mend)));
  }
}
