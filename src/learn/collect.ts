import { makesSteps, type SpanRecord } from '../activity/record.js';
import { Recorder } from '../activity/recorder.js';
import type { Config } from '../config/schema.js';
import { Resolver } from '../engine/resolve.js';
import type { Batch } from '../otlp/span.js';
import { Partitions } from './partitions.js';

/** A whole run. Its records are in order of their end, which is how an SDK would have sent them. */
export interface RecordedRun {
  key: string;
  records: SpanRecord[];
}

/**
 * Sorts spans into runs, in whatever order they come. Like the engine it groups by trace and then by run, but on
 * disk, so that memory does not grow with the input.
 */
export async function* collectRuns(batches: AsyncIterable<Batch>, config: Config): AsyncGenerator<RecordedRun> {
  const recorder = new Recorder(config);
  const traces = new Partitions<SpanRecord>();
  const runs = new Partitions<SpanRecord[]>();
  try {
    for await (const { spans } of batches) {
      for (const span of spans) {
        const record = recorder.record(span);
        if (record) traces.add(record.trace, record);
      }
    }
    for (const [, records] of traces.groups()) {
      const parts = new Map<string, Set<SpanRecord>>();
      for (const { run, record } of new Resolver().resolve(records))
        parts.set(run, (parts.get(run) ?? new Set()).add(record));
      for (const [run, part] of parts) runs.add(run, [...part]);
    }
    for (const [key, parts] of runs.groups()) {
      const records = parts.flat().sort((a, b) => a.end - b.end);
      if (records.some(makesSteps)) yield { key, records: records.slice(0, config.limits.run_spans) };
    }
  } finally {
    traces.dispose();
    runs.dispose();
  }
}
