import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { seal, temporaryKeyring, unseal } from '../config/keyring.js';
import { groupBy } from '../ml/collections.js';
import { hashText } from '../ml/random.js';

const COUNT = 256;
const BUFFERED_CHARACTERS = 8_000_000;

/** Groups items by key in bounded memory, spilling to temporary files. Those are sealed, since a crash leaves them behind. */
export class Partitions<Item> {
  private readonly buffers: string[][] = Array.from({ length: COUNT }, () => []);
  private readonly keyring = temporaryKeyring();
  /** For each file, where its blocks end. */
  private readonly ends: number[][] = Array.from({ length: COUNT }, () => []);
  private buffered = 0;
  private folder: string | undefined;

  add(key: string, item: Item): void {
    const line = JSON.stringify([key, item]);
    this.buffers[hashText(key) % COUNT]!.push(line);
    this.buffered += line.length;
    if (this.buffered > BUFFERED_CHARACTERS) this.spill();
  }

  /** Each key with its items in the order added. Keys come in a fixed order that looks random. */
  *groups(): Generator<[string, Item[]]> {
    for (const [index, buffer] of this.buffers.entries()) {
      const entries = this.spilled(index)
        .concat(buffer.splice(0))
        .map((line) => JSON.parse(line) as [string, Item]);
      const groups = [...groupBy(entries, ([key]) => key)].sort(([a], [b]) => (a < b ? -1 : 1));
      for (const [key, own] of groups) yield [key, own.map(([, item]) => item)];
    }
  }

  dispose(): void {
    if (this.folder) rmSync(this.folder, { recursive: true, force: true });
  }

  private spill(): void {
    this.folder ??= mkdtempSync(join(tmpdir(), 'agent-fsm-'));
    for (const [index, buffer] of this.buffers.entries()) {
      if (buffer.length === 0) continue;
      const [block, ends] = [seal(this.keyring, Buffer.from(buffer.splice(0).join('\n'))), this.ends[index]!];
      appendFileSync(join(this.folder, String(index)), block);
      ends.push((ends.at(-1) ?? 0) + block.length);
    }
    this.buffered = 0;
  }

  private spilled(index: number): string[] {
    const ends = this.ends[index]!;
    if (ends.length === 0) return [];
    const bytes = readFileSync(join(this.folder!, String(index)));
    return ends.flatMap((end, i) => String(unseal(this.keyring, bytes.subarray(ends[i - 1], end))).split('\n'));
  }
}
