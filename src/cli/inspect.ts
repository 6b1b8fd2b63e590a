import type { Role } from '../activity/reading.js';
import { recordId } from '../activity/record.js';
import { InputError } from '../config/input-error.js';
import { Engine } from '../engine/engine.js';
import type { Entry } from '../engine/log.js';
import type { Run } from '../engine/run.js';
import { writeWhole } from '../files/write.js';
import type { Span } from '../otlp/span.js';
import { Input } from './input.js';
import { configOf, type Options } from './options.js';
import { counted, printable, tell, warn } from './terminal.js';

type Scored = Entry & { run: Run };

const NO_STEP: Partial<Record<Role, string>> = {
  copy: 'repeats what other spans say',
  part: 'part of the tool call above it',
  agent: 'an agent span with no steps in its run',
  wrapper: 'a wrapper',
};

function describeStep({ record, verdict }: Scored): string {
  const requested = record.kind === 'model' && record.actions[0]?.kind === 'tool' ? record.actions : [];
  const notes = [
    requested.length > 1
      ? `requests ${requested.map(({ symbol }) => symbol).join(', ')}`
      : requested.length && 'the request',
    record.agent && `agent ${record.agent}`,
    record.failed && 'failed',
    record.paused && 'paused for approval',
    !record.said && !record.actions[0]?.content && 'no content',
    verdict.loop && verdict.reason,
  ].filter(Boolean);
  return `step ${verdict.step}: ${verdict.activity}${notes.length ? ` (${notes.join('; ')})` : ''}`;
}

function describe(span: Span, scored: Scored | undefined, engine: Engine): string {
  const { dialect, role } = engine.recorder.recognise(span) ?? {};
  const source = dialect ? ` [${dialect.name}]` : '';
  if (scored?.verdict.step) return describeStep(scored) + source;
  const steps = scored?.verdict['run.steps'];
  if (steps) return `reports on ${scored.run.name.unit} ${scored.run.name.id}: ${counted(steps, 'step')}${source}`;
  let why = role ? NO_STEP[role] : 'no dialect knows it';
  if (!span.traceId || !span.spanId) why = 'it has no trace id or span id';
  else if (scored?.record.echo) why ??= 'a span above or below it stands for the same call';
  else if (scored?.record.kind === 'model')
    why = 'a request that names no tool; the tool span that follows is the step';
  return `no step: ${why ?? 'its run is full (limits.run_spans)'}${source}`;
}

/** A trace's spans with their depths, parents first and siblings by start time. */
function tree(spans: Span[]): [Span, number][] {
  const ids = new Set(spans.map(({ spanId }) => spanId));
  const sorted = spans.toSorted((a, b) => a.start - b.start);
  const children = new Map<string, Span[]>();
  for (const span of sorted) if (!children.get(span.parentId)?.push(span)) children.set(span.parentId, [span]);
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
  const traces = new Map<string, Map<unknown, Span>>();
  let [repeats, beyond] = [0, 0];
  for await (const { spans } of input) {
    for (const span of spans.filter(({ traceId }) => traceId.startsWith(options.trace?.toLowerCase() ?? ''))) {
      if (!traces.has(span.traceId) && traces.size < options.limit) traces.set(span.traceId, new Map());
      const trace = traces.get(span.traceId);
      if (!trace) beyond++;
      else if (trace.has(span.spanId)) repeats++;
      else trace.set(span.spanId || span, span);
    }
  }
  if (traces.size === 0)
    throw new InputError(options.trace ? `no trace id begins with ${options.trace}` : input.noSteps);

  const scored = new Map<string, Scored>();
  const engine = new Engine(config, undefined, {
    scored: (entry, run) => scored.set(recordId(entry.record), { ...entry, run }),
    failed: (error) => warn(`a span could not be read: ${error}`),
  });
  // As one request, so that every step has its true place.
  engine.process(
    [...traces.values()].flatMap((trace) => [...trace.values()]),
    0,
  );

  const sections = [...traces].map(([id, trace]) => {
    const rows = tree([...trace.values()]).map(([span, depth]) => [
      `${'  '.repeat(Math.min(depth, 20) + 1)}${span.name.slice(0, 60)}`,
      describe(span, scored.get(recordId({ trace: id, span: span.spanId })), engine),
    ]);
    const width = rows.reduce((most, [name]) => Math.max(most, name!.length), 0);
    const lines = [`trace ${id}`, ...rows.map(([name, note]) => `${name!.padEnd(width)}  ${note}`)];
    return `${lines.map((line) => printable(line.replaceAll('\n', ' '))).join('\n')}\n\n`;
  });
  await writeWhole('-', sections);
  if (repeats > 0) tell(`${counted(repeats, 'span')} came more than once, and count once`);
  if (beyond > 0) tell(`${counted(beyond, 'span')} of further traces are not shown; use --limit or --trace`);
}
