import type { Keyring } from '../config/keyring.js';
import { isSealed, type Line, missingKeys, readLog, writeLog } from './lines.js';
import type { Words } from './packing.js';

/** A run's log as it grows. Lines are packed, and sealed if there is a key, only once something needs the bytes, and only once. */
export class RunLog {
  /** How much of the log a store has been given. */
  private saved = 0;
  private packed = '';
  private waiting: Line[] = [];
  private words: Words | undefined;
  /** An earlier release wrote it, and it has yet to be sealed. */
  private unsealed = false;

  constructor(private readonly keyring: Keyring) {}

  get text(): string {
    if (this.unsealed) this.open();
    if (this.waiting.length > 0) this.packNew();
    return this.packed;
  }

  /** The size of what has been packed so far. */
  get bytes(): number {
    return this.packed.length;
  }

  /** The ids of the keys without which some of it does not open. */
  get missingKeys(): Set<string> {
    return missingKeys(this.packed, this.keyring);
  }

  append(line: Line): void {
    this.waiting.push(line);
  }

  /** The piece that no store has yet, and where in the log it begins. */
  takeNew(): { from: number; log: string } {
    if (this.unsealed) this.open();
    const from = this.saved;
    // Cutting a piece from the log would join all of its earlier pieces, each time.
    const alone = from === this.packed.length && this.waiting.length > 0;
    const log = alone ? this.packNew() : this.text.slice(from);
    this.saved = this.packed.length;
    return { from, log };
  }

  /** Takes in a stored piece. One that does not follow on is of no use, since it names words by their place. */
  restore(from: number, log: string): boolean {
    if (from !== this.packed.length) return false;
    if (from === 0) this.unsealed = this.keyring.length > 0 && !isSealed(log);
    this.packed += log;
    this.saved = this.packed.length;
    return true;
  }

  /** Keeps nothing but the bytes. */
  close(): void {
    if (this.waiting.length > 0) this.packNew();
    // Reading a character makes V8 join the pieces, and free what held them together.
    this.packed.charCodeAt(0);
    this.words = undefined;
  }

  /** Every line so far. A log that is damaged or unsealed begins anew with the lines that could be read. */
  open(): Line[] {
    if (this.waiting.length > 0) this.packNew();
    const { lines, words, fault } = readLog(this.packed, this.keyring);
    this.words = new Map();
    for (const word of words) this.words.set(word, this.words.size);
    if (fault || this.unsealed || this.words.size < words.length)
      [this.packed, this.saved, this.waiting, this.words, this.unsealed] = ['', 0, [...lines], undefined, false];
    return lines;
  }

  private packNew(): string {
    this.words ??= new Map();
    const piece = writeLog(this.waiting, this.keyring, this.words);
    this.packed += piece;
    this.waiting = [];
    return piece;
  }
}
