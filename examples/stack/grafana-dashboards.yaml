apiVersion: 1
providers:
  - { name: agent-fsm, options: { path: /dashboards } }
