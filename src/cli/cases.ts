// Writes problems' examples as transcripts, which `problems` and `compare` read.
import { createWriteStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { Conversation } from '../conversation/schema.js';
import type { FoundInRun } from '../engine/runs/found.js';
import { listSources } from '../files/sources.js';
import { Faults } from '../files/transcripts/faults.js';
import { ENVIRONMENT, fromTranscript } from '../files/transcripts/transcript.js';
import { writeWhole } from '../files/write.js';
import { shownIn } from '../insights/problems/run-problems.js';
import type { Problem } from '../insights/problems/schema.js';
import { replayRun } from '../insights/runs/replay.js';
import type { RunView } from '../insights/runs/views.js';
import { frequencies, groupBy } from '../ml/collections.js';
import type { Models } from '../model/models.js';
import { JsonBatch } from '../otlp/json-batch.js';
import type { JsonObject } from '../otlp/json-document.js';
import { UNUSUAL } from '../risk/causes.js';
import { temporaryFolder } from '../store/temporary.js';
import { collectRuns } from '../training/collect.js';
import { problemName } from '../ui/format.js';
import type { RunSource } from './sources/source.js';
import { counted, status, tell, warn } from './terminal.js';

const hasWords = ({ messages }: Conversation): boolean =>
  messages.some(
    ({ content, error, tool_calls }) => (content && !error) || tool_calls?.some((call) => call.function.arguments),
  );

interface Case {
  transcript: JsonObject;
  /** The names of its problems that are not found in it again, and of findings that only the transcript has. */
  lost: string[];
  gained: string[];
}

async function findingsIn(transcript: JsonObject, models: Models | undefined, config: Config): Promise<FoundInRun[]> {
  const batch = new JsonBatch(fromTranscript(transcript, 0, new Faults(() => {})));
  const all: FoundInRun[] = [];
  for await (const packed of collectRuns([batch], config))
    all.push(...shownIn(replayRun(packed, models, config).summary));
  return all;
}

/** Reads the transcript back, since it has no times, one agent and one trace, and so may show other things than the spans did. */
async function caseOf(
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

/** Files are read twice, so what comes through a pipe is kept in a private folder until the command ends. */
export async function spoolPipes(paths: string[], target: string): Promise<string[]> {
  const statsOf = (path: string) => statSync(path, { throwIfNoEntry: false });
  const [old, all] = [statsOf(target), [] as string[]];
  for (const path of paths.length > 0 || process.stdin.isTTY ? paths : ['-']) {
    const stats = statsOf(path);
    if (old?.isFile() && stats?.ino === old.ino && stats.dev === old.dev)
      throw new InputError(`--cases would replace ${path}, which is being read; name another file`);
    if (path !== '-' && !stats?.isFIFO() && !stats?.isSocket()) {
      all.push(path);
      continue;
    }
    const copy = join(await temporaryFolder(), 'piped');
    await pipeline((await listSources([path]))[0]!.open(), createWriteStream(copy, { mode: 0o600 }));
    all.push(copy);
  }
  return all;
}

/** Writes each example once, however many problems it is an example of. */
export async function writeCases(
  path: string,
  problems: readonly Problem[],
  source: RunSource,
  config: Config,
  models: Models | undefined,
): Promise<void> {
  const all = problems.flatMap((problem) =>
    problem.examples.map((id) => ({
      problem,
      run: { id, service: problem.service, environment: problem.environment ?? '' },
    })),
  );
  const examples = [...groupBy(all, ({ run }) => JSON.stringify(run)).values()];
  status(`reading the conversations of ${counted(examples.length, 'example')}`);
  const conversations = await source.conversations(examples.map(([first]) => first!.run));
  const cases: Case[] = [];
  const absent: string[] = [];
  for (const [i, conversation] of conversations.entries()) {
    const own = examples[i]!;
    if (typeof conversation === 'string') absent.push(conversation);
    else if (!hasWords(conversation)) absent.push('the spans hold no content');
    else {
      const shown = own.map(({ problem }) => problem);
      cases.push(await caseOf(await source.run(own[0]!.run), conversation, shown, models, config));
    }
  }
  status('');
  if (cases.length === 0 && absent.length > 0) throw new InputError(`no case could be written: ${absent[0]}`);
  const lines = cases.map(
    ({ transcript, lost }) => `${JSON.stringify({ not_shown: lost.join(', ') || undefined, ...transcript })}\n`,
  );
  await writeWhole(path, lines, 0o600);
  const partial = cases.filter(({ transcript }) => transcript.missing).length;
  for (const [why, count] of frequencies(absent)) warn(`left out ${counted(count, 'example')}: ${why}`);
  if (partial > 0) warn(`a part is missing from ${counted(partial, 'case')}, and the field "missing" says which`);
  for (const [name, count] of frequencies(cases.flatMap(({ lost }) => lost)))
    warn(
      `${name} is not found again in ${counted(count, 'case')}: it needs the spans, or the model and rules that found it`,
    );
  for (const [name, count] of frequencies(cases.flatMap(({ gained }) => gained)))
    warn(`${name} is found in ${counted(count, 'case')} whose spans did not show it`);
  tell(
    `wrote ${counted(cases.length, 'case')} to ${path}${cases.length > 0 ? '; that file holds what users and tools said' : ''}`,
  );
}
