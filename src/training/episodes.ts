import { type PackedRun, unpackRun } from '../archive/packed-run.js';
import type { Identity } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { ownerOf } from '../engine/runs/cursor-key.js';
import { Run } from '../engine/runs/run.js';
import { Cursor, type CursorModel } from '../engine/score/cursor.js';
import { hashText } from '../ml/random.js';
import { findLoop } from '../signals/loops.js';
import { type Profile, profileOf } from '../signals/profile.js';
import { withoutContent } from '../steps/fact-table.js';
import { bounded } from '../steps/hashing/fingerprint.js';
import { anyLocked, makesSteps, type SpanRecord } from '../steps/record.js';

/** One agent's part in one run: what a model is trained on. */
export interface Episode {
  run: PackedRun;
  identity: Identity;
  /** The conversation id of the sub-agent whose part it is. */
  subagent?: string | undefined;
  conversation: boolean;
  symbols: string[];
  /** Its spans hold prompts, arguments or results. */
  content: boolean;
  /** Its evidence is sealed under a key that is missing. */
  locked: boolean;
  /** It stands for the same run with content capture off. */
  masked: boolean;
  /** A hash of the result of its first call that worked. Runs that share one are probably the same task. */
  opening: number | undefined;
  llms: string[];
  /** The share of its steps that failed, and 1 if it looped. */
  errorRate: number;
  loopRate: number;
  profile: Profile;
}

export const hasFailed = ({ run }: Episode): boolean => run.outcome === 'failure';

export type OutcomeCounts = Record<'runs' | 'successes' | 'failures', number>;

export const countOutcomes = (episodes: readonly Episode[]): OutcomeCounts => ({
  runs: episodes.length,
  successes: episodes.filter(({ run }) => run.outcome === 'success').length,
  failures: episodes.filter(hasFailed).length,
});

/** The step records of an episode, in the order that an SDK would send them. */
export function recordsOf({ run, identity: { agent }, subagent, masked }: Episode): SpanRecord[] {
  const records = unpackRun(run).filter(
    (record) => makesSteps(record) && record.subagent === subagent && (!agent || record.agent === agent),
  );
  return masked ? records.map(withoutContent) : records;
}

export function cursorOver(episode: Episode, config: Config, model?: CursorModel): Cursor {
  const cursor = new Cursor(model, config);
  for (const record of recordsOf(episode)) cursor.insert(record);
  return cursor;
}

const symbolsOf = (cursor: Cursor): string[] => cursor.seekEnd().map(({ action }) => bounded(action.symbol));

/** Replays runs through the engine, so that training sees the steps that serving will. */
export function episodesOf(runs: readonly PackedRun[], config: Config): Episode[] {
  return runs.flatMap((packed) => {
    const run = new Run(packed.key, undefined, config);
    for (const record of unpackRun(packed)) run.restore({ record, annotations: {} });
    const { service, environment, unit } = run.name;
    return [...run.cursors]
      .map(([key, cursor]): Episode => {
        const { agent, subagent } = ownerOf(key);
        const symbols = symbolsOf(cursor);
        const { steps, records } = cursor;
        const first = steps.find(({ result, failed }) => result && !failed);
        return {
          run: packed,
          identity: { service, environment, agent },
          subagent,
          conversation: unit === 'conversation',
          symbols,
          content: cursor.hasContent,
          locked: anyLocked(records),
          masked: false,
          llms: [...new Set(records.flatMap(({ llm }) => (llm ? [bounded(llm)] : [])))],
          errorRate: steps.filter(({ failed }) => failed).length / steps.length,
          loopRate: Number(steps.some((_, i) => findLoop(steps, i, cursor.config))),
          profile: profileOf(steps, cursor.config),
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
      const cursor = cursorOver(masked, config);
      return { ...masked, symbols: symbolsOf(cursor), profile: profileOf(cursor.steps, config) };
    })
    .filter(({ symbols }) => symbols.length > 0);
}
