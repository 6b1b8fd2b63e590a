import type { Recorder } from '../activity/recorder.js';
import { type SdkSpan, viewOf } from './sdk-span.js';

export interface Names {
  agent?: string | undefined;
  conversation?: string | undefined;
}

const MAX_ANCESTORS = 64;

/** Finds the agent name and conversation id that a span's ancestors have. Its links die with the spans, ended or not. */
export class Lineage {
  private readonly parents = new WeakMap<SdkSpan, WeakRef<SdkSpan>>();
  /** As of each span's start, for when its ancestors are gone. */
  private readonly inherited = new WeakMap<SdkSpan, Names>();

  constructor(private readonly recorder: Recorder) {}

  /** `parent` may be a span that another SDK made, or one that is not recorded. */
  link(span: SdkSpan, parent: Partial<SdkSpan> | undefined): void {
    if (!parent?.attributes || !parent.resource || parent.spanContext?.().traceId !== span.spanContext().traceId)
      return;
    const known = parent as SdkSpan;
    this.parents.set(span, new WeakRef(known));
    this.inherited.set(span, this.namesOf(known, 1));
  }

  /** Each name from the span itself or its nearest ancestor. They are read now, since many are set after the start. */
  namesOf(span: SdkSpan, ancestors = MAX_ANCESTORS): Names {
    const view = viewOf(span);
    const [agent, conversation] = [this.recorder.agentOf(view), this.recorder.conversationOf(view)];
    if (agent && conversation) return { agent, conversation };
    const parent = ancestors > 1 ? this.parents.get(span)?.deref() : undefined;
    const above = parent ? this.namesOf(parent, ancestors - 1) : this.inherited.get(span);
    return { agent: agent ?? above?.agent, conversation: conversation ?? above?.conversation };
  }
}
