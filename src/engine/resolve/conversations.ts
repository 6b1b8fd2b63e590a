import { hashText } from '../../ml/random.js';
import type { SpanRecord } from '../../steps/record.js';
import { CLOCK_SLACK, contains, duration, type Interval } from '../../steps/timeline/overlap.js';

/** It also stops a cycle of parents. */
const MAX_ANCESTORS = 64;

/** The spans of a trace that give one conversation id. */
export interface Mention {
  readonly id: string;
  /** The earliest, and of those the outermost. */
  first: SpanRecord;
  end: number;
  top: boolean;
  /** The tool calls of others that were running when it began. */
  around: SpanRecord[];
  /** The id is that of a model's response, and names no conversation. */
  response: boolean;
  /** The tool call that it is a sub-agent of. */
  caller: SpanRecord | undefined;
}

const during = (outer: Interval, { start }: Interval): boolean => contains(outer, { start, end: start }, CLOCK_SLACK);

const mayCall = (tool: SpanRecord, { id, first }: Mention): boolean =>
  tool.conversation !== id &&
  tool.service === first.service &&
  tool.environment === first.environment &&
  during(tool, first);

/** Tells which of a trace's conversation ids are really those of responses or of sub-agents. */
export class Conversations {
  private readonly mentions = new Map<string, Mention>();
  private readonly byHash = new Map<number, Mention>();
  private readonly responses = new Set<number>();
  private readonly tools: SpanRecord[] = [];
  private readonly unsettled = new Set<Mention>();

  constructor(private readonly find: (span: string) => SpanRecord | undefined) {}

  /** Whether a span gives an id that is a conversation's or a sub-agent's. */
  names({ conversation }: SpanRecord): boolean {
    return conversation !== undefined && !this.mentions.get(conversation)?.response;
  }

  callerOf(id: string | undefined): SpanRecord | undefined {
    return id === undefined ? undefined : this.mentions.get(id)?.caller;
  }

  add(record: SpanRecord): void {
    const { conversation, response, kind } = record;
    if (response !== undefined) {
      this.responses.add(response);
      const mention = this.byHash.get(response);
      if (mention) this.unsettled.add(mention);
    }
    if (kind === 'tool') this.tools.push(record);
    for (const mention of this.mentions.values()) {
      if (kind === 'tool' && mayCall(record, mention)) mention.around.push(record);
      if (mention.around.length > 0 && (!mention.caller || during(record, mention.first))) this.unsettled.add(mention);
    }
    if (conversation) this.mention(conversation, record);
  }

  /** Returns the ids whose meaning the spans added since have changed. */
  settle(firstStep: SpanRecord | undefined): Mention[] {
    if (this.unsettled.size === 0) return [];
    const changed = [...this.unsettled].filter((mention) => {
      const before = { ...mention };
      mention.response = this.responses.has(hashText(mention.id));
      const caller = mention.response || mention.top ? undefined : this.findCaller(mention);
      // A tool span with nothing before it and no id of its own only wraps the agent. It is no other run's step.
      const wraps = caller === firstStep && !caller?.conversation && this.mentions.size === 1;
      mention.caller = wraps ? undefined : caller;
      return mention.response !== before.response || mention.caller !== before.caller;
    });
    this.unsettled.clear();
    return changed;
  }

  private mention(id: string, record: SpanRecord): void {
    let mention = this.mentions.get(id);
    const leads = !mention || (record.start - mention.first.start || mention.first.end - record.end) < 0;
    if (!mention) {
      mention = { id, first: record, end: record.end, top: false, around: [], response: false, caller: undefined };
      this.mentions.set(id, mention);
      this.byHash.set(hashText(id), mention);
    }
    mention.end = Math.max(mention.end, record.end);
    mention.top ||= record.top;
    if (leads) {
      mention.first = record;
      mention.around = this.tools.filter((tool) => mayCall(tool, mention));
    }
    if (leads || mention.around.length > 0) this.unsettled.add(mention);
  }

  private findCaller({ first, end, around }: Mention): SpanRecord | undefined {
    if (around.length === 0) return undefined;
    const above = this.ancestorsOf(first);
    const inTree = above.map((span) => around.find((tool) => tool.span === span)).find(Boolean);
    const gap = above.at(-1);
    if (inTree || !gap || this.find(gap)) return inTree;
    // Plain spans are not kept, so where one breaks the chain, the caller is a tool call that it takes up most of.
    const whole = { start: first.start, end };
    return around
      .filter((tool) => contains(tool, whole, CLOCK_SLACK) && duration(whole) > duration(tool) / 2)
      .filter((tool) => !this.ancestorsOf(tool).includes(gap))
      .sort((a, b) => duration(a) - duration(b))[0];
  }

  /** Their ids, from the parent up to the top span or to the first that is not known. */
  private ancestorsOf(record: SpanRecord): string[] {
    const spans: string[] = [];
    for (
      let at: SpanRecord | undefined = record;
      at && !at.top && spans.length < MAX_ANCESTORS;
      at = this.find(at.parent)
    )
      spans.push(at.parent);
    return spans;
  }
}
