import { gunzipSync, gzipSync } from 'node:zlib';
import type { RegistryStore } from '../archive/registry-store.js';
import type { Connection } from '../kafka/connection.js';
import { envelope, openEnvelope, partsOf } from '../kafka/envelope.js';
import { type ConsumerRecord, collectRange } from '../kafka/read.js';
import { oneAtATime } from '../service/scheduling.js';
import type { OnDamage } from '../store/damage.js';
import { RETRY_MS, TopicCopy } from './topic-copy.js';

const DECISION = 'decision ';
const KEPT_DECISIONS = 200;

/** The registry's files in a compacted topic, gzipped and in parts. */
export class TopicRegistryStore extends TopicCopy implements RegistryStore {
  private files = new Map<string, Buffer[]>();
  private offset = 0;
  private readonly inTurn = oneAtATime();

  constructor(
    private readonly connection: Connection,
    private readonly topic: string,
    private readonly onDamage: OnDamage = () => {},
  ) {
    super();
  }

  /** Takes in all that has been written so far, and says whether there was anything. A leader has it all already. */
  catchUp(): Promise<boolean> {
    return this.inTurn(async () => {
      if (this.leading) return false;
      const [place, from] = [{ topic: this.topic, partition: 0 }, this.offset];
      const { records, next } = await collectRange(this.connection, place, { from, ms: RETRY_MS });
      if (this.leading || from !== this.offset) return false;
      if (from === 0) this.files = new Map();
      for (const record of records) this.apply(record);
      this.offset = next;
      return records.length > 0 || from === 0;
    });
  }

  invalidate(): void {
    this.offset = 0;
  }

  placeOf(name: string): string {
    return `${name} in the topic ${this.topic}`;
  }

  names(): string[] {
    return [...this.files.keys()];
  }

  read(name: string): string | undefined {
    const parts = this.files.get(name);
    return parts && gunzipSync(Buffer.concat(parts)).toString();
  }

  write(name: string, content: string): void {
    this.replace(name, partsOf(gzipSync(content, { level: 1 })));
  }

  rename(name: string, to: string): void {
    this.replace(to, this.files.get(name)!.filter(Boolean));
    this.remove(name);
  }

  remove(name: string): void {
    this.replace(name, []);
  }

  record(decision: object): void {
    const names = this.decisionNames();
    this.write(DECISION + (Number(names[0]?.slice(DECISION.length) ?? 0) + 1), JSON.stringify(decision));
    for (const name of names.slice(KEPT_DECISIONS)) this.remove(name);
  }

  decisions(count: number): unknown[] {
    return this.decisionNames()
      .slice(0, count)
      .flatMap((name) => {
        try {
          return [JSON.parse(this.read(name)!)];
        } catch {
          this.onDamage({ store: 'decisions', file: this.placeOf(name), cause: 'it is skipped', count: 1 });
          return [];
        }
      });
  }

  close(): void {}

  /** Newest first. */
  private decisionNames(): string[] {
    return this.names()
      .filter((name) => name.startsWith(DECISION))
      .sort((a, b) => b.length - a.length || (a < b ? 1 : -1));
  }

  private replace(name: string, parts: Buffer[]): void {
    const records = Array.from({ length: Math.max(parts.length, this.files.get(name)?.length ?? 0) }, (_, i) => ({
      topic: this.topic,
      partition: 0,
      key: `${i} ${name}`,
      value: parts[i] ? envelope({ parts: parts.length }, parts[i]) : null,
    }));
    this.send(records);
    if (parts.length > 0) this.files.set(name, parts);
    else this.files.delete(name);
  }

  private apply({ key, value }: ConsumerRecord): void {
    const [, part, name] = /^(\d+) (.+)$/.exec(String(key)) ?? [];
    const { head, rest } = openEnvelope<{ parts: number }>(value, this.topic) ?? {};
    if (name && head && rest) {
      const parts = this.files.get(name) ?? [];
      parts.length = head.parts;
      // A copy, or the whole of what was fetched would stay in memory.
      parts[Number(part)] = Buffer.from(rest);
      this.files.set(name, parts);
    } else if (name && !value && part === '0') this.files.delete(name);
  }
}
