import { type Document, isNode, LineCounter, parseDocument } from 'yaml';
import { InputError } from './input-error.js';
import { readText } from './text-file.js';

export interface YamlFile {
  content: unknown;
  /** The file, and the line of this part of it if it has one. */
  placeOf(path: PropertyKey[]): string;
}

export function readYaml(file: string, what: string): YamlFile {
  const text = readText(file, what).normalize().replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  // YAML forbids tabs for indenting, so we look for the width that the author's editor gave them.
  const widened = [4, 2, 8].map((width) => text.replace(/^\t+/gm, (tabs) => ' '.repeat(width * tabs.length)));
  const valid = widened.find((each) => parseDocument(each).errors.length === 0);
  const lineCounter = new LineCounter();
  const document: Document = parseDocument(valid ?? text, { lineCounter, merge: true });
  const placeOf = (path: PropertyKey[]): string => {
    const node = document.getIn(path, true);
    return isNode(node) && node.range ? `${file}:${lineCounter.linePos(node.range[0]).line}` : file;
  };
  try {
    if (document.errors[0]) throw document.errors[0];
    return { content: document.toJS() ?? {}, placeOf };
  } catch (error) {
    // The rest of the message quotes the file, which may hold a secret. One that begins with `*` is read as an alias.
    throw new InputError(`${file}: not valid YAML: ${(error as Error).message.split(/:?\n|(?<=alias\)): /)[0]}`);
  }
}
