import { parse } from 'csv-parse/sync';
import { InputError } from '../config/input-error.js';
import { type Outcome, outcomeOf } from '../config/outcome.js';
import { readText } from '../config/text-file.js';
import { normalWord } from '../config/word.js';

/** By id, as `labelId` gives it. */
export type Labels = Map<string, Outcome>;

/** New labels, with null where one is removed. */
export type LabelChanges = ReadonlyMap<string, Outcome | null>;

const UNLABELLED = /^(?:|-|n\/?a|#n\/a|null|none|nan|unknown)$/i;
const ID_HEADERS = [/^id$/, /^(?:run|trace|conversation|session)id$/];
const OUTCOME_HEADERS = [/^outcome$/, /^(?:label|result|success|passed|resolved)$/, /^status$/];
const MAX_ID = 200;
const CSV = {
  skip_empty_lines: true,
  info: true,
  relax_column_count: true,
  relax_quotes: true,
  trim: true,
  record_delimiter: '\n',
};
const SEPARATORS = [',', ';', '\t', '|', ' '];

/** Ids match whatever their case, and however a spreadsheet was made to keep them as text. */
export const labelId = (id: string): string =>
  normalWord(id.trim().replace(/^="(.*)"$|^'(.*)$/, '$1$2'), 'NFC').toLowerCase();

interface Row {
  line: number;
  cells: string[];
}

/** The rows, without empty ones, comments, or Excel's `sep=` line. */
function rowsOf(text: string, delimiter: string): Row[] {
  const records = parse(text, { ...CSV, delimiter }) as unknown as { record: string[]; info: { lines: number } }[];
  return records
    .map(({ record, info }) => ({ line: info.lines, cells: record.map((cell) => cell.trim()) }))
    .filter(({ cells }) => cells.some(Boolean) && !/^(?:#\s|sep=)/.test(cells[0]!));
}

interface Layout {
  rows: Row[];
  id: number;
  outcome: number;
  header?: string;
}

/** Finds the header below any title rows or, without one, takes the first two columns. */
function layoutOf(rows: Row[], headed: boolean): Layout | undefined {
  for (const [index, { cells }] of rows.slice(0, 50).entries()) {
    const names = cells.map((cell) => cell.toLowerCase().replace(/[^a-z]/g, ''));
    const find = (patterns: RegExp[]): number | undefined =>
      patterns.map((pattern) => names.findIndex((name) => pattern.test(name))).find((column) => column >= 0);
    const [id, outcome] = [find(ID_HEADERS), find(OUTCOME_HEADERS)];
    if (id !== undefined && outcome !== undefined)
      return { rows: rows.slice(index + 1), id, outcome, header: cells[id]! };
    if (!headed && index === 0 && outcomeOf(cells[1])) return { rows, id: 0, outcome: 1 };
  }
  return undefined;
}

function findLayout(text: string, source: string): Layout {
  let fault = '';
  for (const headed of [true, false]) {
    for (const separator of SEPARATORS) {
      try {
        const layout = layoutOf(rowsOf(text, separator), headed);
        if (layout) return layout;
      } catch (error) {
        fault ||= ` (${(error as Error).message})`;
      }
    }
  }
  throw new InputError(`${source}: found no labels${fault}; expected CSV with the columns id and outcome`);
}

/** Checks labels. `place` says where each stands, for errors. One without an outcome labels nothing. */
export function toLabels(rows: readonly { place: string; id: string; word: string }[]): Labels {
  const labels: Labels = new Map();
  for (const { place, id: given, word } of rows) {
    if (UNLABELLED.test(word)) continue;
    const [id, outcome] = [labelId(given), outcomeOf(word)];
    const fault = (message: string): InputError => new InputError(`${place}: ${message}`);
    if (!outcome)
      throw fault(`the outcome "${word.slice(0, 40)}" is neither success nor failure (or true/false, pass/fail, 1/0)`);
    if (!id || id.length > MAX_ID) throw fault(id ? `the id is longer than ${MAX_ID} characters` : 'the id is empty');
    if (/^\d[.,]\d+e\+\d+$/.test(id))
      throw fault(`a spreadsheet has turned an id into ${given}; format the column as text`);
    if ((labels.get(id) ?? outcome) !== outcome) throw fault(`${given} is labelled both success and failure`);
    labels.set(id, outcome);
  }
  return labels;
}

/** Reads `id,outcome` rows, as people and spreadsheets write them. */
export function parseLabels(text: string, source: string): Labels {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: DOS ends a file with this character.
  const { rows, id, outcome, header } = findLayout(text.replace(/\r+\n?/g, '\n').replace(/\ufeff|\u001a/g, ''), source);
  const labelled = rows.map(({ line, cells }) => ({
    place: `${source}:${line}`,
    id: cells[id] ?? '',
    word: cells[outcome] ?? '',
  }));
  return toLabels(labelled.filter((row) => row.id !== header));
}

export const readLabelFile = (path: string): Labels => parseLabels(readText(path, 'label file'), path);
