import { ruleNames } from '../../config/rule-names.js';
import type { Config } from '../../config/schema.js';
import { unjudgedIn } from '../../engine/runs/checks.js';
import { firstTime, type Run } from '../../engine/runs/run.js';
import type { Entry } from '../../runlog/lines.js';
import { DETECTORS } from '../../signals/detect.js';
import type { Metrics } from './metrics.js';

/** A series that is absent until its first event hides that event from rate(). */
export function startFindings({ findings_total }: Metrics, label: { service: string }): void {
  for (const finding of [...DETECTORS.map(({ name }) => name), 'rule']) findings_total.inc({ ...label, finding }, 0);
}

/** The same for each rule of each service that has been seen. A reload may add rules, so every scrape does this. */
export async function startRules({ findings_total, rules_broken_total }: Metrics, config: Config): Promise<void> {
  for (const { labels } of (await findings_total.get()).values) {
    if (labels.finding !== 'rule') continue;
    const service = String(labels.service);
    const entries = config.agents.filter((entry) => (entry.service ?? service) === service);
    for (const rule of ruleNames(config, ...entries)) rules_broken_total.inc({ service, rule }, 0);
  }
}

const reportedBy = ({ annotations }: Entry): string[] => annotations['run.findings']?.split(',') ?? [];

function countRules(metrics: Metrics, run: Run, reporting: Entry | undefined, news: Entry | undefined): void {
  let reportedUntil = -1;
  for (const entry of run.entries.values())
    if (entry !== reporting && reportedBy(entry).includes('rule'))
      reportedUntil = Math.max(reportedUntil, entry.record.end);
  const firstBroken = new Map<string, number>();
  for (const { record, annotations } of run.entries.values())
    for (const finding of annotations.told ?? []) {
      // What closing the run showed is later than any span.
      const at = news?.annotations.told?.includes(finding) ? Number.POSITIVE_INFINITY : record.end;
      if (finding.rule !== undefined) firstBroken.set(finding.rule, Math.min(at, firstBroken.get(finding.rule) ?? at));
    }
  for (const [rule, at] of firstBroken)
    if (firstTime(run, `rule.${rule}`) && at > reportedUntil)
      metrics.rules_broken_total.inc({ ...metrics.serviceLabel(run.name.service), rule });
}

/**
 * Counts a run's new findings when a span reports on it, or with no such span when it closes. A step is too early: it
 * may not know its conversation yet, and each turn would then count again.
 */
export function countFindings(metrics: Metrics, run: Run, reporting?: Entry, news?: Entry): void {
  const findings = reporting ? reportedBy(reporting) : run.summary.findings.map(({ name }) => name);
  if (findings.includes('rule')) countRules(metrics, run, reporting, news);
  for (const finding of findings) {
    if (!firstTime(run, `found.${finding}`)) continue;
    // Marks are lost in a restart, and when steps move to another run. What spans were given is not.
    if ([...run.entries.values()].some((entry) => entry !== reporting && reportedBy(entry).includes(finding))) continue;
    metrics.findings_total.inc({ ...metrics.serviceLabel(run.name.service), finding });
  }
}

/** Counts what could not judge a run. Only when it closes is that sure, since late spans and log records can mend it. */
export function countUnjudged(metrics: Metrics, run: Run): void {
  if (run.summary.steps === 0 || !firstTime(run, 'unjudged')) return;
  const { unjudged } = metrics.countsOf(run.name.service);
  for (const [key, reason] of unjudgedIn(run.summary.checks)) {
    const byKey = unjudged.get(reason) ?? new Map<string, number>();
    unjudged.set(reason, byKey.set(key, (byKey.get(key) ?? 0) + 1));
  }
}
