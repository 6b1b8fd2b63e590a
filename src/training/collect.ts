import { outcomesIn } from '../archive/outcomes.js';
import { outcomeFor, type PackedRun, packRecords, packRun, unpackLines } from '../archive/packed-run.js';
import type { Config } from '../config/schema.js';
import type { Observer } from '../engine/observer.js';
import { Resolver } from '../engine/resolve/resolver.js';
import type { Labels } from '../files/labels.js';
import { groupBy } from '../ml/collections.js';
import type { Batch } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { finish } from '../otlp/work.js';
import type { Entry } from '../runlog/lines.js';
import { nameOf } from '../steps/content/values.js';
import { handlerOf } from '../steps/facts/origin.js';
import { bounded } from '../steps/hashing/fingerprint.js';
import { evaluationSpans } from '../steps/notes/events.js';
import { joinNotes, lastToEnd } from '../steps/notes/join.js';
import { type Note, readingNotes } from '../steps/notes/read.js';
import { byEnd, isCall, makesSteps, type SpanRecord } from '../steps/record.js';
import { Recorder } from '../steps/recorder.js';
import { Partitions } from './partitions.js';

/** Some of the spans of a trace or a run. Their records are a log in base64, which is quicker to spill than JSON. */
interface Part {
  log?: string;
  notes?: Note[];
  /** The value of the attribute that names the run's task. */
  group?: string | undefined;
}

const LOGGED = handlerOf(TRANSCRIPT.timedScope);

const unpack = ({ log = '' }: Part): SpanRecord[] => unpackLines(log).map((line) => (line as Entry).record);

function joined(parts: Part[]): { records: SpanRecord[]; group: string | undefined } {
  const records = parts.flatMap(unpack);
  const notes = parts.flatMap(({ notes = [] }) => notes);
  const revised = notes.length > 0 ? joinNotes(records, notes, lastToEnd(records)).joined : undefined;
  return {
    records: revised ? records.map((record) => revised.get(record.span) ?? record) : records,
    group: parts.find(({ group }) => group)?.group,
  };
}

/**
 * Sorts spans into runs, in whatever order they come. Like the engine it groups by trace and then by run, but on
 * disk, so that memory does not grow with the input. Runs come in a fixed order that looks random, with the outcomes
 * that their spans state. A run is left out unless one of its records `counts`.
 */
export async function* collectRuns(
  batches: Iterable<Batch> | AsyncIterable<Batch>,
  config: Config,
  observer: Pick<Observer, 'read'> = {},
  counts: (record: SpanRecord) => boolean = makesSteps,
): AsyncGenerator<PackedRun> {
  const recorder = new Recorder(config);
  const { group_by: groupKey } = config.learn;
  const [traces, runs] = [new Partitions<Part>(), new Partitions<Part>()];
  const stated: Labels = new Map();
  let latest = 0;
  try {
    for await (const { spans, logs = [] } of batches) {
      for (const note of finish(readingNotes(logs, recorder))) traces.add(note.trace, { notes: [note] });
      for (const [id, outcome] of outcomesIn([...evaluationSpans(logs), ...spans], recorder, config))
        stated.set(id, outcome);
      const records: SpanRecord[] = [];
      for (const span of spans) {
        const record = recorder.record(span);
        observer.read?.(span, record, recorder);
        if (record) records.push(record);
        latest = Math.max(latest, span.end);
        const group = groupKey && (nameOf(span.attributes, groupKey) ?? nameOf(span.resource, groupKey));
        if (group) traces.add(span.traceId, { group: bounded(group) });
      }
      for (const [id, own] of groupBy(records, ({ trace }) => trace)) traces.add(id, { log: packRecords(own) });
      recorder.endRequest();
    }
    for (const [, parts] of traces.groups()) {
      const { records, group } = joined(parts);
      const byRun = new Map<string, Set<SpanRecord>>();
      for (const each of new Resolver(config).resolve(records, 0))
        if (each.kind === 'advance') byRun.set(each.run, (byRun.get(each.run) ?? new Set()).add(each.record));
      for (const [run, own] of byRun) runs.add(run, { log: packRecords([...own]), group });
    }
    for (const [key, parts] of runs.groups()) {
      const { records, group } = joined(parts);
      records.sort(byEnd);
      if (!records.some(counts)) continue;
      const run = packRun(key, records.slice(0, config.limits.run_spans), { group });
      const last = records.at(-1)!;
      // The reader of a log ends each turn that is over with a top span.
      const goesOn = last.handler === LOGGED && isCall(last);
      const cutShort =
        goesOn || records.length > config.limits.run_spans || latest - last.end < 1e6 * config.runs.idle_seconds;
      yield { ...run, outcome: outcomeFor(run, stated), cutShort };
    }
  } finally {
    traces.dispose();
    runs.dispose();
  }
}
