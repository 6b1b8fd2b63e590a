global: { scrape_interval: 15s, evaluation_interval: 15s }
rule_files: [rules.yaml]
scrape_configs:
  - job_name: agent-fsm
    static_configs: [{ targets: ["agent-fsm:4318"] }]
