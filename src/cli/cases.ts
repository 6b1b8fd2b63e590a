import { createWriteStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { caseOf, hasWords, lostIn } from '../conversation/cases.js';
import { listSources } from '../files/sources.js';
import { writeWhole } from '../files/write.js';
import type { Problem } from '../insights/problem-schema.js';
import { groupBy } from '../ml/collections.js';
import type { Models } from '../model/models.js';
import { temporaryFolder } from '../store/temporary.js';
import { problemName } from '../ui/format.js';
import type { RunSource } from './sources/source.js';
import { counted, status, tell, warn } from './terminal.js';

/** Files are read twice, so what comes through a pipe is kept in a private folder until the command ends. */
export async function readableTwice(paths: string[], target: string): Promise<string[]> {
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
  const [lines, absent, lost]: [string[], string[], string[]] = [[], [], []];
  let partial = 0;
  for (const [i, conversation] of conversations.entries()) {
    if (typeof conversation === 'string' || !hasWords(conversation)) {
      absent.push(typeof conversation === 'string' ? conversation : 'the spans hold no content');
      continue;
    }
    const [own, run] = [examples[i]!.map(({ problem }) => problem), await source.run(examples[i]![0]!.run)];
    const transcript = caseOf(run, conversation, own.map(problemName).join(', '), config);
    const unseen = (await lostIn(transcript, own, models, config)).map(problemName);
    if (conversation.missing.length > 0) partial++;
    lost.push(...unseen);
    const remarks = { missing: conversation.missing.join(' ') || undefined, not_shown: unseen.join(', ') || undefined };
    lines.push(`${JSON.stringify({ ...remarks, ...transcript })}\n`);
  }
  status('');
  if (lines.length === 0 && absent.length > 0) throw new InputError(`no case could be written: ${absent[0]}`);
  await writeWhole(path, lines, 0o600);
  for (const [why, { length }] of groupBy(absent, (each) => each))
    warn(`left out ${counted(length, 'example')}: ${why}`);
  if (partial > 0) warn(`a part is missing from ${counted(partial, 'case')}, and their field "missing" says which`);
  for (const [name, { length }] of groupBy(lost, (each) => each))
    warn(
      `${name} is not found again in ${counted(length, 'case')}: it needs the spans, or the model and rules that found it`,
    );
  tell(`wrote ${counted(lines.length, 'case')} to ${path}; they hold the conversations' content`);
}
