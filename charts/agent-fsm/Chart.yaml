apiVersion: v2
name: agent-fsm
description: Scores LLM agents' spans for surprise, loops and the risk of failure
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
