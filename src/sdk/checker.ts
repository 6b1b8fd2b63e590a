import { everyRule } from '../config/rules.js';
import type { Config } from '../config/schema.js';
import { checkCall } from '../engine/check/check.js';
import type { Decision } from '../engine/check/decision.js';
import type { Engine } from '../engine/engine.js';
import { PlainAttributes } from '../otlp/plain-attributes.js';
import { BLANK_SPAN, type Span } from '../otlp/span.js';
import { isCall, type SpanRecord } from '../steps/record.js';
import { Recorder } from '../steps/recorder.js';
import { agree, CLOCK_SLACK } from '../steps/timeline/overlap.js';
import type { Lineage } from './lineage.js';
import { type SdkSpan, viewOf } from './sdk-span.js';

/** A tool call that has not run yet. */
export interface ProposedCall {
  tool: string;
  /** As the model gave them: an object, or its JSON. */
  arguments?: unknown;
}

/** A span that never ends would be kept for ever, so the oldest make way. */
const MAX_RUNNING = 1000;

/** Checks calls against the runs that an engine holds, and changes none of them. */
export class Checker {
  /** The calls that were allowed, until their tool spans end. */
  private readonly running = new Map<SdkSpan, SpanRecord>();
  private readonly recorder: Recorder;

  constructor(
    private readonly engine: Engine,
    private readonly lineage: Lineage,
    private readonly config: Config,
  ) {
    this.recorder = new Recorder(config, true);
  }

  check(call: ProposedCall, span: SdkSpan): Decision {
    const { runs } = this.engine;
    const { agent, conversation } = this.lineage.namesOf(span);
    const view = viewOf(span);
    const known = this.recorder.recognise(view);
    const own = known?.role === 'tool' ? known.dialect.tool(view, known.role) : undefined;
    const inOwnSpan = own?.name === call.tool;
    const drafted = this.draft(call, view, {
      'gen_ai.tool.call.id': inOwnSpan ? own.id : undefined,
      'gen_ai.agent.name': agent,
    });

    const { service, environment, trace } = drafted;
    const found = [...(conversation ? runs.withId(conversation) : []), ...runs.withId(trace)].filter(
      ({ name, ids }) =>
        name.service === service &&
        name.environment === environment &&
        (name.unit === 'trace' || !conversation || ids.includes(conversation)),
    );
    const records = [...new Set(found)].flatMap((run) => run.records);
    const peer = records.findLast(
      (each) => isCall(each) && each.trace === trace && (!agent || each.agent === drafted.agent),
    );
    // Any closer to the latest span, it could be taken for a second record of that call.
    const start = records.reduce((latest, { end }) => Math.max(latest, end + 2 * CLOCK_SLACK), view.start);
    const proposed = {
      ...drafted,
      agent: drafted.agent ?? peer?.agent,
      subagent: peer?.subagent,
      conversation,
      start,
      end: start,
    };

    this.running.delete(span);
    const running = [...this.running.values()].flatMap((each) =>
      each.trace === trace || agree(each.conversation, conversation) ? each.actions : [],
    );
    const partial = found.some(({ weight }) => weight >= this.config.limits.run_spans);
    const decision = checkCall(records, found[0]?.models ?? runs.models, this.config, {
      record: proposed,
      running,
      partial,
    });
    if (decision.allow && inOwnSpan) this.running.set(span, proposed);
    if (this.running.size > MAX_RUNNING) this.ended(this.running.keys().next().value!);
    return decision;
  }

  /** Judges a call whose run and agent are not known, by every agent's rules. One that needs the run's past refuses it. */
  checkAlone(call: ProposedCall): Decision {
    const config = { ...this.config, rules: everyRule(this.config), agents: [] };
    return checkCall([], undefined, config, {
      record: this.draft(call, { ...BLANK_SPAN, traceId: 'unknown' }),
      running: [],
      partial: true,
    });
  }

  ended(span: SdkSpan): void {
    this.running.delete(span);
  }

  private draft({ tool, arguments: args = {} }: ProposedCall, within: Span, more: object = {}): SpanRecord {
    if (typeof tool !== 'string' || !tool) throw new Error('check() needs the name of a tool');
    const attributes = new PlainAttributes({
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.arguments': typeof args === 'string' ? args || '{}' : JSON.stringify(args),
      ...more,
    });
    const place = { spanId: 'proposed', parentId: within.spanId, top: false, failed: false, events: [] };
    const record = this.recorder.record({ ...within, ...place, attributes })!;
    this.recorder.endRequest();
    return record;
  }
}
