import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';

interface Declaration {
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  labels?: readonly string[];
}

/** Every metric, without its `agent_fsm_` prefix. docs/metrics.md is generated from this. */
export const METRICS = {
  requests_total: { type: 'counter', labels: ['code'], help: 'Export requests, by the status that we answered.' },
  request_seconds: { type: 'histogram', help: "Time to answer an export request, the destination's included." },
  inflight_bytes: { type: 'gauge', help: 'Bytes of the requests in progress.' },
  spans_received_total: { type: 'counter', help: 'Spans in valid requests, retries included.' },
  spans_exported_total: { type: 'counter', help: 'Spans that the destination accepted.' },
  export_failures_total: {
    type: 'counter',
    labels: ['retryable'],
    help: 'Requests that the destination did not accept.',
  },
  spans_scored_total: { type: 'counter', labels: ['service'], help: 'Step spans scored, each counted once.' },
  spans_duplicate_total: { type: 'counter', help: 'Spans seen before, which got the same attributes again.' },
  spans_unscored_total: {
    type: 'counter',
    labels: ['cause'],
    help: 'Spans sent on unscored: scoring threw (`error`), or the destination or a topic found them too large (`size`).',
  },
  loops_total: { type: 'counter', labels: ['service'], help: 'Step spans that were part of a loop.' },
  alarms_total: { type: 'counter', labels: ['service'], help: 'Runs that raised an alarm.' },
  runs_total: {
    type: 'counter',
    labels: ['service'],
    help: 'Runs, each counted when it first reports, or else when it closes.',
  },
  alarms_expected_total: {
    type: 'counter',
    labels: ['service'],
    help: "The alarms that those runs would raise at their model's held-out rate, over good and failed runs alike.",
  },
  violations_total: {
    type: 'counter',
    labels: ['service', 'kind'],
    help: 'Step spans that broke the declared machine.',
  },
  runs_open: { type: 'gauge', help: 'Runs that have not closed.' },
  runs_closed_total: { type: 'counter', labels: ['service'], help: 'Runs that closed.' },
  spans_remembered: { type: 'gauge', help: 'Spans held in open and recently closed runs.' },
  limit_hits_total: {
    type: 'counter',
    labels: ['limit'],
    help: 'Runs forgotten early (`runs`, `spans`), spans beyond a full run (`run_spans`), and spans of services beyond the first 100, which are labelled `other` (`services`).',
  },
  unknown_symbols_total: {
    type: 'counter',
    labels: ['service'],
    help: 'Step spans whose symbol the model does not have.',
  },
  store_errors_total: { type: 'counter', help: 'Failed writes to the data directory, and damaged lines found in it.' },
  runs_abandoned_total: {
    type: 'counter',
    labels: ['service'],
    help: 'Runs that went idle without a top span after their last step.',
  },
  setbacks_total: {
    type: 'counter',
    labels: ['service', 'kind'],
    help: 'Evaluated spans that showed a `stall` or a `regression`.',
  },
  model_created_seconds: {
    type: 'gauge',
    labels: ['version'],
    help: 'When the version that new runs use was made, in Unix time.',
  },
  model_pinned: { type: 'gauge', help: '1 while a version is pinned.' },
  rebuilds_total: {
    type: 'counter',
    labels: ['result'],
    help: 'Rebuilds: `promoted`, `refused`, `waiting` for runs, held back by a `pinned` version, or `failed`.',
  },
  drift: { type: 'gauge', labels: ['service'], help: 'Agents that have drifted from their model.' },
  drift_notices_total: { type: 'counter', labels: ['service'], help: 'Notices of drift.' },
  outage: { type: 'gauge', help: 'Agents whose raised error or loop rate blocked the last rebuild.' },
  archive_bytes: { type: 'gauge', help: 'The size of the archive in the data directory.' },
  archived_runs: { type: 'gauge', labels: ['service'], help: 'Runs that the last rebuild could choose from.' },
  labels_total: { type: 'counter', labels: ['source'], help: 'Outcomes stored, from a `span` or the `api`.' },
  label_coverage: { type: 'gauge', labels: ['service'], help: 'The share of those runs that had an outcome.' },
  labels_biased: {
    type: 'gauge',
    labels: ['service'],
    help: '1 if nearly all labelled runs were alarmed ones, so that the labels were not used.',
  },
  webhooks_total: { type: 'counter', labels: ['result'], help: 'Alarms `delivered` to the webhook, or `lost`.' },
  spans_refused_total: {
    type: 'counter',
    help: 'Spans too large for the input topic, with nowhere else to go. The sender was told.',
  },
  kafka_partitions: { type: 'gauge', help: 'Partitions that this worker has restored and is working on.' },
  kafka_lag: {
    type: 'gauge',
    labels: ['partition'],
    help: "Offsets of the input topic still to be read, for this worker's partitions.",
  },
  kafka_delay_seconds: {
    type: 'gauge',
    help: "How far the group's slowest partition is behind. Conversations wait this long.",
  },
  kafka_restore_seconds: {
    type: 'gauge',
    labels: ['partition'],
    help: "The time that a partition's last restore took.",
  },
  kafka_restarts_total: {
    type: 'counter',
    help: 'Partitions that were restored again after an error, such as being fenced.',
  },
  kafka_changelog_bytes_total: { type: 'counter', help: 'Bytes of keys and values written to the changelog.' },
  kafka_dead_letters_total: {
    type: 'counter',
    labels: ['cause'],
    help: 'Records put in the dead-letter topic: `undecodable`, too large for the output (`size`), or `rejected` by the destination.',
  },
  kafka_skipped_total: { type: 'counter', help: "Offsets that a topic's retention removed before we had read them." },
} as const satisfies Record<string, Declaration>;

