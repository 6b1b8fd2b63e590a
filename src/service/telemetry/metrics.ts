import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { subjectOf } from '../../risk/alarm-policy.js';
import { STORES } from '../../store/damage.js';

const INSTRUMENTS = { counter: Counter, gauge: Gauge, histogram: Histogram };

const declarer =
  <Type extends keyof typeof INSTRUMENTS>(type: Type) =>
  (help: string, ...labels: string[]) => ({ type, help, labels });
const [counter, gauge, histogram] = [declarer('counter'), declarer('gauge'), declarer('histogram')];

/** Every metric, without its `agent_fsm_` prefix: its help, then its labels. docs/reference/metrics.md is generated from this. */
export const METRICS = {
  requests_total: counter('Export requests, by the status that we answered.', 'code'),
  request_seconds: histogram("Time to answer an export request, the destination's included."),
  series_withheld: gauge(
    '1 if this scrape may lack the series of some services, since it bore no token that sees them all.',
  ),
  inflight_bytes: gauge('Bytes of the requests in progress.'),
  spans_received_total: counter('Spans in valid requests, retries included.'),
  spans_exported_total: counter('Spans that the destination accepted. It stays at 0 where there is none.'),
  export_failures_total: counter('Requests that the destination did not accept.', 'retryable'),
  passed_on_total: counter(
    'Requests of `logs` and `metrics` that the destination `accepted`, that `failed`, or that were `discarded` because there is none.',
    'signal',
    'result',
  ),
  log_events_total: counter('GenAI events in log records, retries included.'),
  logs_waiting: gauge('Inputs, replies and evaluations from log records that wait for their span.'),
  logs_unjoined_total: counter(
    'Log events that named no trace (`no_trace`), and inputs, replies and evaluations whose span did not come in time (`no_span`).',
    'cause',
  ),
  spans_scored_total: counter('Step spans scored, each counted once.', 'service'),
  spans_duplicate_total: counter('Spans seen before, which got the same attributes again.'),
  spans_unscored_total: counter(
    'Spans sent on unscored: scoring threw (`error`), or the destination or a topic found them too large (`size`).',
    'cause',
  ),
  loops_total: counter('Step spans that were part of a loop.', 'service'),
  findings_total: counter(
    'Runs with a finding, each counted once: when it reports it, or else when it closes.',
    'service',
    'finding',
  ),
  runs_unjudged_total: counter(
    'Runs that a finding or a rule could not judge, each counted when it first closes. Divide it by `runs_closed_total`.',
    'service',
    'finding',
    'rule',
    'reason',
  ),
  rules_broken_total: counter('Runs that broke a rule, each counted once for each rule.', 'service', 'rule'),
  alarms_total: counter('Runs that raised an alarm.', 'service'),
  runs_total: counter('Runs, each counted when it first reports, or else when it closes.', 'service'),
  alarms_expected_total: counter(
    "The alarms that those runs would raise at their model's held-out rate, over good and failed runs alike.",
    'service',
  ),
  violations_total: counter('Step spans that broke the declared machine.', 'service', 'kind'),
  checks_total: counter('Calls of `POST /v1/check`: `allowed`, `refused`, or answered with an `error`.', 'result'),
  runs_open: gauge('Runs that have not closed.'),
  runs_closed_total: counter('Runs that closed.', 'service'),
  spans_remembered: gauge('Spans held in open and recently closed runs.'),
  limit_hits_total: counter(
    'Runs forgotten early (`runs`, `spans`), spans beyond a full run (`run_spans`), traces whose logs could not wait (`waiting_logs`), late spans that were too costly to score (`replay`), times that the oldest summaries left the database early (`summaries`), and spans of services beyond the first 100, which are labelled `other` (`services`).',
    'limit',
  ),
  coverage_gaps: gauge(
    "1 for each thing that a service's spans lack. `GET /v1/coverage` says how to mend it.",
    'service',
    'gap',
  ),
  unknown_symbols_total: counter('Step spans whose symbol the model does not have.', 'service'),
  store_errors_total: counter('Failed writes to the data directory, and damage found in its journal.'),
  store_damage_total: counter(
    'Damaged lines, runs and files found in the `journal`, `archive`, `labels`, `decisions`, `models`, `state` or `database`. The log names each file.',
    'store',
  ),
  store_locked_total: counter(
    'Runs found in the `journal` or the `archive` that are sealed under a missing storage key. Their evidence counts as not captured.',
    'store',
  ),
  runs_abandoned_total: counter('Runs that went idle without a top span after their last step.', 'service'),
  runs_suspect_total: counter(
    'Runs that were suspect when they closed: they probably failed. It takes labels.',
    'service',
  ),
  setbacks_total: counter('Evaluated spans that showed a `stall` or a `regression`.', 'service', 'kind'),
  model_created_seconds: gauge('When the version that new runs use was made, in Unix time.', 'version'),
  model_pinned: gauge('1 while a version is pinned.'),
  rebuilds_total: counter(
    'Rebuilds: `promoted`, `refused`, `waiting` for runs, held back by a `pinned` version, or `failed`.',
    'result',
  ),
  drift: gauge('Agents that have drifted from their model.', 'service'),
  drift_notices_total: counter('Notices of drift.', 'service'),
  release_verdict: gauge(
    'Always 1, for each of the latest releases. A `held` one leaves an hour after its last run.',
    'service',
    'environment',
    'version',
    'llm',
    'verdict',
    'status',
  ),
  deployments_unreviewed: gauge(
    'Services, counted once for each environment, whose archived releases get no verdict because 100 others are more active.',
  ),
  outage: gauge('Agents whose raised error or loop rate blocked the last rebuild.'),
  archive_bytes: gauge('The size of the archive in the data directory.'),
  database_behind: gauge('1 while the database is catching up or cannot be opened. Problems and runs then get 503.'),
  archived_runs: gauge('Runs that the last rebuild could choose from.', 'service'),
  labels_total: counter('Outcomes stored, from a `span` or the `api`.', 'source'),
  label_coverage: gauge('The share of those runs that had an outcome.', 'service'),
  labels_biased: gauge('1 if nearly all labelled runs were alarmed ones, so that the labels were not used.', 'service'),
  config_last_reload_successful: gauge(
    '0 if the last reload found a bad config file and kept the old settings, else 1.',
  ),
  webhooks_total: counter('Notifications `delivered`, or `lost`.', 'result'),
  spans_refused_total: counter('Spans too large for the input topic, with nowhere else to go. The sender was told.'),
  kafka_partitions: gauge('Partitions that this worker has restored and is working on.'),
  kafka_lag: gauge("Offsets of the input topic still to be read, for this worker's partitions.", 'partition'),
  kafka_delay_seconds: gauge("How far the group's slowest partition is behind. Conversations wait this long."),
  kafka_restore_seconds: gauge("The time that a partition's last restore took.", 'partition'),
  kafka_restarts_total: counter('Partitions that were restored again after an error, such as being fenced.'),
  kafka_changelog_bytes_total: counter('Bytes of keys and values written to the changelog.'),
  kafka_dead_letters_total: counter(
    'Records put in the dead-letter topic: `undecodable`, too large for the output (`size`), or `rejected` by the destination.',
    'cause',
  ),
  kafka_skipped_total: counter("Offsets that a topic's retention removed before we had read them."),
};

