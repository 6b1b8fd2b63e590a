import type { Config } from '../config/schema.js';
import type { Attributes, Span } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { ActionReader } from './actions.js';
import { dialectsWith } from './dialects/index.js';
import { scoresOf } from './evaluations.js';
import { bounded, boundedId } from './fingerprint.js';
import type { Dialect, Role } from './reading.js';
import { emptyRecord, type SpanRecord } from './record.js';
import { nameOf } from './values.js';

const kept = (name: string | undefined): string | undefined => name && bounded(name);

function kindOf(role: Exclude<Role, 'copy'>, span: Span, known: boolean): SpanRecord['kind'] {
  if (role === 'wrapper') return known && span.top ? 'agent' : 'wrapper';
  return role === 'model' || role === 'agent' ? role : 'tool';
}

export type Labelled = Pick<Span, 'attributes' | 'resource' | 'scope'>;

/** What is worth looking for on spans that have the same keys and scope. */
interface Plan {
  scope: string;
  dialects: Dialect[];
  conversationKeys: string[];
  agentKeys: string[];
}

/** Turns spans into records. */
export class Recorder {
  private readonly actions: ActionReader;
  private readonly dialects: Dialect[];
  private readonly conversationKeys: string[];
  private readonly agentKeys: string[];
  private readonly plans = new WeakMap<readonly string[], Plan>();
  private readonly origins = new WeakMap<Attributes, Pick<SpanRecord, 'service' | 'environment'>>();

  constructor(private readonly config: Config) {
    this.actions = new ActionReader(config);
    this.dialects = dialectsWith(config.dialects);
    // The user's keys win over the standard ones, and those over a vendor's.
    const own = config.dialects.length;
    const byPriority = [...this.dialects.slice(0, own), ...this.dialects.slice(own).reverse()];
    this.conversationKeys = byPriority.flatMap((dialect) => dialect.conversationKeys ?? []);
    this.agentKeys = byPriority.flatMap((dialect) => dialect.agentKeys ?? []);
  }

  recognise(span: Span, plan = this.planFor(span)): { dialect: Dialect; role: Role } | undefined {
    for (const dialect of plan.dialects) {
      const role = dialect.roleOf(span);
      if (role) return { dialect, role };
    }
    return undefined;
  }

  agentOf(span: Labelled, { agentKeys } = this.planFor(span)): string | undefined {
    return agentKeys.length > 0 ? nameOf(span.attributes, ...agentKeys) : undefined;
  }

  conversationOf(span: Labelled, { conversationKeys } = this.planFor(span)): string | undefined {
    const { by, attribute } = this.config.runs;
    if (by === 'trace') return undefined;
    if (attribute) return nameOf(span.attributes, attribute) ?? nameOf(span.resource, attribute);
    const id = conversationKeys.length > 0 ? nameOf(span.attributes, ...conversationKeys) : undefined;
    // MLflow encodes every value as JSON.
    return id?.startsWith('"') ? id.replace(/^"(.+)"$/, '$1') : id;
  }

  /** Call after each request: lets go of the content that its spans were expected to share. */
  rest(): void {
    this.actions.rest();
  }

  /** The id under which an outcome that this span states is a label. */
  subjectOf(span: Span): string {
    return boundedId(this.conversationOf(span) ?? span.traceId);
  }

  /** Nothing, for a span that can have no bearing on a run. */
  record(span: Span): SpanRecord | undefined {
    const plan = this.planFor(span);
    const known = this.recognise(span, plan);
    const role = known?.role ?? 'wrapper';
    if (role === 'copy') return undefined;
    const kind = kindOf(role, span, Boolean(known));
    const conversation = this.conversationOf(span, plan);
    const scores = scoresOf(span);
    if (kind === 'wrapper' && !span.top && !conversation && !scores) return undefined;
    const { traceId, spanId } = span;
    if (!traceId || !spanId) return undefined;
    const record = emptyRecord(boundedId(traceId), boundedId(spanId), boundedId(span.parentId), kind);
    const { service, environment } = this.originOf(span.resource);
    record.top = span.top;
    record.start = span.start;
    record.end = span.end;
    record.service = service;
    record.environment = environment;
    record.agent = kept(this.agentOf(span, plan));
    record.conversation = conversation && boundedId(conversation);
    record.scores = scores;
    if (kind === 'model') this.actions.readModel(record, known!.dialect.model(span), span);
    else if (kind === 'tool') this.actions.readTool(record, known!.dialect.tool(span, role), role, span);
    else if (kind === 'agent') record.alias = kept(nameOf(span.attributes, TRANSCRIPT.id));
    return record;
  }

  private planFor({ attributes: { keys }, scope }: Labelled): Plan {
    let plan = this.plans.get(keys);
    if (plan?.scope !== scope) {
      const present = (key: string): boolean => keys.includes(key);
      plan = {
        scope,
        dialects: this.dialects.filter((dialect) => dialect.mayKnow(keys, scope)),
        conversationKeys: this.conversationKeys.filter(present),
        agentKeys: this.agentKeys.filter(present),
      };
      this.plans.set(keys, plan);
    }
    return plan;
  }

  private originOf(resource: Attributes): Pick<SpanRecord, 'service' | 'environment'> {
    let origin = this.origins.get(resource);
    if (!origin) {
      origin = {
        service: kept(nameOf(resource, 'service.name')) ?? 'unknown_service',
        environment: kept(nameOf(resource, 'deployment.environment.name', 'deployment.environment')),
      };
      this.origins.set(resource, origin);
    }
    return origin;
  }
}