const BY_SPAN = ['spans_scored_total', 'loops_total', 'alarms_total'] as const;

/** What every span adds to is counted in plain fields until the next scrape: a labelled counter is slow to find. */
type ServiceCounts = Record<(typeof BY_SPAN)[number], number> & { label: { service: string }; seen: boolean };

const noCounts = (service: string): ServiceCounts => ({
  label: { service },
  seen: false,
  spans_scored_total: 0,
  loops_total: 0,
  alarms_total: 0,
});

type Instruments = { counter: Counter; gauge: Gauge; histogram: Histogram };
export type Metrics = { [Name in keyof typeof METRICS]: Instruments[(typeof METRICS)[Name]['type']] } & {
  registry: Registry;
  /** A service's name as a label value. Names come from spans, so their number is capped. */
  serviceLabel(service: string): { service: string };
  countsOf(service: string): ServiceCounts;
  scrape(): Promise<string>;
};

const MAX_SERVICES = 100;

export function createMetrics(): Metrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const kinds = { counter: Counter, gauge: Gauge, histogram: Histogram };
  const instruments = Object.entries<Declaration>(METRICS).map(([name, { type, help, labels = [] }]) => [
    name,
    new kinds[type]({ name: `agent_fsm_${name}`, help, labelNames: labels, registers: [registry] }),
  ]);
  const services = new Map<string, ServiceCounts>();
  const countsOf = (name: string): ServiceCounts => {
    let counts = services.get(name);
    if (!counts && services.size >= MAX_SERVICES) {
      metrics.limit_hits_total.inc({ limit: 'services' });
      return others;
    }
    if (!counts) {
      counts = noCounts(name.replace(/\p{Cc}/gu, ' '));
      services.set(name, counts);
    }
    return counts;
  };
  const others = noCounts('other');
  const scrape = (): Promise<string> => {
    for (const counts of [...services.values(), others]) {
      if (!counts.seen) continue;
      for (const name of BY_SPAN) metrics[name].inc(counts.label, counts[name]);
      Object.assign(counts, { spans_scored_total: 0, loops_total: 0, alarms_total: 0 });
    }
    return registry.metrics();
  };
  const serviceLabel = (name: string): { service: string } => countsOf(name).label;
  const metrics = { ...Object.fromEntries(instruments), registry, countsOf, serviceLabel, scrape } as Metrics;
  // A series that is absent until its first event hides that event from rate().
  for (const cause of ['error', 'size']) metrics.spans_unscored_total.inc({ cause }, 0);
  for (const retryable of ['true', 'false']) metrics.export_failures_total.inc({ retryable }, 0);
  for (const limit of ['runs', 'spans', 'run_spans', 'services']) metrics.limit_hits_total.inc({ limit }, 0);
  for (const cause of ['undecodable', 'size', 'rejected']) metrics.kafka_dead_letters_total.inc({ cause }, 0);
  return metrics;
}
