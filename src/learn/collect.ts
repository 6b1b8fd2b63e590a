import { statedOutcome } from '../activity/evaluations.js';
import { bounded } from '../activity/fingerprint.js';
import { makesSteps, type SpanRecord } from '../activity/record.js';
import { Recorder } from '../activity/recorder.js';
import { nameOf } from '../activity/values.js';
import { outcomeFor, type PackedRun, packRun } from '../archive/packed-run.js';
import type { Config } from '../config/schema.js';
import { Resolver } from '../engine/resolve.js';
import { type Labels, labelId } from '../files/labels.js';
import type { Batch } from '../otlp/span.js';
import { Partitions } from './partitions.js';

interface Part {
  records: SpanRecord[];
  /** The value of the attribute that names the run's task. */
  group?: string | undefined;
}

const joined = (parts: Part[]): Part => ({
  records: parts.flatMap(({ records }) => records),
  group: parts.find(({ group }) => group)?.group,
});

/**
 * Sorts spans into runs, in whatever order they come. Like the engine it groups by trace and then by run, but on
 * disk, so that memory does not grow with the input. Runs come in a fixed order that looks random, with the outcomes
 * that their spans state.
 */
export async function* collectRuns(batches: AsyncIterable<Batch>, config: Config): AsyncGenerator<PackedRun> {
  const recorder = new Recorder(config);
  const { group_by: groupBy } = config.learn;
  const [traces, runs] = [new Partitions<Part>(), new Partitions<Part>()];
  const stated: Labels = new Map();
  try {
    for await (const { spans } of batches) {
      for (const span of spans) {
        const record = recorder.record(span);
        const outcome = statedOutcome(span, config.outcomes);
        if (outcome) stated.set(labelId(recorder.subjectOf(span)), outcome);
        const group = groupBy && (nameOf(span.attributes, groupBy) ?? nameOf(span.resource, groupBy));
        if (record || group)
          traces.add(span.traceId, { records: record ? [record] : [], group: group && bounded(group) });
      }
      recorder.rest();
    }
    for (const [, parts] of traces.groups()) {
      const { records, group } = joined(parts);
      const byRun = new Map<string, Set<SpanRecord>>();
      for (const { run, record } of new Resolver().resolve(records))
        byRun.set(run, (byRun.get(run) ?? new Set()).add(record));
      for (const [run, own] of byRun) runs.add(run, { records: [...own], group });
    }
    for (const [key, parts] of runs.groups()) {
      const { records, group } = joined(parts);
      records.sort((a, b) => a.end - b.end);
      if (!records.some(makesSteps)) continue;
      const run = packRun(key, records.slice(0, config.limits.run_spans), { group });
      yield { ...run, outcome: outcomeFor(run, stated) };
    }
  } finally {
    traces.dispose();
    runs.dispose();
  }
}
