import { z } from 'zod';
import type { Kind, State } from './state.js';

/** What the runs of one problem have in common. */
export const fingerprintSchema = z.object({
  service: z.string().max(200),
  environment: z.string().max(200).optional(),
  agent: z.string().max(200).optional(),
  finding: z.string().max(200),
  rule: z.string().max(200).optional().describe('For the finding `rule`: its name.'),
  tool: z.string().max(200).optional(),
});
export type ProblemFingerprint = z.infer<typeof fingerprintSchema>;

export const problemKey = ({ service, environment, agent, finding, rule, tool }: ProblemFingerprint): string =>
  JSON.stringify([service, environment, agent, finding, rule, tool]);

export const feedbackSchema = z.enum(['right', 'wrong']);

export type Feedback = z.infer<typeof feedbackSchema>;

/** What people have said of a problem, by its key. Times are in milliseconds. */
export const TRIAGE: Kind<{ mutedUntil?: number | undefined; resolvedAt?: number | undefined }> = { name: 'triage' };
/** What they have said of a run's alarm, and when. Training reads none of it. */
export const FEEDBACK: Kind<{ feedback: Feedback; at: number }> = { name: 'feedback' };

type Named = { service: string; id: string; environment?: string | undefined };

/** Without an environment, it is about the runs with this id in any. */
export const feedbackKey = ({ service, id, environment }: Named): string =>
  JSON.stringify(environment === undefined ? [service, id] : [service, id, environment]);

/** The keys that may hold feedback on a run, the more exact first. */
export const feedbackKeys = ({ service, id, environment = '' }: Named): string[] => [
  feedbackKey({ service, id, environment }),
  feedbackKey({ service, id }),
];

export function parseProblemKey(key: string): ProblemFingerprint {
  const [service, environment, agent, finding, rule, tool] = JSON.parse(key).map(
    (part: string | null) => part ?? undefined,
  );
  return { service, environment, agent, finding, rule, tool };
}

/** A mute without an agent is of a service whose steps name none, and so holds for all of its steps. */
export const isMutedIn = (state: State, shown: ProblemFingerprint, now: number): boolean =>
  [shown, { ...shown, agent: undefined }].some((each) => now < (state.get(TRIAGE, problemKey(each))?.mutedUntil ?? 0));
