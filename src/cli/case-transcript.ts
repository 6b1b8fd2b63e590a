// A problem's examples as transcripts, which `problems` and `compare` read.
import type { Config } from '../config/schema.js';
import type { Conversation } from '../conversation/schema.js';
import type { FoundInRun } from '../engine/runs/found.js';
import { Faults } from '../files/transcripts/faults.js';
import { ENVIRONMENT, fromTranscript } from '../files/transcripts/transcript.js';
import { shownIn } from '../insights/problems/run-problems.js';
import type { Problem } from '../insights/problems/schema.js';
import { replayRun } from '../insights/runs/replay.js';
import type { RunView } from '../insights/runs/views.js';
import type { Models } from '../model/models.js';
import { JsonBatch } from '../otlp/json-batch.js';
import type { JsonObject } from '../otlp/json-document.js';
import { UNUSUAL } from '../risk/causes.js';
import { collectRuns } from '../training/collect.js';
import { problemName } from '../ui/format.js';

export const hasWords = ({ messages }: Conversation): boolean =>
  messages.some(
    ({ content, error, tool_calls }) => (content && !error) || tool_calls?.some((call) => call.function.arguments),
  );

export interface Case {
  transcript: JsonObject;
  /** The names of its problems that are not found in it again, and of findings that only the transcript has. */
  lost: string[];
  gained: string[];
}

async function findingsIn(transcript: JsonObject, models: Models | undefined, config: Config): Promise<FoundInRun[]> {
  async function* batches() {
    yield new JsonBatch(fromTranscript(transcript, 0, new Faults(() => {})));
  }
  const all: FoundInRun[] = [];
  for await (const packed of collectRuns(batches(), config))
    all.push(...shownIn(replayRun(packed, models, config).summary));
  return all;
}

/** Reads the transcript back, since it has no times, one agent and one trace, and so may show other things than the spans did. */
export async function caseOf(
  run: RunView,
  { messages, evidence, missing }: Conversation,
  problems: readonly Problem[],
  models: Models | undefined,
  config: Config,
): Promise<Case> {
  const upTo = async (end: number): Promise<Case> => {
    const notes = end < messages.length ? [...missing, 'It ends with the turn at fault.'] : missing;
    // Plain fields become attributes, so `task` pairs it with a new run of the same case.
    const transcript = {
      ...{ id: run.id, task: run.id, service: run.service, [ENVIRONMENT]: run.environment },
      ...{ [config.releases.attribute]: run.release, outcome: run.outcome },
      ...{ problems: problems.map(problemName).join(', '), missing: notes.join(' ') || undefined },
      messages: messages.slice(0, end),
    };
    const found = await findingsIn(transcript, models, config);
    const lost = problems.filter(
      ({ finding, rule }) => !found.some((each) => each.name === finding && each.rule === rule),
    );
    const gained = found.filter(({ name }) => name !== UNUSUAL && !run.findings.some((each) => each.name === name));
    return { transcript, lost: lost.map(problemName), gained: [...new Set(gained.map(({ name }) => name))] };
  };
  const whole = await upTo(messages.length);
  if (whole.lost.length === 0) return whole;
  // Some findings are about how a turn ended, which a transcript shows only of its last.
  const own = evidence.filter((each) => problems.some(({ finding }) => finding === each.finding));
  const fault = Math.max(...own.map(({ marks }) => marks[0]?.message ?? Infinity));
  const end = messages.findIndex(({ role }, i) => i > fault && role === 'user');
  const shorter = end > 0 ? await upTo(end) : whole;
  return shorter.lost.length < whole.lost.length ? shorter : whole;
}
