// The lines of a run log. Facts and attributes are stored under their tags, as values that describe themselves, so a
// reader can skip and keep those that it does not know. With a key, what is derived from content is kept apart: each
// piece of the log is then a sealed block of such facts, followed by its lines.
import { type Keyring, keyIdOf, seal } from '../config/keyring.js';
import { type Annotations, ATTRIBUTES, UNWRITTEN_TAGS } from '../signals/attributes.js';
import { blankRecord, type Draft, FACT_LIST } from '../steps/fact-table.js';
import { recordId, type SpanRecord } from '../steps/record.js';
import { KINDS, Packer, Unpacker, type Words } from './packing.js';
import { type Place, SealedBlocks } from './sealed-blocks.js';

/** A record with the attributes that its span was given, which a duplicate gets again. */
export interface Entry {
  record: SpanRecord;
  annotations: Annotations;
}

/** An entry that joined the run, or the id of a record that left it. */
export type Line = Entry | string;

/** A line begins with one of these. */
const [JOINED, LEFT, BLOCK, JOINED_SEALED] = [5, 6, 7, 12];

/** Whether a line that begins with this number is of today's format. */
export const isKnownLine = (first: number): boolean => [JOINED, LEFT, BLOCK, JOINED_SEALED].includes(first);

function namesByTag(declared: [name: string, tag: number][]): string[] {
  const names: string[] = [];
  for (const [name, tag] of declared) {
    if (names[tag] || !(tag > 0)) throw new Error(`${name} needs a tag of its own, such as ${names.length}`);
    names[tag] = name;
  }
  return names;
}

const FACT_NAMES = namesByTag(FACT_LIST.map(({ name, tag }) => [name, tag])) as (typeof FACT_LIST)[number]['name'][];
const FACTS_BY_NAME = new Map(FACT_LIST.map(({ name, tag, clear }) => [name as string, { tag, clear }]));
const ATTRIBUTE_TAGS = new Map<string, number>([
  ...Object.entries(ATTRIBUTES).map(([name, { tag }]) => [name, tag] as const),
  ...Object.entries(UNWRITTEN_TAGS),
]);
const ATTRIBUTE_NAMES = namesByTag([...ATTRIBUTE_TAGS]);

const [out, secret] = [new Packer(), new Packer()];
const NO_BLOCK = Buffer.alloc(0);

function writeFacts(record: SpanRecord, sealing: boolean): void {
  const before = secret.size;
  // V8 reads a field of the object that it is enumerating without looking its name up.
  for (const name in record) {
    const value = record[name as keyof SpanRecord];
    const fact = value === undefined ? undefined : FACTS_BY_NAME.get(name);
    if (!fact) continue;
    const clear = sealing && fact.clear ? fact.clear(value, record) : value;
    out.field(fact.tag, clear);
    if (clear !== value) secret.field(fact.tag, value);
  }
  // A fact that we do not know may be derived from content.
  if (record.unknown) for (const [tag, value] of record.unknown) (sealing ? secret : out).field(tag, value);
  out.count(0);
  if (!sealing) return;
  out.count(Number(secret.size > before));
  if (secret.size > before) secret.count(0);
}

function writeEntry({ record, annotations }: Entry, sealing: boolean): void {
  out.count(sealing ? JOINED_SEALED : JOINED);
  out.word(record.trace);
  out.once(record.span);
  out.word(record.parent);
  out.count(2 * KINDS.indexOf(record.kind) + Number(record.top));
  out.interval(record.start, record.end);
  out.word(record.service);
  out.value(record.environment);
  out.value(record.agent);
  out.value(record.conversation);
  writeFacts(record, sealing);
  // An attribute that we do not know has its tag for a name.
  for (const name in annotations) {
    const value = annotations[name as keyof Annotations];
    if (value !== undefined) out.field(ATTRIBUTE_TAGS.get(name) ?? Number(name), value);
  }
  out.count(0);
}

function setFact(record: Draft, tag: number, value: unknown): void {
  const name = FACT_NAMES[tag];
  if (name) record[name] = value;
  else record.unknown = [...((record as SpanRecord).unknown ?? []), [tag, value]];
}

