import { makesSteps } from '../activity/record.js';
import type { Entry } from '../engine/log.js';
import type { Observer } from '../engine/observer.js';
import type { Run } from '../engine/run.js';
import { identityName } from '../model/models.js';
import { VIOLATIONS } from '../risk/conformance.js';
import type { Context } from './context.js';

/** An alarm as it is logged and posted. */
export interface Alarm {
  /** The same for every attempt to deliver it. */
  key: string;
  agent: string;
  service: string;
  run: string;
  traceId: string;
  link: string | undefined;
  reason: string | undefined;
  risk: number | undefined;
  model: string | undefined;
}

function alarmOf({ record, verdict }: Entry, run: Run, template: string | undefined): Alarm {
  const traceId = encodeURIComponent(record.trace);
  return {
    key: `${traceId}-${encodeURIComponent(record.span)}`,
    agent: identityName(record),
    service: record.service,
    run: run.name.id,
    traceId,
    link: template?.replaceAll('{trace_id}', traceId),
    reason: verdict.reason,
    risk: verdict.risk ?? verdict['run.risk'],
    model: verdict.model,
  };
}

/** Turns what the engine does into metrics and log lines. */
export function watchEngine(
  { config, metrics, log }: Context,
  onAlarm: (alarm: Alarm) => void,
): Observer & Required<Pick<Observer, 'scored' | 'closed'>> {
  return {
    scored(entry, run) {
      const { record, verdict } = entry;
      const counts = metrics.countsOf(record.service);
      const { label } = counts;
      counts.seen = true;
      if (verdict.alarm_raised) {
        counts.alarms_total++;
        const alarm = alarmOf(entry, run, config.alarm.trace_url);
        log.warn(alarm, 'alarm raised');
        onAlarm(alarm);
      }
      if (record.scores)
        for (const kind of ['stall', 'regression'] as const)
          if (verdict[kind]) metrics.setbacks_total.inc({ ...label, kind });
      if (!makesSteps(record) || !verdict.activity) return;
      counts.spans_scored_total++;
      if (verdict.loop) counts.loops_total++;
      if (verdict['declared.state'] && !verdict['declared.kind'] && verdict.step === 1)
        for (const kind of VIOLATIONS) metrics.violations_total.inc({ ...label, kind }, 0);
      if (verdict['declared.kind']) metrics.violations_total.inc({ ...label, kind: verdict['declared.kind'] });
      if (verdict.unseen_transition && !run.modelOf(record)?.automaton.knows(verdict.activity))
        metrics.unknown_symbols_total.inc(label);
      if (run.models && !verdict.model && verdict.step)
        log.recurring({ service: record.service }, 'there is no model for this service yet');
    },
    duplicate: () => metrics.spans_duplicate_total.inc(),
    closed(run) {
      const label = metrics.serviceLabel(run.name.service);
      metrics.runs_closed_total.inc(label);
      metrics.runs_abandoned_total.inc(label, Number(!run.reported));
    },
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
