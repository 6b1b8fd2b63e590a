import { makesSteps } from '../activity/record.js';
import type { Observer } from '../engine/observer.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';

/** Turns what the engine does into metrics and log lines. */
export function watchEngine(metrics: Metrics, log: Log): Observer {
  return {
    scored({ record, verdict }, run) {
      const label = metrics.serviceLabel(record.service);
      metrics.alarms_total.inc(label, Number(verdict.alarm_raised ?? false));
      if (verdict.alarm_raised) {
        const { service, agent, trace } = record;
        log.warn({ service, agent, run: run.name.id, trace, reason: verdict.reason }, 'alarm raised');
      }
      if (!makesSteps(record) || !verdict.activity) return;
      metrics.spans_scored_total.inc(label);
      metrics.loops_total.inc(label, Number(verdict.loop ?? false));
      if (verdict.unseen_transition && !run.modelOf(record)?.automaton.symbols.includes(verdict.activity)) {
        metrics.unknown_symbols_total.inc(label);
      }
      if (run.models && !verdict.model && verdict.step) {
        log.recurring({ service: record.service }, 'the model file has no model for this service');
      }
    },
    duplicate: () => metrics.spans_duplicate_total.inc(),
    closed: (run) => metrics.runs_closed_total.inc(metrics.serviceLabel(run.name.service)),
    limited(limit) {
      metrics.limit_hits_total.inc({ limit });
      log.recurring({}, `limits.${limit} was reached`);
    },
    failed(error) {
      metrics.spans_unscored_total.inc({ cause: 'error' });
      log.recurring({ err: error }, 'scoring failed; the span goes on unscored');
    },
  };
}