function readRecord(from: Unpacker): Draft {
  const record = blankRecord();
  record.trace = from.value();
  record.span = from.value();
  record.parent = from.value();
  const bits = from.count();
  record.kind = KINDS[(bits >> 1) & 3]!;
  record.top = Boolean(bits & 1);
  from.interval(record);
  record.service = from.value();
  record.environment = from.value();
  record.agent = from.value();
  record.conversation = from.value();
  for (let tag = from.count(); tag > 0; tag = from.count()) setFact(record, tag, from.value());
  return record;
}

/** Gives a record its sealed facts: those that it has brought from another log, and with `own` the next of this piece. */
function unlock(record: Draft, blocks: SealedBlocks, own: boolean): void {
  const locked: Place[] = [];
  for (const place of [...((record as SpanRecord).locked ?? []), ...(own ? [blocks.next()] : [])]) {
    const fields = blocks.fieldsAt(place);
    if (fields) for (const [tag, value] of fields) setFact(record, tag, value);
    else locked.push(place);
  }
  record.locked = locked.length > 0 ? locked : undefined;
}

export function readAnnotations(from: Unpacker): Annotations {
  const annotations: Record<string, unknown> = {};
  for (let tag = from.count(); tag > 0; tag = from.count()) annotations[ATTRIBUTE_NAMES[tag] ?? tag] = from.value();
  return annotations;
}

function readEntry(from: Unpacker, blocks?: SealedBlocks): Entry {
  const record = readRecord(from);
  if (blocks) unlock(record, blocks, from.count() > 0);
  return { record: record as SpanRecord, annotations: readAnnotations(from) };
}

function refuseLine(): never {
  throw new RangeError('a stored run is damaged');
}

/** The next piece of a log, sealed if there is a key. `words` are those of the pieces before, and take in the new ones. */
export function writeLog(lines: readonly Line[], keyring: Keyring = [], words: Words = new Map()): string {
  const sealing = keyring.length > 0;
  out.begin(words);
  // A block names no word of another, whose key may be missing.
  secret.begin(new Map());
  for (const line of lines) {
    if (typeof line !== 'string') writeEntry(line, sealing);
    else out.field(LEFT, line);
  }
  if (!sealing) return out.end();
  const block = secret.size > 0 ? seal(keyring, secret.written) : NO_BLOCK;
  secret.begin(words);
  secret.count(BLOCK);
  secret.raw(block);
  secret.raw(out.written);
  return secret.end();
}

/**
 * The lines of a log, and its words. Damage ends it early, and is then the `fault`. A migration gives `readOther`, for
 * the lines of an earlier format.
 */
export function readLog(
  log: string,
  keyring: Keyring = [],
  readOther: (from: Unpacker, first: number) => Line = refuseLine,
): { lines: Line[]; words: string[]; fault?: unknown } {
  const from = new Unpacker(log);
  const blocks = new SealedBlocks(keyring);
  const lines: Line[] = [];
  try {
    while (!from.done) {
      const first = from.count();
      if (first === JOINED) lines.push(readEntry(from));
      else if (first === JOINED_SEALED) lines.push(readEntry(from, blocks));
      else if (first === LEFT) lines.push(from.value<string>());
      else if (first !== BLOCK) lines.push(readOther(from, first));
      else {
        blocks.begin(from.raw());
        from.count();
      }
    }
    return { lines, words: from.words };
  } catch (fault) {
    return { lines, words: from.words, fault };
  }
}

/** Whether a log may be stored. Those of earlier releases, and those that are only held in memory, are not sealed. */
export const isSealed = (log: string): boolean => log === '' || log.charCodeAt(0) === BLOCK;

/** The ids of the keys that a log needs, and that are not among these. It reads no line, so it is quick. */
export function missingKeys(log: string | Buffer, keyring: Keyring): Set<string> {
  const from = new Unpacker(log);
  const ids = new Set<string>();
  try {
    while (!from.done && from.count() === BLOCK) {
      const [block] = [from.raw(), from.raw()];
      if (block.length > 0) ids.add(keyIdOf(block));
    }
  } catch {
    // Whatever reads the lines finds the damage.
  }
  for (const { id } of keyring) ids.delete(id);
  return ids;
}

/** The entries that the lines of a log leave standing, in arrival order. */
export function entriesOf(lines: readonly Line[]): Entry[] {
  const entries = new Map<string, Entry>();
  for (const line of lines) {
    if (typeof line === 'string') entries.delete(line);
    else entries.set(recordId(line.record), line);
  }
  return [...entries.values()];
}
