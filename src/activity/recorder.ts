import type { Config } from '../config/schema.js';
import type { Span } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { ActionReader } from './actions.js';
import { dialectsWith } from './dialects/index.js';
import { scoresOf } from './evaluations.js';
import { bounded } from './fingerprint.js';
import type { Dialect, Role } from './reading.js';
import { emptyRecord, type SpanRecord } from './record.js';
import { nameOf } from './values.js';

const kept = (name: string | undefined): string | undefined => name && bounded(name);

function kindOf(role: Exclude<Role, 'copy'>, span: Span, known: boolean): SpanRecord['kind'] {
  if (role === 'wrapper') return known && span.top ? 'agent' : 'wrapper';
  return role === 'model' || role === 'agent' ? role : 'tool';
}

/** Turns spans into records. */
export class Recorder {
  private readonly actions: ActionReader;
  private readonly dialects: Dialect[];
  private readonly conversationKeys: string[];
  private readonly agentKeys: string[];

  constructor(private readonly config: Config) {
    this.actions = new ActionReader(config);
    this.dialects = dialectsWith(config.dialects);
    // The user's keys win over the standard ones, and those over a vendor's.
    const own = config.dialects.length;
    const byPriority = [...this.dialects.slice(0, own), ...this.dialects.slice(own).reverse()];
    this.conversationKeys = byPriority.flatMap((dialect) => dialect.conversationKeys ?? []);
    this.agentKeys = byPriority.flatMap((dialect) => dialect.agentKeys ?? []);
  }

  recognise(span: Span): { dialect: Dialect; role: Role } | undefined {
    for (const dialect of this.dialects) {
      const role = dialect.roleOf(span);
      if (role) return { dialect, role };
    }
    return undefined;
  }

  agentOf({ attributes }: Span): string | undefined {
    return nameOf(attributes, ...this.agentKeys);
  }

  conversationOf({ attributes, resource }: Span): string | undefined {
    const { by, attribute } = this.config.runs;
    if (by === 'trace') return undefined;
    if (attribute) return nameOf(attributes, attribute) ?? nameOf(resource, attribute);
    // MLflow encodes every value as JSON.
    return nameOf(attributes, ...this.conversationKeys)?.replace(/^"(.+)"$/, '$1');
  }

  /** The id under which an outcome that this span states is a label. */
  subjectOf(span: Span): string {
    return bounded(this.conversationOf(span) ?? span.traceId);
  }

  /** Nothing, for a span that can have no bearing on a run. */
  record(span: Span): SpanRecord | undefined {
    const { dialect, role = 'wrapper' } = this.recognise(span) ?? {};
    if (role === 'copy') return undefined;
    const kind = kindOf(role, span, Boolean(dialect));
    const conversation = this.conversationOf(span);
    const scores = scoresOf(span);
    if (kind === 'wrapper' && !span.top && !conversation && !scores) return undefined;
    const { traceId, spanId, resource, attributes } = span;
    if (!traceId || !spanId) return undefined;
    const record = emptyRecord(bounded(traceId), bounded(spanId), bounded(span.parentId), kind);
    record.top = span.top;
    record.start = span.start;
    record.end = span.end;
    record.service = kept(nameOf(resource, 'service.name')) ?? 'unknown_service';
    record.environment = kept(nameOf(resource, 'deployment.environment.name', 'deployment.environment'));
    record.agent = kept(this.agentOf(span));
    record.conversation = kept(conversation);
    if (kind === 'model') this.actions.readModel(record, dialect!.model(span), span);
    else if (kind === 'tool') this.actions.readTool(record, dialect!.tool(span, role), role, span);
    else if (kind === 'agent') record.alias = kept(nameOf(attributes, TRANSCRIPT.id));
    if (scores) record.scores = scores;
    return record;
  }
}
