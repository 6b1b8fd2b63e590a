import { InputError } from '../config/input-error.js';
import { Engine } from '../engine/engine.js';
import type { Run } from '../engine/runs/run.js';
import { writeWhole } from '../files/write.js';
import { Coverage } from '../insights/coverage/coverage.js';
import { coverageOf, describeGap, type ServiceCoverage } from '../insights/coverage/gaps.js';
import { groupBy } from '../ml/collections.js';
import type { Span } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { finish } from '../otlp/work.js';
import type { Entry } from '../runlog/lines.js';
import type { Role } from '../steps/reading.js';
import { recordId } from '../steps/record.js';
import type { Step } from '../steps/timeline/timeline.js';
import { Input } from './input.js';
import { configOf, type Options } from './options.js';
import { counted, oneLine, printable, tell, warn } from './terminal.js';

type Scored = Entry & { run: Run };

const NO_STEP: Partial<Record<Role, string>> = {
  copy: 'repeats what other spans say',
  part: 'part of the tool call above it',
  agent: 'an agent span with no steps in its run',
  wrapper: 'a wrapper',
};

/** Failed steps that no tool span reports on, by the model call that requested them. The next call's input shows these. */
function failedRequests(engine: Engine): Map<string, Step[]> {
  const steps = [...engine.runs.all.values()].flatMap((run) =>
    [...run.cursors.values()].flatMap((cursor) => cursor.seekEnd()),
  );
  const failed = steps.filter(({ failed, executed }) => failed && !executed);
  return groupBy(failed, ({ source }) => recordId(source));
}

function describeStep({ record, annotations }: Scored, failed: boolean): string {
  const requested = record.kind === 'model' && record.actions[0]?.kind === 'tool' ? record.actions : [];
  const notes = [
    requested.length > 1
      ? `requests ${requested.map(({ symbol }) => symbol).join(', ')}`
      : requested.length && 'the request',
    record.agent && `agent ${record.agent}`,
    (record.failed || failed) && 'failed',
    record.paused && 'paused for approval',
    !record.reply && !record.actions[0]?.content && 'no content',
    annotations.loop && annotations.reason,
  ].filter(Boolean);
  return `step ${annotations.step}: ${annotations.activity}${notes.length ? ` (${notes.join('; ')})` : ''}`;
}

function describe(span: Span, scored: Scored | undefined, failed: boolean, engine: Engine): string {
  const { dialect, role } = engine.recorder.recognise(span) ?? {};
  const source = dialect ? ` [${dialect.name}]` : '';
  if (scored?.annotations.step) return describeStep(scored, failed) + source;
  const steps = scored?.annotations['run.steps'];
  if (steps) return `reports on ${scored.run.name.unit} ${scored.run.name.id}: ${counted(steps, 'step')}${source}`;
  let why = role ? NO_STEP[role] : 'no dialect knows it';
  if (!span.traceId || !span.spanId) why = 'it has no trace id or span id';
  else if (scored?.record.redundant) why ??= 'a span above or below it stands for the same call';
  else if (scored?.record.kind === 'model')
    why = 'a request that names no tool; the tool span that follows is the step';
  return `no step: ${why ?? 'its run is full (limits.run_spans)'}${source}`;
}

function describeCoverage({ service, instrumentations, sampled, gaps }: ServiceCoverage): string {
  const { modelCalls, modelCallsWithContent, modelCallsWithTokens, toolCalls, toolCallsWithContent } = sampled;
  const recognised = [
    `${counted(sampled.runs, 'run')} (${sampled.conversations} with a conversation id, ${sampled.versioned} with a version)`,
    `${counted(modelCalls, 'answered model call')} (${modelCallsWithContent} with content, ${modelCallsWithTokens} with tokens)`,
    `${counted(toolCalls, 'tool call')} (${toolCallsWithContent} with content)`,
  ];
  return [
    `service ${oneLine(service)} [${instrumentations.join(', ') || 'no known dialect'}]`,
    ...(sampled.runs > 0 ? recognised : []).map((line) => `  found: ${line}`),
    ...gaps.map((gap) => `  missing: ${describeGap(gap).map(oneLine).join('\n    ')}`),
  ].join('\n');
}