const BY_SPAN = ['spans_scored_total', 'loops_total', 'alarms_total'] as const;

/** What every span adds to is counted in plain fields until the next scrape: a labelled counter is slow to find. */
type ServiceCounts = Record<(typeof BY_SPAN)[number], number> & {
  label: { service: string };
  seen: boolean;
  /** Runs by the reason, and then by the finding or rule that could not judge them. */
  unjudged: Map<string, Map<string, number>>;
};

const ZEROS = { spans_scored_total: 0, loops_total: 0, alarms_total: 0 };
const noCounts = (service: string): ServiceCounts => ({
  label: { service },
  seen: false,
  unjudged: new Map(),
  ...ZEROS,
});

type Instruments = { counter: Counter; gauge: Gauge; histogram: Histogram };
export type Metrics = { [Name in keyof typeof METRICS]: Instruments[(typeof METRICS)[Name]['type']] } & {
  registry: Registry;
  /** A service's name as a label value. Names come from spans, so their number is capped. */
  serviceLabel(service: string): { service: string };
  countsOf(service: string): ServiceCounts;
  /** With `shown`, it leaves out the series of other services. */
  scrape(shown?: (service: string) => boolean): Promise<string>;
};

const MAX_SERVICES = 100;

/** A label's value escapes its quotes, so this cannot match within another's. */
const SERVICE_LABEL = /^[^#].*?[{,]service="((?:[^"\\]|\\.)*)"/;

function withheldFrom(text: string, shown: (service: string) => boolean): string {
  const lines = text.split('\n').filter((line) => {
    const label = SERVICE_LABEL.exec(line)?.[1];
    return label === undefined || shown(label.replace(/\\(.)/g, '$1'));
  });
  return lines.join('\n').replace(/^(agent_fsm_series_withheld) 0$/m, '$1 1');
}

export function createMetrics(): Metrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const instruments = Object.entries(METRICS).map(([name, { type, help, labels }]) => [
    name,
    new INSTRUMENTS[type]({ name: `agent_fsm_${name}`, help, labelNames: labels, registers: [registry] }),
  ]);
  const services = new Map<string, ServiceCounts>();
  const others = noCounts('other');
  const countsOf = (name: string): ServiceCounts => {
    const known = services.get(name);
    if (known) return known;
    if (services.size < MAX_SERVICES) services.set(name, noCounts(name.replace(/\p{Cc}/gu, ' ')));
    else metrics.limit_hits_total.inc({ limit: 'services' });
    return services.get(name) ?? others;
  };
  const scrape: Metrics['scrape'] = async (shown) => {
    for (const counts of [...services.values(), others]) {
      for (const [reason, byKey] of counts.unjudged)
        for (const [key, runs] of byKey)
          metrics.runs_unjudged_total.inc({ ...counts.label, ...subjectOf(key), reason }, runs);
      counts.unjudged.clear();
      if (!counts.seen) continue;
      for (const name of BY_SPAN) metrics[name].inc(counts.label, counts[name]);
      Object.assign(counts, ZEROS);
    }
    const text = await registry.metrics();
    return shown ? withheldFrom(text, shown) : text;
  };
  const serviceLabel = (name: string): { service: string } => countsOf(name).label;
  const metrics = { ...Object.fromEntries(instruments), registry, countsOf, serviceLabel, scrape } as Metrics;
  // A series that is absent until its first event hides that event from rate().
  for (const cause of ['error', 'size']) metrics.spans_unscored_total.inc({ cause }, 0);
  for (const retryable of ['true', 'false']) metrics.export_failures_total.inc({ retryable }, 0);
  for (const limit of ['runs', 'spans', 'run_spans', 'waiting_logs', 'replay', 'summaries', 'services'])
    metrics.limit_hits_total.inc({ limit }, 0);
  for (const cause of ['undecodable', 'size', 'rejected']) metrics.kafka_dead_letters_total.inc({ cause }, 0);
  for (const cause of ['no_trace', 'no_span']) metrics.logs_unjoined_total.inc({ cause }, 0);
  for (const store of STORES) metrics.store_damage_total.inc({ store }, 0);
  for (const store of ['journal', 'archive']) metrics.store_locked_total.inc({ store }, 0);
  return metrics;
}
