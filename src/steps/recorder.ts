import type { Config } from '../config/schema.js';
import type { Attributes, Span } from '../otlp/span.js';
import { nameOf } from './content/values.js';
import { dialectsWith } from './dialects/index.js';
import { scoresOf } from './evaluations.js';
import type { Source } from './fact.js';
import { blankRecord, type Draft, FACT_LIST } from './fact-table.js';
import { Digester, statusOf } from './hashing/digester.js';
import { bounded, boundedId, boundedName } from './hashing/fingerprint.js';
import type { Dialect, Role } from './reading.js';
import type { Facts, SpanRecord } from './record.js';
import { createNamer, type Namer } from './symbols/symbols.js';

const readersOf = <Kind extends 'model' | 'tool' | 'span'>(kind: Kind, left: readonly (keyof Facts)[]) =>
  FACT_LIST.flatMap((fact) => (fact[kind] && !left.includes(fact.name) ? [{ name: fact.name, read: fact[kind] }] : []));
const readersWithout = (left: readonly (keyof Facts)[]) => ({
  model: readersOf('model', left),
  tool: readersOf('tool', left),
  span: readersOf('span', left),
});

const READERS = {
  spans: readersWithout([]),
  // An agent that hands its messages over has lost none of them, and has none of what only instrumentation knows.
  verbatim: readersWithout([
    ...(['cutAt', 'crowded', 'earlierCalls', 'earlierReplies', 'resumes'] as const),
    ...(['instance', 'handler', 'layer', 'response', 'uncertainty', 'scores', 'alias', 'release'] as const),
    // No finding that the check asks reads this.
    'wording',
  ]),
};

/** Some frameworks give the id of OpenAI's last response as the conversation's, so that it changes with every call. */
const RESPONSE_ID = /^"?(?:resp_|chatcmpl-)/;

function keep(record: Draft, name: keyof Facts, value: unknown): void {
  if (value !== undefined) record[name] = value;
}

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
  private readonly digester: Digester;
  private readonly name: Namer;
  private readonly dialects: Dialect[];
  private readonly conversationKeys: string[];
  private readonly agentKeys: string[];
  private readonly plans = new WeakMap<readonly string[], Plan>();
  private readonly origins = new WeakMap<Attributes, Pick<SpanRecord, 'service' | 'environment'>>();

  /** With `verbatim`, content comes from the agent itself, so none of it is cut or hidden. */
  constructor(
    readonly config: Config,
    verbatim = false,
  ) {
    this.digester = new Digester(config, verbatim);
    this.name = createNamer(config.symbols);
    this.dialects = dialectsWith(config.dialects);
    // The user's keys win over the standard ones, and those over a vendor's.
    const own = config.dialects.length;
    const byPriority = [...this.dialects.slice(0, own), ...this.dialects.slice(own).reverse()];
    this.conversationKeys = byPriority.flatMap((dialect) => dialect.conversationKeys ?? []);
    this.agentKeys = byPriority.flatMap((dialect) => dialect.agentKeys ?? []);
  }

  get namePrefixes(): string[] {
    return this.dialects.flatMap(({ namePrefix }) => namePrefix ?? []);
  }

  /** Whether no dialect knows a span by these keys, and none of them is a conversation id. Its name may yet tell. */
  ignores(keys: readonly string[], scope: string): boolean {
    const { dialects, conversationKeys } = this.planFor({ attributes: { keys }, scope });
    return conversationKeys.length === 0 && dialects.every(({ namePrefix }) => namePrefix);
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
    let id: string | undefined;
    for (const key of conversationKeys) {
      id ??= nameOf(span.attributes, key);
      if (id && RESPONSE_ID.test(id)) id = undefined;
    }
    // MLflow encodes every value as JSON.
    return id?.startsWith('"') ? id.replace(/^"(.+)"$/, '$1') : id;
  }

  /** Call after each request: lets go of the content that its spans were expected to share. */
  endRequest(): void {
    this.digester.clear();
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
    if (kind === 'wrapper' && !span.top && !conversation && !scoresOf(span)) return undefined;
    if (!span.traceId || !span.spanId) return undefined;
    const record = blankRecord();
    const [{ service, environment }, agent] = [this.originOf(span.resource), this.agentOf(span, plan)];
    record.trace = boundedId(span.traceId);
    record.span = boundedId(span.spanId);
    record.parent = boundedId(span.parentId);
    record.kind = kind;
    record.top = span.top;
    record.start = span.start;
    record.end = span.end;
    record.service = service;
    record.environment = environment;
    record.agent = agent && bounded(agent);
    record.conversation = conversation && boundedId(conversation);

    const { digester, config } = this;
    const readers = digester.verbatim ? READERS.verbatim : READERS.spans;
    const source: Source = { span, role, record: record as SpanRecord, digester, name: this.name, config };
    if (kind === 'model') {
      const call = known!.dialect.model(span);
      for (const { name, read } of readers.model) keep(record, name, read(source, call));
    } else if (kind === 'tool') {
      const call = known!.dialect.tool(span, role);
      const status = statusOf(call, span);
      for (const { name, read } of readers.tool) keep(record, name, read(source, call, status));
    }
    for (const { name, read } of readers.span) keep(record, name, read(source));
    return source.record;
  }

  private planFor({ attributes: { keys }, scope }: { attributes: Pick<Attributes, 'keys'>; scope: string }): Plan {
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
        service: boundedName(resource, 'service.name') ?? 'unknown_service',
        environment: boundedName(resource, 'deployment.environment.name', 'deployment.environment'),
      };
      this.origins.set(resource, origin);
    }
    return origin;
  }
}
