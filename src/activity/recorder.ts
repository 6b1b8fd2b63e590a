import type { Config } from '../config/schema.js';
import type { Span } from '../otlp/span.js';
import { ActionReader } from './actions.js';
import { DIALECTS } from './dialects/index.js';
import { bounded } from './fingerprint.js';
import type { Reading } from './reading.js';
import type { SpanRecord } from './record.js';
import { nameOf } from './values.js';

const CONVERSATION_KEYS = ['gen_ai.conversation.id', 'session.id'];
const AGENT_KEYS = ['gen_ai.agent.name', 'agent.name'];

const kept = (name: string | undefined): string | undefined => name && bounded(name);

function kindOf(reading: Reading | undefined, span: Span): SpanRecord['kind'] {
  if (!reading) return 'wrapper';
  if (reading.kind === 'wrapper') return span.top ? 'agent' : 'wrapper';
  return reading.kind === 'model' || reading.kind === 'agent' ? reading.kind : 'tool';
}

/** Turns spans into records. */
export class Recorder {
  private readonly actions: ActionReader;

  constructor(private readonly config: Config) {
    this.actions = new ActionReader(config);
  }

  /** Nothing, for a span that can have no bearing on a run. */
  record(span: Span): SpanRecord | undefined {
    const reading = this.read(span);
    const kind = kindOf(reading, span);
    const conversation = this.conversationOf(span, reading);
    if (kind === 'wrapper' && !span.top && !conversation) return undefined;
    const { traceId, spanId, resource } = span;
    if (!traceId || !spanId) return undefined;
    const record: SpanRecord = {
      trace: bounded(traceId),
      span: bounded(spanId),
      parent: bounded(span.parentId),
      kind,
      top: span.top,
      start: span.start,
      end: span.end,
      service: kept(nameOf(resource, 'service.name')) ?? 'unknown_service',
      environment: kept(nameOf(resource, 'deployment.environment.name', 'deployment.environment')),
      agent: kept(reading?.agent ?? nameOf(span.attributes, ...AGENT_KEYS)),
      conversation: kept(conversation),
      actions: [],
    };
    if (reading?.kind === 'model') this.actions.readModel(record, reading, span);
    else if (reading && 'name' in reading) this.actions.readTool(record, reading, span);
    return record;
  }

  private read(span: Span): Reading | undefined {
    for (const dialect of DIALECTS) {
      const reading = dialect.read(span);
      if (reading) return reading;
    }
    return undefined;
  }

  private conversationOf({ attributes, resource }: Span, reading: Reading | undefined): string | undefined {
    const { by, attribute } = this.config.runs;
    if (by === 'trace') return undefined;
    if (attribute) return nameOf(attributes, attribute) ?? nameOf(resource, attribute);
    return reading?.conversation ?? nameOf(attributes, ...CONVERSATION_KEYS);
  }
}
