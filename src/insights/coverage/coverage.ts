import type { Config } from '../../config/schema.js';
import type { Observer } from '../../engine/observer.js';
import { firstTime, type Run } from '../../engine/runs/run.js';
import { frequencies } from '../../ml/collections.js';
import type { Span } from '../../otlp/span.js';
import type { Entry } from '../../runlog/lines.js';
import { boundedName } from '../../steps/hashing/fingerprint.js';
import { isCall, type SpanRecord } from '../../steps/record.js';
import type { Recorder } from '../../steps/recorder.js';
import { type GapName, instrumentationOf } from './advice.js';
import {
  addCounts,
  type CallKind,
  type CallSample,
  type Counts,
  countsOf,
  cutsIn,
  type Evidence,
  type Resemblance,
  resemblance,
  sampleOf,
} from './evidence.js';
import { coverageOf, type Gap } from './gaps.js';

/** How often a host should call `review`. */
export const REVIEW_MS = 2000;
const MAX_SERVICES = 100;
const FORGET_MS = 24 * 3600_000;
/** Log records are batched apart from their spans, so content that may be in them gets this long to come. */
const LOGS_WAIT_MS = 30_000;
/** The latest samples that are kept of each service, so that a gap clears once it is mended. */
const KEPT = { spans: 64, runs: 32 };
/** The spans that are looked at between reviews: calls of each service, and other spans of all services together. */
const BUDGET = { calls: 8, others: 256 };
/** Past the budget, one other span in this many is looked at. It is a prime, so as not to beat with a trace's size. */
const STRIDE = 251;

/** A run is counted again whenever its log has changed, since content and ids can come after its spans. */
interface RunSample {
  run: WeakRef<Run> | undefined;
  bytes: number;
  counts: Counts;
}

class Samples {
  readonly calls: CallSample[] = [];
  runs: RunSample[] = [];
  readonly unknown: Resemblance[] = [];
  /** When each gap that has not been reported yet was first seen. */
  readonly since = new Map<GapName, number>();
  readonly reported = new Set<GapName>();
  budget = KEPT.spans;
  lastRun = 0;
  /** The first review after its latest span. */
  lastSeen: number | undefined;
}

function recount(sample: RunSample): Counts {
  const run = sample.run?.deref();
  if (run && run.log.text.length !== sample.bytes) {
    sample.counts = countsOf(run);
    sample.bytes = run.log.text.length;
  }
  return sample.counts;
}

/** Watches an engine, and samples each agent's spans and runs to find what they lack. It keeps no content. */
export class Coverage implements Observer {
  private readonly services = new Map<string, Samples>();
  private readonly sampled = new WeakMap<Run, RunSample>();
  private others = 0;

  /** With `everything` it does not sample, so its input must be bounded. */
  constructor(
    private readonly config: Config,
    private readonly everything = false,
  ) {}

  read(span: Span, record: SpanRecord | undefined, recorder: Recorder): void {
    if (record && isCall(record)) {
      const samples = this.samplesOf(record.service);
      if (!samples || (samples.budget-- <= 0 && !this.everything)) return;
      const instrumentation = instrumentationOf(recorder.recognise(span)!.dialect.name, span.scope);
      this.keep(samples.calls, sampleOf(span, instrumentation), KEPT.spans);
    } else if (++this.others <= BUDGET.others || this.others % STRIDE === 0 || this.everything) {
      // A dialect takes an operation that it does not know for a wrapper.
      const like = (recorder.recognise(span)?.role ?? 'wrapper') === 'wrapper' ? resemblance(span) : undefined;
      const samples = like && this.samplesOf(boundedName(span.resource, 'service.name') ?? 'unknown_service');
      if (samples) this.keep(samples.unknown, like, KEPT.spans);
    }
  }

  scored({ record }: Entry, run: Run): void {
    // A conversation may get its steps from their traces, and then its agent's span is the first that we hear of.
    if ((!isCall(record) && run.size < 2) || !firstTime(run, 'coverage')) return;
    const samples = isCall(record) ? this.samplesOf(run.name.service) : this.services.get(run.name.service);
    if (!samples) return;
    // At this pace most sampled runs are old enough to have their conversation id and their logs.
    if (samples.runs.length >= KEPT.runs && run.lastSeen - samples.lastRun < REVIEW_MS && !this.everything) return;
    samples.lastRun = run.lastSeen;
    const sample = { run: new WeakRef(run), bytes: -1, counts: addCounts([]) };
    this.sampled.set(run, sample);
    this.keep(samples.runs, sample, KEPT.runs);
  }

  /** This is the last look at a run: the engine may forget it, and then it must not be woken. */
  closed(run: Run): void {
    const sample = this.sampled.get(run);
    if (!sample) return;
    sample.counts = countsOf(run);
    sample.run = undefined;
  }

  evidence(): Evidence[] {
    return [...this.services].map(([service, samples]) => {
      // A trace whose steps have moved to their conversation makes room for that.
      samples.runs = samples.runs.filter(({ run }) => !run || run.deref()?.size);
      const { calls, runs, unknown } = samples;
      const keysOf = (kind: CallKind) => [
        ...frequencies(unknown.flatMap((each) => (each.kind === kind ? each.key : []))),
      ];
      return {
        service,
        counts: addCounts(runs.map((sample) => recount(sample))),
        instrumentations: [...frequencies(calls.map(({ instrumentation }) => instrumentation))],
        cuts: cutsIn(calls),
        full: calls.filter(({ full }) => full).length,
        unknown: { model: keysOf('model'), tool: keysOf('tool') },
      };
    });
  }

  /** Whether a gap has been seen that a later review may report. */
  get waiting(): boolean {
    return [...this.services.values()].some(({ since }) => since.size > 0);
  }

  /** Renews the budgets, and gives the gaps that are now sure. It gives each once. */
  review(now: number): (Gap & { service: string })[] {
    this.others = 0;
    return coverageOf(this.evidence(), this.config).flatMap(({ service, gaps }) => {
      const samples = this.services.get(service)!;
      const { since, reported } = samples;
      samples.budget = Math.max(samples.budget, BUDGET.calls);
      samples.lastSeen ??= now;
      if (now - samples.lastSeen > FORGET_MS) this.services.delete(service);
      const before = new Map(since);
      since.clear();
      return gaps.flatMap((gap) => {
        if (reported.has(gap.gap)) return [];
        const first = before.get(gap.gap) ?? now;
        if (gap.logs && now - first < LOGS_WAIT_MS) since.set(gap.gap, first);
        else reported.add(gap.gap);
        return reported.has(gap.gap) ? { service, ...gap } : [];
      });
    });
  }

  private samplesOf(service: string): Samples | undefined {
    let samples = this.services.get(service);
    if (samples) samples.lastSeen = undefined;
    else if (this.services.size < MAX_SERVICES || this.everything) {
      samples = new Samples();
      this.services.set(service, samples);
    }
    return samples;
  }

  private keep<Sample>(kept: Sample[], sample: Sample, most: number): void {
    if (kept.push(sample) > most && !this.everything) kept.shift();
  }
}
