import { createWriteStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { listSources } from '../files/sources.js';
import { writeWhole } from '../files/write.js';
import type { Problem } from '../insights/problems/schema.js';
import { frequencies, groupBy } from '../ml/collections.js';
import type { Models } from '../model/models.js';
import { temporaryFolder } from '../store/temporary.js';
import { type Case, caseOf, hasWords } from './case-transcript.js';
import type { RunSource } from './sources/source.js';
import { counted, status, tell, warn } from './terminal.js';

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
    else
      cases.push(
        await caseOf(
          await source.run(own[0]!.run),
          conversation,
          own.map(({ problem }) => problem),
          models,
          config,
        ),
      );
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
