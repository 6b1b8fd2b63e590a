// Counts, for each finding and rule, the runs that it judged and those that it could not.
import { z } from 'zod';
import type { Checks } from '../../engine/runs/checks.js';
import { subjectOf } from '../../risk/alarm-policy.js';
import { DETECTORS } from '../../signals/detect.js';

export const checkSchema = z.object({
  service: z.string(),
  finding: z.string(),
  rule: z.string().optional().describe('For the finding `rule`: its name.'),
  judged: z.int().describe('The runs of which it could say yes or no.'),
  unjudged: z.record(z.string(), z.int()).describe('The other runs, by the reason why it could not.'),
  cutAt: z.number().optional().describe('With `content_cut`: the length at which a limit cut content.'),
});

export type Check = z.infer<typeof checkSchema>;

/** The reason for each finding and rule of a run, or `judged`. Its release may not have had every finding. */
function outcomesOf(checks: Checks): Map<string, string> {
  const outcomes = new Map(DETECTORS.map(({ name }) => [name, 'not_recorded']));
  for (const [outcome, keys] of Object.entries(checks)) for (const key of keys) outcomes.set(key, outcome);
  return outcomes;
}

export class CheckCounts {
  /** Runs share their checks, so each kind is only counted here and spelt out at the end. */
  private readonly services = new Map<string, { kinds: Map<Checks, number>; cutAt: number }>();

  count(service: string, checks: Checks, cutAt = 0, runs = 1): void {
    const own = this.services.get(service) ?? { kinds: new Map<Checks, number>(), cutAt: 0 };
    this.services.set(service, own);
    own.kinds.set(checks, (own.kinds.get(checks) ?? 0) + runs);
    own.cutAt = Math.max(own.cutAt, cutAt);
  }

  /** By service, and then in the order of the findings, with the rules last. */
  list(): Check[] {
    return [...this.services]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([service, { kinds, cutAt }]) => {
        const rows = new Map<string, Check>();
        for (const [checks, runs] of kinds) {
          for (const [key, outcome] of outcomesOf(checks)) {
            const row = rows.get(key) ?? { service, ...subjectOf(key), judged: 0, unjudged: {} };
            rows.set(key, row);
            if (outcome === 'judged') row.judged += runs;
            else row.unjudged[outcome] = (row.unjudged[outcome] ?? 0) + runs;
            if (outcome === 'content_cut' && cutAt > 0) row.cutAt = cutAt;
          }
        }
        return [...rows.values()];
      });
  }
}
