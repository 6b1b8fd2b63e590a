# Each case lists all that fires, so it also shows that the other rules stay quiet.
rule_files: [../../charts/agent-fsm/files/rules.yaml]
tests:
  - name: only a service with enough runs, a learned alarm, and twice its rate pages
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x120 }
      - { series: 'agent_fsm_runs_total{service="bad"}', values: 0+10x120 }
      - { series: 'agent_fsm_alarms_expected_total{service="bad"}', values: 0+1.5x120 }
      - { series: 'agent_fsm_alarms_total{service="bad"}', values: 0+3.1x120 }
      - { series: 'agent_fsm_runs_total{service="over the budget, but usual"}', values: 0+10x120 }
      - { series: 'agent_fsm_alarms_expected_total{service="over the budget, but usual"}', values: 0+1.5x120 }
      - { series: 'agent_fsm_alarms_total{service="over the budget, but usual"}', values: 0+2.9x120 }
      - { series: 'agent_fsm_runs_total{service="few"}', values: 0+0.8x120 }
      - { series: 'agent_fsm_alarms_expected_total{service="few"}', values: 0+0.1x120 }
      - { series: 'agent_fsm_alarms_total{service="few"}', values: 0+0.8x120 }
      - { series: 'agent_fsm_runs_total{service="no model"}', values: 0+10x120 }
      - { series: 'agent_fsm_alarms_expected_total{service="no model"}', values: 0x120 }
      - { series: 'agent_fsm_alarms_total{service="no model"}', values: 0+1x120 }
    promql_expr_test:
      - expr: &firing count by (alertname, service, service_name) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{ labels: '{alertname="AgentFsmAlarmRateHigh", service="bad"}', value: 1 }]

  - name: loops page across a fleet, not for one long run
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x30 }
      - { series: 'agent_fsm_runs_total{service="fleet"}', values: 0+5x30 }
      - { series: 'agent_fsm_spans_scored_total{service="fleet"}', values: 0+100x30 }
      - { series: 'agent_fsm_loops_total{service="fleet"}', values: 0+30x30 }
      - { series: 'agent_fsm_runs_total{service="one run"}', values: 1x30 }
      - { series: 'agent_fsm_spans_scored_total{service="one run"}', values: 0+100x30 }
      - { series: 'agent_fsm_loops_total{service="one run"}', values: 0+100x30 }
    promql_expr_test:
      - {
          expr: *firing,
          eval_time: 30m,
          exp_samples: [{ labels: '{alertname="AgentFsmLoops", service="fleet"}', value: 1 }],
        }

  - name: a finding makes a ticket when its share of runs triples, and not when it is a habit, is rare, or follows traffic
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x360 }
      - { series: 'agent_fsm_runs_total{service="shop"}', values: 0+10x360 }
      - { series: 'agent_fsm_findings_total{service="shop", finding="tool_failing"}', values: 0+0.1x300 31+1x59 }
      - { series: 'agent_fsm_findings_total{service="shop", finding="unknown_tool"}', values: 0x300 1+1x59 }
      - { series: 'agent_fsm_findings_total{service="shop", finding="loop"}', values: 0+2x360 }
      - { series: 'agent_fsm_findings_total{service="shop", finding="truncated"}', values: 0x300 0+0.3x59 }
      - { series: 'agent_fsm_runs_total{service="busier"}', values: 0+10x300 3100+100x59 }
      - { series: 'agent_fsm_findings_total{service="busier", finding="loop"}', values: 0+1x300 310+10x59 }
      - { series: 'agent_fsm_runs_total{service="few"}', values: 0+0.5x360 }
      - { series: 'agent_fsm_findings_total{service="few", finding="loop"}', values: 0x300 0+0.5x59 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5h, exp_samples: [] }
      - expr: count by (alertname, service, finding) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples:
          - { labels: '{alertname="AgentFsmFindingRising", service="shop", finding="tool_failing"}', value: 1 }
          - { labels: '{alertname="AgentFsmFindingRising", service="shop", finding="unknown_tool"}', value: 1 }

  - name: a rule makes a ticket when one run breaks it, and not when that is a habit
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x360 }
      - { series: 'agent_fsm_runs_total{service="shop"}', values: 0+10x360 }
      - { series: 'agent_fsm_rules_broken_total{service="shop", rule="new"}', values: 0x330 1x29 }
      - { series: 'agent_fsm_rules_broken_total{service="shop", rule="habit"}', values: 0+1x360 }
      - { series: 'agent_fsm_rules_broken_total{service="shop", rule="kept"}', values: 0x360 }
    promql_expr_test:
      - expr: count by (alertname, rule) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: [{ labels: '{alertname="AgentFsmRuleBroken", rule="new"}', value: 1 }]

  - name: damage makes a ticket for an hour, also when it was found before the first scrape
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x120 }
      - { series: 'agent_fsm_store_damage_total{store="models"}', values: 1x120 }
      - { series: 'agent_fsm_store_damage_total{store="archive"}', values: 0x80 3x40 }
      - { series: 'agent_fsm_store_damage_total{store="labels"}', values: 0x120 }
    promql_expr_test:
      - expr: &damaged count by (alertname, store) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="AgentFsmStoreDamaged", store="models"}', value: 1 }]
      - expr: *damaged
        eval_time: 2h
        exp_samples: [{ labels: '{alertname="AgentFsmStoreDamaged", store="archive"}', value: 1 }]

  - name: a missing storage key makes a ticket
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x10 }
      - { series: 'agent_fsm_store_locked_total{store="archive"}', values: 7x10 }
      - { series: 'agent_fsm_store_locked_total{store="journal"}', values: 0x10 }
    promql_expr_test:
      - expr: *damaged
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="AgentFsmStorageKeyMissing", store="archive"}', value: 1 }]

  - name: a scrape that is not shown every service pages
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x30 }
      - { series: agent_fsm_series_withheld, values: 1x10 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="AgentFsmSeriesWithheld"}', value: 1 }
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: drift that lasts, and an old model that nobody has pinned, make tickets
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x130 }
      - { series: 'agent_fsm_drift{service="stuck"}', values: 1x100 0x30 }
      - { series: 'agent_fsm_drift{service="rebuilt"}', values: 1x30 0x100 }
      - { series: agent_fsm_model_created_seconds, values: "-2700000+0x130" }
      - { series: agent_fsm_model_pinned, values: 0x100 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="AgentFsmDrift", service="stuck"}', value: 1 }
          - { labels: '{alertname="AgentFsmModelStale"}', value: 1 }
      - { expr: *firing, eval_time: 2h, exp_samples: [] }

  - name: scoring is down when it throws, and when nothing answers
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x40 }
      - { series: agent_fsm_spans_received_total, values: 0+100x40 }
      - { series: 'agent_fsm_spans_unscored_total{cause="error"}', values: 0+50x20 1000+1x20 }
    promql_expr_test:
      - {
          expr: *firing,
          eval_time: 15m,
          exp_samples: &down [{ labels: '{alertname="AgentFsmScoringDown"}', value: 1 }],
        }
      - { expr: *firing, eval_time: 35m, exp_samples: [] }
      - { expr: *firing, eval_time: 55m, exp_samples: *down }

  - name: a worse release pages once for all workers, until it is accepted
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x20 }
      - {
          series: 'agent_fsm_release_verdict{pod="a", service="shop", version="2", verdict="worse", status="held"}',
          values: 1x9 stale,
        }
      - {
          series: 'agent_fsm_release_verdict{pod="b", service="shop", version="2", verdict="worse", status="held"}',
          values: 1x9 stale,
        }
      - {
          series: 'agent_fsm_release_verdict{pod="a", service="shop", version="2", verdict="worse", status="accepted"}',
          values: _x10 1x10,
        }
      - {
          series: 'agent_fsm_release_verdict{service="other", version="2", verdict="changed", status="cleared"}',
          values: 1x20,
        }
      - {
          series: 'agent_fsm_release_verdict{service="other", version="3", verdict="too_few_runs", status="undecided"}',
          values: 1x20,
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="AgentFsmReleaseWorse", service="shop"}', value: 1 }]
      - { expr: *firing, eval_time: 12m, exp_samples: [] }

  - name: export failures and lag page only when they last
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x60 }
      - { series: 'agent_fsm_export_failures_total{retryable="true"}', values: 0+9x4 36x25 36+9x30 }
      - { series: agent_fsm_kafka_delay_seconds, values: 900x4 1x25 400+60x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [] }
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="AgentFsmExportFailing"}', value: 1 }
          - { labels: '{alertname="AgentFsmLagging"}', value: 1 }

  - name: span metrics alone show a surge over the day before
    interval: 1m
    input_series:
      - { series: agent_fsm_runs_open, values: 1x1560 }
      - {
          series: 'traces_span_metrics_calls_total{service_name="steady", agent_fsm_alarm_raised="true"}',
          values: 0+2x1560,
        }
      - {
          series: 'traces_span_metrics_calls_total{service_name="surge", agent_fsm_alarm_raised="true"}',
          values: 0+1x1520 1520+5x40,
        }
    promql_expr_test:
      - {
          expr: *firing,
          eval_time: 26h,
          exp_samples: [{ labels: '{alertname="AgentAlarmsSurging", service_name="surge"}', value: 1 }],
        }
