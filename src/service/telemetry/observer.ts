import { isMuted } from '../../config/agents.js';
import { LIMITS, type Observer } from '../../engine/observer.js';
import { firstTime, type Run } from '../../engine/runs/run.js';
import { identityName } from '../../model/models.js';
import { callsForAlarm } from '../../risk/alarm-policy.js';
import type { Entry } from '../../runlog/lines.js';
import type { Occurrence } from '../../signals/attributes.js';
import { VIOLATIONS } from '../../signals/declared.js';
import { makesSteps } from '../../steps/record.js';
import type { Context } from '../context.js';
import { countFindings, countUnjudged, startFindings } from './findings.js';

/** An alarm as it is logged and posted. */
export interface Alarm {
  /** The same for every attempt to deliver it. */
  key: string;
  agent: string;
  service: string;
  environment?: string | undefined;
  run: string;
  traceId: string;
  link: string | undefined;
  reason: string | undefined;
  /** The rule that the span breaks, if any. */
  rule: string | undefined;
  risk: number | undefined;
  model: string | undefined;
}

const SETBACKS = ['stall', 'regression'] as const;

const isNewAlarm = ({ alarm_raised, held }: Entry['annotations']): boolean =>
  held === undefined ? Boolean(alarm_raised) : !held;

function alarmOf({ record, annotations }: Entry, run: Run, template: string | undefined): Alarm {
  const traceId = encodeURIComponent(record.trace);
  return {
    key: `${traceId}-${encodeURIComponent(record.span)}`,
    agent: identityName(record),
    service: record.service,
    environment: record.environment,
    run: run.name.id,
    traceId,
    link: template?.replaceAll('{trace_id}', traceId),
    reason: annotations.held === false ? run.summary.alarm : annotations.reason,
    rule:
      annotations.held === false
        ? run.summary.findings.find(({ rule, marks }) => rule && !marks)?.rule
        : annotations.rule,
    risk: annotations.risk ?? annotations['run.risk'],
    model: annotations.model,
  };
}

/**
 * The rules that a span is the first of its run to break, where that alarms. A span that lets news go which was held
 * back answers for its whole trace.
 */
function newlyBroken(entry: Entry, run: Run): Occurrence[] {
  const { record, annotations } = entry;
  const alarming = ({ annotations: { told = [] } }: Entry): Occurrence[] =>
    told.filter((each) => each.rule && callsForAlarm(each));
  const mayRelease = annotations.held !== undefined || annotations['run.findings']?.includes('rule');
  if (!annotations.alarm || (!mayRelease && alarming(entry).length === 0)) return [];
  const all = [...run.entries.values()];
  const heldTrace = all.some((each) => each.record.trace === record.trace && each.annotations.held);
  const isOwn = (each: Entry): boolean =>
    each.record.span === record.span || Boolean(heldTrace && each.record.trace === record.trace);
  const earlier = new Set(all.flatMap((each) => (isOwn(each) ? [] : alarming(each).map(({ rule }) => rule))));
  return [entry, ...all.filter(isOwn)].flatMap(alarming).filter(({ rule }) => !earlier.has(rule));
}

/** Turns what the engine does into metrics and log lines. */
export function watchEngine(
  { config, metrics, log }: Context,
  onAlarm: (alarm: Alarm) => void,
): Observer & Required<Pick<Observer, 'scored' | 'closed'>> {
  const raise = (entry: Entry, run: Run): void => {
    metrics.countsOf(entry.record.service).alarms_total++;
    const alarm = alarmOf(entry, run, config.alarm.trace_url);
    if (alarm.rule) firstTime(run, `alarm.${alarm.rule}`);
    log.warn(alarm, 'alarm raised');
    onAlarm(alarm);
  };
  /** A run alarms once, but the user forbade each rule by itself. */
  const notify = (entry: Entry, run: Run, raises = isNewAlarm(entry.annotations)): void => {
    if (raises) raise(entry, run);
    if (run.holdsAlarm && !run.closed) return;
    for (const { rule, reason } of newlyBroken(entry, run)) {
      if (isMuted(config, entry.record, run.lastSeen) || !firstTime(run, `alarm.${rule}`)) continue;
      const alarm = alarmOf(entry, run, config.alarm.trace_url);
      Object.assign(alarm, { key: `${alarm.key}-${encodeURIComponent(rule!)}`, rule, reason });
      log.warn(alarm, 'another rule was broken');
      onAlarm(alarm);
    }
  };
  /** Counts and notifies what a span shows now, and did not `before` late content had it scored again. */
  const count = (entry: Entry, run: Run, before?: Entry['annotations']): { service: string } => {
    const { record, annotations } = entry;
    const counts = metrics.countsOf(record.service);
    const { label } = counts;
    if (!counts.seen) startFindings(metrics, label);
    counts.seen = true;
    if (annotations.alarm || annotations.held === false) notify(entry, run);
    if (annotations['run.findings']) countFindings(metrics, run, entry);
    if (record.scores)
      for (const kind of SETBACKS)
        if (annotations[kind] && !before?.[kind]) metrics.setbacks_total.inc({ ...label, kind });
    if (!makesSteps(record) || !annotations.activity) return label;
    if (!before?.activity) counts.spans_scored_total++;
    if (annotations.loop && !before?.loop) counts.loops_total++;
    return label;
  };
  return {
    scored(entry, run) {
      const { record, annotations } = entry;
      const label = count(entry, run);
      if (!makesSteps(record) || !annotations.activity) return;
      if (annotations['declared.state'] && !annotations['declared.kind'] && annotations.step === 1)
        for (const kind of VIOLATIONS) metrics.violations_total.inc({ ...label, kind }, 0);
      if (annotations['declared.kind']) metrics.violations_total.inc({ ...label, kind: annotations['declared.kind'] });
      if (annotations.unseen_transition && !run.modelOf(record)?.automaton.knows(annotations.activity))
        metrics.unknown_symbols_total.inc(label);
      if (run.models && !annotations.model && annotations.step)
        log.recurring({ service: record.service }, 'there is no model for this service yet');
    },
    rescored: count,
    unjoined: (notes) => metrics.logs_unjoined_total.inc({ cause: 'no_span' }, notes),
    duplicate: () => metrics.spans_duplicate_total.inc(),
    closed(run, news) {
      const label = metrics.serviceLabel(run.name.service);
      metrics.runs_closed_total.inc(label);
      // Its conversation id never came, and nor did another span.
      const held = run.holdsAlarm && [...run.entries.values()].find(({ annotations }) => annotations.held);
      if (held && firstTime(run, 'raised')) notify(held, run, true);
      metrics.runs_abandoned_total.inc(label, Number(!run.reported));
      if (run.suspect !== undefined)
        metrics.runs_suspect_total.inc(label, Number(run.suspect && firstTime(run, 'suspect')));
      if (news) notify(news, run, Boolean(news.annotations.alarm_raised));
      if (news || !run.reported) countFindings(metrics, run, undefined, news);
      countUnjudged(metrics, run);
    },
    limited(limit) {
      metrics.limit_hits_total.inc({ limit });
      log.recurring({}, LIMITS[limit]);
    },
    failed(error) {
      metrics.spans_unscored_total.inc({ cause: 'error' });
      log.recurring({ err: error }, 'scoring failed; the span goes on unscored');
    },
  };
}
