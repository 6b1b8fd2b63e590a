// A problem's examples as transcripts, which `problems` and `compare` read.
import type { Config } from '../config/schema.js';
import { ENVIRONMENT, fromTranscript } from '../files/transcript.js';
import { Faults } from '../files/transcript-faults.js';
import type { Problem } from '../insights/problem-schema.js';
import { replayRun } from '../insights/replay.js';
import { shownIn } from '../insights/run-problems.js';
import type { RunView } from '../insights/run-views.js';
import type { Models } from '../model/models.js';
import { JsonBatch } from '../otlp/json-batch.js';
import type { JsonObject } from '../otlp/json-document.js';
import { collectRuns } from '../training/collect.js';
import type { Conversation } from './schema.js';

/** A transcript's plain fields become attributes, so `task` pairs it with a new run of the same case. */
export const caseOf = (run: RunView, { messages }: Conversation, problems: string, config: Config): JsonObject => ({
  ...{ id: run.id, task: run.id, service: run.service, [ENVIRONMENT]: run.environment, problems },
  ...{ [config.releases.attribute]: run.release, outcome: run.outcome, messages },
});

export const hasWords = ({ messages }: Conversation): boolean =>
  messages.some(
    ({ content, error, tool_calls }) => (content && !error) || tool_calls?.some((call) => call.function.arguments),
  );

/** Those of a case's problems that it does not show when it is read. A transcript has no times, and only one agent. */
export async function lostIn(
  transcript: JsonObject,
  problems: readonly Problem[],
  models: Models | undefined,
  config: Config,
): Promise<Problem[]> {
  async function* batches() {
    yield new JsonBatch(fromTranscript(transcript, 0, new Faults(() => {})));
  }
  let lost = [...problems];
  for await (const packed of collectRuns(batches(), config)) {
    const shown = shownIn(replayRun(packed, models, config).summary);
    lost = lost.filter(({ finding, rule }) => !shown.some((each) => each.name === finding && each.rule === rule));
  }
  return lost;
}
