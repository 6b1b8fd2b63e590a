// Reads the conversations of known runs out of their spans, wherever those come from.
import { type PackedRun, packRun, unpackRun } from '../archive/packed-run.js';
import type { Config } from '../config/schema.js';
import { stepAt } from '../engine/runs/found.js';
import { type RunSummary, stepsIn } from '../engine/runs/summary.js';
import { SUSPECT, shownIn } from '../insights/problems/run-problems.js';
import { replayRun } from '../insights/runs/replay.js';
import { groupBy } from '../ml/collections.js';
import type { Batch } from '../otlp/span.js';
import { MOST_STEPS, stepsOf } from '../runlog/path.js';
import { parseRunKey } from '../runlog/run-key.js';
import { hasContent } from '../steps/record.js';
import type { Step } from '../steps/timeline/timeline.js';
import { collectRuns } from '../training/collect.js';
import { Contents } from './contents.js';
import { marksOf } from './evidence.js';
import type { Conversation } from './schema.js';
import { Transcript } from './transcript.js';

/** A conversation, and how much of its run was found. */
export interface Found extends Conversation {
  steps: number;
}

/** Where steps are missing, only a trace that has all of its own can be numbered, by the path that was stored. */
function numbered(steps: readonly Step[], run: RunSummary): Map<Step, number> {
  const stored = stepsOf(run.path).map((step, i) => ({ ...step, number: i + 1 }));
  const fits = (found: readonly Step[], some: typeof stored): boolean =>
    some.every(({ symbol, trace }, i) => found[i]?.action.symbol === symbol && found[i].source.trace === trace);
  if (steps.length >= run.steps && fits(steps, stored)) return new Map(steps.map((step, i) => [step, i + 1]));
  const turns = groupBy(stored, ({ trace }) => trace);
  const numbers = new Map<Step, number>();
  for (const [trace, own] of groupBy(steps, ({ source }) => source.trace)) {
    const turn = turns.get(trace) ?? [];
    if (!fits(own, turn) || (own.length > turn.length && turn.at(-1)?.number !== MOST_STEPS)) continue;
    for (const [i, { number }] of turn.entries()) numbers.set(own[i]!, number);
  }
  return numbers;
}

/**
 * A trace may also hold other services' runs, which must stay out. One that has lost the span with its conversation's id
 * is a run of its own, and one that was stored before that span came no longer is.
 */
function partsOf(run: RunSummary, sharing: readonly PackedRun[]): PackedRun[] {
  const own = sharing.find(({ key }) => key === run.key);
  return sharing.filter((each) => {
    const { service, environment, unit, id } = parseRunKey(each.key);
    if (service !== run.service || environment !== run.environment) return false;
    return each === own || (run.unit === 'trace' ? !own : unit === 'trace' && !own?.ids.includes(id));
  });
}

function lacksIn(steps: readonly Step[]): string[] {
  const blank = steps.filter(
    ({ source, action, failed }) => !hasContent(source) && !action.content && !source.empty && !failed,
  );
  const where = blank.length === steps.length ? 'The spans hold' : `The spans of ${blank.length} of its steps hold`;
  return [
    ...(steps.some(({ modelCalls }) => modelCalls > 0)
      ? []
      : ['There are no spans for model calls, so what the user and the agent said is not here.']),
    ...(blank.length > 0 ? [`${where} no content. Capture is off, or content goes to log records.`] : []),
    ...(steps.some(({ source }) => source.cutAt || source.crowded)
      ? ['Some content was cut by a limit on attributes before it was sent.']
      : []),
  ];
}

function conversationOf(run: RunSummary, parts: PackedRun[], contents: Contents, config: Config): Found {
  const records = parts.flatMap((part) => unpackRun(part));
  const replayed = replayRun(packRun(run.key, records, {}), undefined, config);
  const steps = stepsIn(replayed.cursors);
  const numbers = numbered(steps, run);
  const transcript = new Transcript(replayed, contents, numbers);
  const evidence = shownIn(run)
    .filter(({ name }) => name !== SUSPECT)
    .map((found) => {
      const { name: finding, rule, tool, reason, at } = found;
      const timed = steps[stepAt(steps, at, tool) - 1];
      const step = timed?.source.start === at ? timed : steps.find((each) => numbers.get(each) === (found.step ?? 0));
      const marks = step ? marksOf({ found, step, steps, transcript, config }) : [];
      return { finding, rule, tool, reason, step: found.step, marks };
    });
  return { messages: transcript.messages, evidence, missing: lacksIn(steps), steps: steps.length };
}

/** For each run, its conversation. Nothing, for one of which the batches have no step. */
export async function conversationsIn(
  batches: AsyncIterable<Batch>,
  runs: readonly RunSummary[],
  config: Config,
): Promise<(Found | undefined)[]> {
  const wanted = new Set(runs.flatMap(({ ids }) => ids));
  const contents = new Contents();
  async function* ofRuns(): AsyncGenerator<Batch> {
    const isWanted = ({ traceId }: { traceId: string }): boolean => wanted.has(traceId.toLowerCase());
    for await (const batch of batches) {
      const logs = batch.logs?.filter(isWanted) ?? [];
      contents.readLogs(logs);
      yield { spans: batch.spans.filter(isWanted), logs, encode: batch.encode };
    }
  }
  const byId = new Map<string, PackedRun[]>();
  for await (const packed of collectRuns(ofRuns(), config, contents))
    for (const id of packed.ids) byId.set(id, [...(byId.get(id) ?? []), packed]);
  return runs.map((run) => {
    const parts = partsOf(run, [...new Set(run.ids.flatMap((id) => byId.get(id) ?? []))]);
    return parts.length > 0 ? conversationOf(run, parts, contents, config) : undefined;
  });
}