/** A trace's spans with their depths, parents first and siblings by start time. */
function tree(spans: Span[]): [Span, number][] {
  const ids = new Set(spans.map(({ spanId }) => spanId));
  const sorted = spans.toSorted((a, b) => a.start - b.start);
  const children = groupBy(sorted, ({ parentId }) => parentId);
  const rows = new Map<Span, number>();
  // After the true roots come the spans that a cycle of parents would hide.
  for (const root of [...sorted.filter(({ parentId }) => !ids.has(parentId)), ...sorted]) {
    const stack: [Span, number][] = [[root, 0]];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const [span, depth] = next;
      if (rows.has(span)) continue;
      rows.set(span, depth);
      for (const child of (children.get(span.spanId) ?? []).toReversed()) stack.push([child, depth + 1]);
    }
  }
  return [...rows];
}

export async function inspect(paths: string[], options: Options & { trace?: string; limit: number }): Promise<void> {
  if (!(options.limit >= 1)) throw new InputError('--limit must be a number of traces, 1 or more');
  const config = configOf(options);
  const input = new Input(paths);
  const prefix = options.trace?.toLowerCase() ?? '';
  const traces = new Map<string, Map<unknown, Span>>();
  let [repeats, beyond] = [0, 0];
  let dropped = false;
  const scored = new Map<string, Scored>();
  const coverage = new Coverage(config, true);
  const engine = new Engine(config, undefined, {
    read: (span, record, recorder) => coverage.read(span, record, recorder),
    scored(entry, run) {
      scored.set(recordId(entry.record), { ...entry, run });
      coverage.scored(entry, run);
    },
    limited: (limit) => {
      dropped ||= limit === 'waiting_logs';
    },
    failed: (error) => warn(`a span could not be read: ${error}`),
  });
  for await (const { spans, logs = [] } of input) {
    // Logs wait for their spans, so those of traces that will not be shown must not take up the room.
    const shown = ({ traceId }: { traceId: string }): boolean =>
      traces.has(traceId) || (traces.size < options.limit && traceId.startsWith(prefix));
    finish(engine.readingLogs(logs.filter(shown), 0));
    for (const span of spans.filter(({ traceId }) => traceId.startsWith(prefix))) {
      if (!traces.has(span.traceId) && traces.size < options.limit) traces.set(span.traceId, new Map());
      const trace = traces.get(span.traceId);
      if (!trace) beyond++;
      else if (trace.has(span.spanId)) repeats++;
      else trace.set(span.spanId || span, span);
    }
  }
  if (traces.size === 0)
    throw new InputError(options.trace ? `no trace id begins with ${options.trace}` : input.noSteps);

  if (dropped)
    for await (const logs of input.logsAhead())
      finish(
        engine.readingLogs(
          logs.filter(({ traceId }) => traces.has(traceId)),
          0,
        ),
      );
  // As one request, so that every step has its true place.
  const spans = [...traces.values()].flatMap((trace) => [...trace.values()]);
  engine.process(spans, 0);

  const failures = failedRequests(engine);
  const sections = [...traces].map(([id, trace]) => {
    const rows = tree([...trace.values()]).flatMap(([span, depth]) => {
      const key = recordId({ trace: id, span: span.spanId });
      const [entry, failed = []] = [scored.get(key), failures.get(key)];
      // A span carries the last step that it requests, so the others get lines of their own.
      const others = failed.filter(({ index }) => index + 1 !== entry?.annotations.step);
      const name = `${'  '.repeat(Math.min(depth, 20) + 1)}${span.name.slice(0, 60)}`;
      return [
        [name, describe(span, entry, others.length < failed.length, engine)],
        ...others.map(({ index, action }) => ['', `step ${index + 1}: ${action.symbol} (failed)`]),
      ];
    });
    const width = rows.reduce((most, [name]) => Math.max(most, name!.length), 0);
    const lines = [`trace ${id}`, ...rows.map(([name, note]) => `${name!.padEnd(width)}  ${note}`)];
    return `${lines.map((line) => printable(oneLine(line))).join('\n')}\n\n`;
  });
  await writeWhole('-', sections);
  // A transcript or a session's log has no instrumentation to mend.
  if (!spans.some(({ scope }) => scope.startsWith(TRANSCRIPT.scope)))
    for (const service of coverageOf(coverage.evidence(), config)) tell(describeCoverage(service));
  if (repeats > 0) tell(`${counted(repeats, 'span')} came more than once, and count once`);
  if (beyond > 0) tell(`${counted(beyond, 'span')} of further traces are not shown; use --limit or --trace`);
}
