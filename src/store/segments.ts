import * as fs from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../config/input-error.js';
import { object } from '../otlp/json-document.js';
import type { Work } from '../otlp/work.js';
import { checksum, parseLine, withChecksum } from './checksum.js';
import type { Damage, OnDamage } from './damage.js';

export interface Format {
  /** Its folder in the data directory, and its format's name after `agent-fsm-`. */
  store: Damage['store'];
  version: number;
}

export interface Segment {
  id: number;
  bytes: number;
  /** When it was last written to, in milliseconds. */
  modified: number;
}

/** An object that has a `log` in base64. That needs no escaping, and looking for any would take longer than all the rest. */
export const jsonWithLog = (fields: object, log: string): string =>
  `${JSON.stringify({ ...fields, log: undefined }).slice(0, -1)},"log":"${log}"}`;

const headerOf = (store: string, version: unknown): Record<string, unknown> => ({
  format: `agent-fsm-${store}`,
  version,
  checksum: checksum(`${store} ${version}`),
});

const textOf = (lines: readonly string[]): string => lines.map((json) => `\n${withChecksum(json)}`).join('');

/**
 * An append-only log of JSON lines in numbered files, each of which begins with its format. Earlier versions are read
 * too. Every line has a checksum and starts with its line break, so damage spoils only the lines that it touches.
 */
export class SegmentLog {
  /** Oldest first. */
  readonly segments: Segment[];
  private readonly folder: string;
  private readonly header: string;
  private file: number | undefined;
  private unsynced = false;
  private opened = 0;

  constructor(
    dataDir: string,
    readonly format: Format,
    private readonly segmentBytes: number,
    private readonly onDamage: OnDamage,
  ) {
    const folder = join(dataDir, format.store);
    this.folder = folder;
    this.header = JSON.stringify(headerOf(format.store, format.version));
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.segments = fs
      .readdirSync(folder)
      .filter((name) => /^\d{10}\.jsonl$/.test(name))
      .sort()
      .flatMap((name) => {
        const stats = fs.statSync(join(folder, name), { throwIfNoEntry: false });
        return stats ? [{ id: Number.parseInt(name, 10), bytes: stats.size, modified: stats.mtimeMs }] : [];
      });
  }

  get bytes(): number {
    return this.segments.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** The lines of a segment that are whole and have the right shape. The others are reported. */
  read<Line>({ id }: Segment, isLine: (value: unknown) => value is Line): Line[] {
    const file = this.path(id);
    const report = (cause: string, count: number): void =>
      this.onDamage({ store: this.format.store, file, cause, count });
    let content: Buffer;
    try {
      content = fs.readFileSync(file);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === 'EIO') report('the disk cannot read it, so it is skipped', 1);
      // Retention may remove a segment while a rebuild is reading the others.
      else if (code !== 'ENOENT') throw error;
      return [];
    }
    const lines: Line[] = [];
    let damaged = 0;
    let whole = true;
    for (const [index, text] of content.toString().split('\n').entries()) {
      // A stretch of zeros may have taken the line break between two good lines.
      const values = text.split(/\0+/).map(parseLine);
      const good = values.filter(isLine);
      for (const line of good) lines.push(line);
      whole = values.length === 1 && good.length === 1;
      if (index === 0) whole = this.isHeader(values[0], file) && values.length === 1;
      if (!whole) damaged++;
    }
    // A rebuild may catch the service in the middle of a write.
    if (!whole && fs.statSync(file, { throwIfNoEntry: false })?.size !== content.length) damaged--;
    if (damaged > 0) report('damaged lines are skipped', damaged);
    return lines;
  }

  /** Replaces the lines of a segment that is no longer written to, in one step. It keeps its age. */
  replace(segment: Segment, lines: readonly string[]): void {
    this.put(segment, Buffer.from(this.header + textOf(lines)));
  }

