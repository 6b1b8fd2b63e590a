// What the sessions of one reading share. Resuming or forking a session can copy its history into another file.
import type { JsonObject } from '../../otlp/json-document.js';
import type { Warn } from '../exports/exported.js';

/** The lines that are remembered, at about 100 bytes each. A copy of an older one counts again. */
const REMEMBERED = 500_000;
const MOST_HELD = 1000;

/** The conversation of one session. It changes if the session turns out to go on from another. */
export interface ConversationRef {
  conversation: string;
  readonly service: string;
}

export class Reading {
  /** Requests that are ready to go. */
  readonly requests: JsonObject[] = [];
  /** For each session's id, and each line that may be copied, where it was first read. There are two generations. */
  private known = [new Map<string, ConversationRef>(), new Map<string, ConversationRef>()] as const;
  private readonly held: JsonObject[] = [];
  /** Whether the log of each sub-agent that was started has been read. */
  private readonly subagents = new Map<string, boolean>();

  constructor(readonly warn: Warn) {}

  recall(key: string): ConversationRef | undefined {
    return this.known[0].get(key) ?? this.known[1].get(key);
  }

  remember(key: string, conversation: ConversationRef): void {
    const [recent] = this.known;
    if (recent.set(key, conversation).size >= REMEMBERED / 2) this.known = [new Map(), recent];
  }

  noteSubagent(id: string, read: boolean): void {
    if (read || !this.subagents.has(id)) this.subagents.set(id, read);
  }

  get unreadSubagents(): number {
    return [...this.subagents.values()].filter((read) => !read).length;
  }

  /** A session's last span reports on its whole run, so it waits for the files of its sub-agents. */
  hold(request: JsonObject): void {
    if (this.held.push(request) > MOST_HELD) this.requests.push(this.held.shift()!);
  }

  release(): void {
    this.requests.push(...this.held.splice(0));
  }
}
