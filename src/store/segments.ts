import {
  closeSync,
  existsSync,
  fdatasync,
  fdatasyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../config/input-error.js';
import { object } from '../otlp/json-document.js';

export interface Format {
  format: string;
  version: number;
}

export interface Segment {
  id: number;
  bytes: number;
  /** When it was last written to, in milliseconds. */
  modified: number;
}

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/**
 * An append-only log of JSON lines in numbered files, each of which begins with its format. Earlier versions are read
 * too. Every line starts with its line break, so a write that was cut short spoils only itself.
 */
export class SegmentLog {
  /** Oldest first. */
  readonly segments: Segment[];
  private file: number | undefined;
  private unsynced = false;
  private opened = 0;

  constructor(
    private readonly folder: string,
    private readonly format: Format,
    private readonly segmentBytes: number,
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.segments = readdirSync(folder)
      .filter((name) => /^\d{10}\.jsonl$/.test(name))
      .sort()
      .flatMap((name) => {
        const stats = statSync(join(folder, name), { throwIfNoEntry: false });
        return stats ? [{ id: Number.parseInt(name, 10), bytes: stats.size, modified: stats.mtimeMs }] : [];
      });
  }

  get bytes(): number {
    return this.segments.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** The lines of a segment; a damaged one comes as undefined. */
  *read({ id }: Segment): Generator<unknown> {
    // Retention may remove a segment while a rebuild is reading the others.
    if (!existsSync(this.path(id))) return;
    const [header = '', ...lines] = readFileSync(this.path(id), 'utf8').split('\n');
    const { format, version } = object(parseLine(header));
    if (format && (format !== this.format.format || !(Number(version) <= this.format.version))) {
      throw new InputError(`${this.path(id)} has format ${format} version ${version}, which this release cannot read`);
    }
    for (const line of lines) if (line) yield parseLine(line);
  }

  /** Hands a line to the operating system, and returns its segment. */
  append(value: unknown): Segment {
    if (this.file === undefined || this.segments.at(-1)!.bytes >= this.segmentBytes) this.roll();
    const segment = this.segments.at(-1)!;
    const line = Buffer.from(`\n${JSON.stringify(value)}`);
    writeFileSync(this.file!, line);
    segment.bytes += line.length;
    segment.modified = Date.now();
    this.unsynced = true;
    return segment;
  }

  /** Starts to move what was appended from the operating system to the disk. */
  syncSoon(): void {
    // The file may have been closed meanwhile, which syncs it.
    if (this.file !== undefined && this.unsynced) fdatasync(this.file, () => {});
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
    else if (this.file !== undefined) fdatasyncSync(this.file);
    rmSync(this.path(this.segments[0]!.id), { force: true });
    this.segments.shift();
  }

  close(): void {
    const { file } = this;
    this.file = undefined;
    if (file === undefined) return;
    try {
      fdatasyncSync(file);
    } finally {
      closeSync(file);
    }
  }

  private roll(): void {
    this.close();
    const id = (this.segments.at(-1)?.id ?? 0) + 1;
    const header = JSON.stringify(this.format);
    writeFileSync(this.path(id), header, { mode: 0o600 });
    this.opened = Date.now();
    this.file = openSync(this.path(id), 'a');
    this.segments.push({ id, bytes: header.length, modified: Date.now() });
  }

  private path(id: number): string {
    return join(this.folder, `${String(id).padStart(10, '0')}.jsonl`);
  }
}
