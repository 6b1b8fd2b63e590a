# On top of hop.yaml: also keep the raw spans, to learn from again under other settings.
#   otelcol --config hop.yaml --config archive.yaml
#   agent-fsm learn spans/ -o model.json        # or rebuild.sources: [spans]
# Unlike agent-fsm's own archive, these files hold prompts and results.
exporters:
  file/archive:
    path: ${env:ARCHIVE_DIR:-spans}/spans.pb.zst
    format: proto
    compression: zstd
    rotation: { max_megabytes: 100, max_days: 30, max_backups: 100 }

service:
  pipelines:
    traces/archive:
      receivers: [otlp]
      exporters: [file/archive]
