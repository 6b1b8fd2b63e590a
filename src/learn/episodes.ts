import { makesSteps, type SpanRecord } from '../activity/record.js';
import type { Config } from '../config/schema.js';
import { Cursor, type Guide } from '../engine/cursor.js';
import { Run } from '../engine/run.js';
import { hashText } from '../learners/random.js';
import type { Identity } from '../model/models.js';
import { withoutContent } from './mask.js';
import type { PackedRun } from './sample.js';

/** One agent's part in one run: what a model is trained on. */
export interface Episode {
  run: PackedRun;
  identity: Identity;
  conversation: boolean;
  symbols: string[];
  /** Its spans hold prompts, arguments or results. */
  content: boolean;
  /** It stands for the same run with content capture off. */
  masked: boolean;
  /** A hash of its first call that worked, and the result. Runs that share one are probably the same task. */
  opening: number | undefined;
}

const names = new Map<string, string>();

/** One copy of each symbol, rather than one for each step. */
function shared(name: string): string {
  if (names.size > 10_000) names.clear();
  return names.get(name) ?? names.set(name, name).get(name)!;
}

/** The step records of an episode, in the order that an SDK would send them. */
export function recordsOf({ run, identity: { agent }, masked }: Episode): SpanRecord[] {
  const records = run.records.filter((record) => makesSteps(record) && (!agent || record.agent === agent));
  return masked ? withoutContent(records) : records;
}

export function cursorOver(episode: Episode, config: Config, guide?: Guide): Cursor {
  const cursor = new Cursor(guide, config);
  for (const record of recordsOf(episode)) cursor.insert(record);
  return cursor;
}

const symbolsOf = (cursor: Cursor): string[] => cursor.seekEnd().map(({ action }) => shared(action.symbol));

/** Replays runs through the engine, so that training sees the steps that serving will. */
export function episodesOf(runs: readonly PackedRun[], config: Config): Episode[] {
  return runs.flatMap((packed) => {
    const run = new Run(packed.key, undefined, config);
    for (const record of packed.records) run.restore({ record, verdict: {} });
    const { service, environment, unit } = run.name;
    return [...run.cursors]
      .map(([agent, cursor]): Episode => {
        const symbols = symbolsOf(cursor);
        const first = cursor.steps.find(({ result, failed }) => result && !failed);
        return {
          run: packed,
          identity: { service, environment, agent },
          conversation: unit === 'conversation',
          symbols,
          content: cursor.hasContent,
          masked: false,
          opening: first && hashText(String(first.result!.hash)),
        };
      })
      .filter(({ symbols }) => symbols.length > 0);
  });
}

/** The episodes as they would have been with content capture off. */
export function maskEpisodes(episodes: readonly Episode[], config: Config): Episode[] {
  return episodes
    .map((episode) => {
      if (!episode.content) return episode;
      const masked = { ...episode, content: false, masked: true };
      return { ...masked, symbols: symbolsOf(cursorOver(masked, config)) };
    })
    .filter(({ symbols }) => symbols.length > 0);
}