  /** Replaces the whole log with these lines. The old segments go last and in order, so it is safe to interrupt. */
  rewrite(lines: readonly string[]): void {
    this.close();
    const segment = { id: (this.segments.at(-1)?.id ?? 0) + 1, bytes: 0, modified: Date.now() };
    this.replace(segment, lines);
    this.segments.push(segment);
    while (this.segments.length > 1) this.removeOldest();
  }

  /** Changes the text of the lines of a segment that is no longer written to. A line that gives nothing is left out. */
  *editing(segment: Segment, edit: (line: string) => string | undefined): Work<void> {
    if (!this.segments.includes(segment)) return;
    const [header, ...lines] = fs.readFileSync(this.path(segment.id), 'utf8').split('\n');
    const kept = [header];
    let changed = false;
    for (const line of lines) {
      const edited = edit(line);
      if (edited !== undefined) kept.push(edited);
      changed ||= edited !== line;
      yield;
    }
    // Retention may have taken it meanwhile.
    if (changed && this.segments.includes(segment)) this.put(segment, Buffer.from(kept.join('\n')));
  }

  /** Hands lines of JSON to the operating system in one write, and returns their segment. */
  append(lines: readonly string[]): Segment {
    if (this.file === undefined || this.segments.at(-1)!.bytes >= this.segmentBytes) this.roll();
    const segment = this.segments.at(-1)!;
    const bytes = Buffer.from(textOf(lines));
    fs.writeFileSync(this.file!, bytes);
    segment.bytes += bytes.length;
    segment.modified = Date.now();
    this.unsynced = true;
    return segment;
  }

  /** Starts to move what was appended from the operating system to the disk. */
  syncSoon(): void {
    // The file may have been closed meanwhile, which syncs it.
    if (this.file !== undefined && this.unsynced) fs.fdatasync(this.file, () => {});
    this.unsynced = false;
  }

  /** Drops the oldest segments while they are too old, or the log too large. */
  retain(now: number, maxAge: number, maxBytes: number): void {
    // A segment goes only whole, so one that fills slowly is ended by age.
    if (now - this.opened > maxAge / 16) this.close();
    while (this.segments[0] && (now - this.segments[0].modified > maxAge || this.bytes > maxBytes)) this.removeOldest();
  }

  removeOldest(): void {
    if (this.segments.length === 1) this.close();
    else if (this.file !== undefined) fs.fdatasyncSync(this.file);
    fs.rmSync(this.path(this.segments[0]!.id), { force: true });
    this.segments.shift();
  }

  close(): void {
    const { file } = this;
    this.file = undefined;
    if (file === undefined) return;
    try {
      fs.fdatasyncSync(file);
    } finally {
      fs.closeSync(file);
    }
  }

  /** Throws if it is a later release's. Its checksum, which earlier versions lack, tells that from a damaged digit. */
  private isHeader(value: unknown, file: string): boolean {
    const { format, version, checksum: stated } = object(value);
    const expected = headerOf(this.format.store, version);
    if (format !== expected.format || typeof version !== 'number') return false;
    if (stated !== undefined && stated !== expected.checksum) return false;
    if (version > this.format.version)
      throw new InputError(`${file} has format ${format} version ${version}, which this release cannot read`);
    return true;
  }

  private put(segment: Segment, content: Buffer): void {
    const [file, draft] = [this.path(segment.id), join(this.folder, 'draft')];
    try {
      fs.writeFileSync(draft, content, { mode: 0o600, flush: true });
      fs.utimesSync(draft, new Date(), new Date(segment.modified));
      fs.renameSync(draft, file);
    } finally {
      fs.rmSync(draft, { force: true });
    }
    segment.bytes = content.length;
  }

  private roll(): void {
    this.close();
    const id = (this.segments.at(-1)?.id ?? 0) + 1;
    const { header } = this;
    fs.writeFileSync(this.path(id), header, { mode: 0o600 });
    this.opened = Date.now();
    this.file = fs.openSync(this.path(id), 'a');
    this.segments.push({ id, bytes: header.length, modified: Date.now() });
  }

  path(id: number): string {
    return join(this.folder, `${String(id).padStart(10, '0')}.jsonl`);
  }
}
