const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];

const isSpace = (code: number): boolean => code === 32 || code === 10 || code === 13 || code === 9;

function skipSpaces(text: string, end: number): number {
  let at = end;
  while (isSpace(text.charCodeAt(at - 1))) at--;
  return at;
}

/** Where the string begins whose closing quote is at `end`; -1 if that is before the text does. */
function stringStart(text: string, end: number): number {
  let at = end;
  while (at > 0) {
    at = text.lastIndexOf('"', at - 1);
    // Within a string every quote follows a backslash, and the one that opens it cannot.
    if (at < 1) return -1;
    if (text.charCodeAt(at - 1) !== BACKSLASH) return at;
  }
  return -1;
}

/** Where the object begins that ends just before `end`; -1 if none does, or it begins before the text. */
function objectStart(text: string, end: number): number {
  if (text[end - 1] !== '}') return -1;
  let depth = 0;
  for (let at = end - 1; at >= 0; at--) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = stringStart(text, at);
    else if ((code | 0x20) === 0x7d) depth++;
    else if ((code | 0x20) === 0x7b && --depth === 0) return at;
  }
  return -1;
}

/**
 * The objects of a JSON list as text, from the last backwards, for as long as they are asked for and can be told. The
 * text may lack its beginning. A `wrapped` list is the last member of an object.
 */
export function* objectsFromEnd(text: string, wrapped = false): Generator<string> {
  let end = skipSpaces(text, text.length);
  if (wrapped) end = text[end - 1] === '}' ? skipSpaces(text, end - 1) : 0;
  if (text[end - 1] !== ']') return;
  do {
    end = skipSpaces(text, end - 1);
    const start = objectStart(text, end);
    if (start < 0) return;
    yield text.slice(start, end);
    end = skipSpaces(text, start);
  } while (text.charCodeAt(end - 1) === COMMA);
}
