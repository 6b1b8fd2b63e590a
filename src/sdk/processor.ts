import { type Context, diag, trace } from '@opentelemetry/api';
import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { type Decision, refuse } from '../engine/check/decision.js';
import { Engine } from '../engine/engine.js';
import type { Run } from '../engine/runs/run.js';
import { type RunStatus, statusIn, statusOf } from '../engine/runs/status.js';
import { Coverage, REVIEW_MS } from '../insights/coverage/coverage.js';
import { describeGap } from '../insights/coverage/gaps.js';
import { unknownToModel } from '../insights/rules/unknown-names.js';
import type { Models } from '../model/models.js';
import { forEachAddition, isOurs } from '../otlp/span.js';
import { Checker, type ProposedCall } from './checker.js';
import { type FollowOptions, follow } from './follow.js';
import { Lineage } from './lineage.js';
import { configFrom, modelsFrom, type ScoringOptions } from './options.js';
import { type SdkSpan, viewOf, write } from './sdk-span.js';

export interface AgentFsmOptions extends ScoringOptions {
  /** Takes the current model of a running service, and each later one. `model` serves until the first has come. */
  follow?: FollowOptions;
  /** Called once for a run, as the span that raises its alarm ends. */
  onAlarm?(run: RunStatus): unknown;
  /** Called once for each distinct error. The default is a process warning. */
  onError?(error: Error): unknown;
  /** Moves whole scores by 1e-9, since the SDK would export them as integers and some backends keep one type a key. */
  keepDoubles?: boolean;
}

/** Any span of the API, whether or not an SDK records it. */
type AnySpan = { spanContext(): { traceId: string } };

const MAX_ERRORS = 20;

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
  private readonly coverage: Coverage;
  private readonly lineage: Lineage;
  private readonly checker: Checker;
  private readonly reported = new Set<string>();
  private readonly alarmed: Run[] = [];
  private readonly stopFollowing: (() => void) | undefined;
  /** False if the config could not be read, so that its rules are not known. */
  private readonly configured: boolean;
  private sawEnding = false;
  private reviewed = 0;

  constructor(private readonly options: AgentFsmOptions = {}) {
    const config = this.guarded(() => configFrom(options.config));
    this.configured = config !== undefined;
    this.config = config ?? configFrom({});
    const models = this.guarded(() => modelsFrom(options.model ?? this.config.model));
    this.coverage = new Coverage(this.config);
    this.engine = new Engine(this.config, models, {
      read: (span, record, recorder) => this.coverage.read(span, record, recorder),
      scored: (entry, run) => {
        if (entry.annotations.alarm_raised) this.alarmed.push(run);
        this.coverage.scored(entry, run);
      },
      closed: (run, entry) => {
        if (entry?.annotations.alarm_raised) this.alarmed.push(run);
        this.coverage.closed(run);
      },
      failed: (error) => this.report(error),
    });
    this.lineage = new Lineage(this.engine.recorder);
    this.checker = new Checker(this.engine, this.lineage, this.config);
    const use = (latest: Models): void => {
      this.engine.runs.models = latest;
      for (const warning of unknownToModel(this.config, latest)) this.report(warning);
    };
    if (models) use(models);
    this.stopFollowing = options.follow && follow(options.follow, use, (error) => this.report(error));
  }

  /** The run that the active span, or the given one, belongs to. Nothing before its first step has ended. */
  currentRun(span: AnySpan | undefined = trace.getActiveSpan()): RunStatus | undefined {
    return this.guarded(() => {
      const conversation = span && 'resource' in span ? this.lineage.namesOf(span as SdkSpan).conversation : undefined;
      return (
        (conversation ? this.getRun(conversation) : undefined) ?? (span && this.getRun(span.spanContext().traceId))
      );
    });
  }

  /**
   * Whether a tool call may go ahead in the run of the active span, or of the given one. A rule that cannot tell refuses it.
   *
   * @example
   * const { allow, reason } = fsm.check({ tool: 'issue_refund', arguments: input });
   * if (!allow) throw new Error(reason);
   */
  check(call: ProposedCall, span: AnySpan | undefined = trace.getActiveSpan()): Decision {
    if (!this.configured) return refuse('the config with its rules could not be read');
    const inRun = this.guarded(() => {
      if (!span || !('resource' in span)) throw new Error('check() cannot see its run outside a span that is recorded');
      return this.checker.check(call, span as SdkSpan);
    });
    return (
      inRun ??
      this.guarded(() => this.checker.checkAlone(call)) ??
      // Arguments that JSON cannot hold count as malformed ones do.
      this.guarded(() => this.checker.checkAlone({ tool: call.tool, arguments: '{' })) ??
      refuse('it could not be read')
    );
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
    this.engine.expire(Number.POSITIVE_INFINITY);
    this.guarded(() => this.reportAlarms());
    this.logGaps(Date.now());
  }

  private score(span: SdkSpan): void {
    this.checker.ended(span);
    const now = Date.now();
    const additions = this.engine.process([this.inherit(span)], now);
    if (now - this.reviewed >= REVIEW_MS) this.logGaps(now);
    if (additions.spans[0])
      for (const key of Object.keys(span.attributes)) if (isOurs(key)) delete span.attributes[key];
    forEachAddition(additions, 0, ({ key, type }, value) => {
      const whole = this.options.keepDoubles && type === 'double' && Number.isInteger(value);
      write(span, key, whole ? Math.abs(Number(value) - 1e-9) : value);
    });
    if (this.alarmed.length > 0) this.reportAlarms();
  }

  private reportAlarms(): void {
    for (const status of this.alarmed.splice(0).map(statusOf)) {
      if (status) Promise.resolve(this.options.onAlarm?.(status)).catch((error) => this.report(error));
    }
  }

  /** A gap is no error, so it goes to OpenTelemetry's own log, which is silent unless the application turns it on. */
  private logGaps(now: number): void {
    this.reviewed = now;
    this.guarded(() => {
      for (const gap of this.coverage.review(now))
        diag.info(`agent-fsm: ${gap.service}: ${describeGap(gap).join(' ')}`);
    });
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

  private report(error: unknown): void {
    try {
      const message = `agent-fsm: ${causeOf(error)}`;
      if (this.reported.has(message) || this.reported.size >= MAX_ERRORS) return;
      this.reported.add(message);
      if (!this.options.onError) process.emitWarning(message);
      Promise.resolve(this.options.onError?.(new Error(message, { cause: error }))).catch(() => {});
    } catch {
      // The handler itself has failed, and there is nobody left to report to.
    }
  }
}
