import { type Context, trace } from '@opentelemetry/api';
import { causeOf } from '../config/input-error.js';
import { loadConfig } from '../config/load.js';
import { parseConfig } from '../config/parse.js';
import type { Config } from '../config/schema.js';
import { Engine } from '../engine/engine.js';
import type { Run } from '../engine/run.js';
import { type RunStatus, statusIn, statusOf } from '../engine/status.js';
import { loadModels, parseModels } from '../model/file.js';
import type { Models } from '../model/models.js';
import { isOurs } from '../otlp/span.js';
import { type FollowOptions, follow } from './follow.js';
import { Lineage } from './lineage.js';
import { type SdkSpan, viewOf, write } from './sdk-span.js';

export interface AgentFsmOptions {
  /** A model file from `agent-fsm learn`: its path, or its parsed content. */
  model?: string | object;
  /** Settings: the path of a YAML file, or the same as an object. */
  config?: string | object;
  /** Takes the current model of a running service, and each later one. `model` serves until the first has come. */
  follow?: FollowOptions;
  /** Called once for a run, as the span that raises its alarm ends. */
  onAlarm?(run: RunStatus): unknown;
  /** Told of each distinct problem once. The default is a process warning. */
  onError?(error: Error): unknown;
  /** Moves whole scores by 1e-9, since the SDK would export them as integers and some backends keep one type a key. */
  keepDoubles?: boolean;
}

/** The application's memory is not ours to fill, so the caps are lower than the service's unless the config sets them. */
const CAPS = { runs: 10_000, spans: 50_000 };
const MAX_PROBLEMS = 20;

/**
 * Writes `agent_fsm.*` attributes onto an agent's spans as they end. It never throws into the application.
 *
 * @example
 * const fsm = new AgentFsmSpanProcessor({ model: 'model.json' });
 * new BasicTracerProvider({ spanProcessors: [fsm, new BatchSpanProcessor(exporter)] });
 */
export class AgentFsmSpanProcessor {
  private readonly config: Config;
  private readonly engine: Engine;
  private readonly lineage: Lineage;
  private readonly problems = new Set<string>();
  private readonly alarmed: Run[] = [];
  private readonly stopFollowing: (() => void) | undefined;
  private sawEnding = false;

  constructor(private readonly options: AgentFsmOptions = {}) {
    const { config } = options;
    const defaults = parseConfig({});
    this.config =
      this.guarded(() => (typeof config === 'string' ? loadConfig(config, {}) : parseConfig(config))) ?? defaults;
    for (const cap of ['runs', 'spans'] as const)
      if (this.config.limits[cap] === defaults.limits[cap]) this.config.limits[cap] = CAPS[cap];
    const model = options.model ?? this.config.model;
    const models = model
      ? this.guarded(() => (typeof model === 'string' ? loadModels(model) : parseModels(model, 'options.model')))
      : undefined;
    this.engine = new Engine(this.config, models, {
      scored: ({ verdict }, run) => verdict.alarm_raised && this.alarmed.push(run),
      failed: (error) => this.report(error),
    });
    this.lineage = new Lineage(this.engine.recorder);
    const use = (latest: Models): void => {
      this.engine.runs.models = latest;
    };
    this.stopFollowing = options.follow && follow(options.follow, use, (error) => this.report(error));
  }

  /** The run that the active span, or the given one, belongs to. Nothing before its first step has ended. */
  currentRun(span: { spanContext(): { traceId: string } } | undefined = trace.getActiveSpan()): RunStatus | undefined {
    return this.guarded(() => {
      const conversation = span && 'resource' in span ? this.lineage.namesOf(span as SdkSpan).conversation : undefined;
      return (
        (conversation ? this.getRun(conversation) : undefined) ?? (span && this.getRun(span.spanContext().traceId))
      );
    });
  }

  /** The run with this conversation id or trace id. */
  getRun(id: string): RunStatus | undefined {
    return this.guarded(() => statusIn(this.engine.runs, id));
  }

  onStart(span: SdkSpan, parentContext: unknown): void {
    this.guarded(() =>
      this.lineage.link(span, trace.getSpan(parentContext as Context) as Partial<SdkSpan> | undefined),
    );
  }

  onEnding(span: SdkSpan): void {
    this.sawEnding = true;
    this.guarded(() => this.score(span));
  }

  onEnd(span: SdkSpan): void {
    if (this.sawEnding) return;
    this.report(
      'this OpenTelemetry SDK is too old to call onEnding; upgrade it to 2.3 or later, and until then list this processor first',
    );
    this.guarded(() => this.score(span));
  }

  async forceFlush(): Promise<void> {}

  async shutdown(): Promise<void> {
    this.stopFollowing?.();
    this.engine.runs.expire(Number.POSITIVE_INFINITY);
  }

  private score(span: SdkSpan): void {
    const additions = this.engine.process([this.inherit(span)], Date.now())[0];
    if (!additions) return;
    for (const key of Object.keys(span.attributes)) if (isOurs(key)) delete span.attributes[key];
    for (const { key, type, value } of additions) {
      const whole = this.options.keepDoubles && type === 'double' && Number.isInteger(value);
      write(span, key, whole ? Math.abs(Number(value) - 1e-9) : value);
    }
    for (const status of this.alarmed.splice(0).map(statusOf)) {
      if (status) Promise.resolve(this.options.onAlarm?.(status)).catch((error) => this.report(error));
    }
  }

  /** Writes its ancestors' names onto a call's span, so that whoever learns from it later sees the same runs. */
  private inherit(span: SdkSpan): ReturnType<typeof viewOf> {
    const { recorder } = this.engine;
    const view = viewOf(span);
    const role = recorder.recognise(view)?.role ?? 'wrapper';
    if (role === 'wrapper' || role === 'copy') return view;
    const { agent, conversation } = this.lineage.namesOf(span, undefined, view);
    const addsAgent = agent && role !== 'agent' && !recorder.agentOf(view);
    const addsConversation = conversation && !recorder.conversationOf(view);
    if (addsAgent) write(span, 'gen_ai.agent.name', agent);
    if (addsConversation) write(span, this.config.runs.attribute ?? 'gen_ai.conversation.id', conversation);
    return addsAgent || addsConversation ? viewOf(span) : view;
  }

  private guarded<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.report(error);
      return undefined;
    }
  }

  private report(problem: unknown): void {
    try {
      const message = `agent-fsm: ${causeOf(problem)}`;
      if (this.problems.has(message) || this.problems.size >= MAX_PROBLEMS) return;
      this.problems.add(message);
      if (!this.options.onError) process.emitWarning(message);
      Promise.resolve(this.options.onError?.(new Error(message, { cause: problem }))).catch(() => {});
    } catch {
      // The handler itself has failed, and there is nobody left to tell.
    }
  }
}
