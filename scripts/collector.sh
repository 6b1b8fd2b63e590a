#!/usr/bin/env bash
# Prints the path of a real Collector, building it with Go first unless it is in the cache.
set -euo pipefail
source_dir="$(cd "$(dirname "$0")/../test/integration/collector" && pwd)"
key="$(cat "$source_dir"/* | cksum | cut -d' ' -f1)"
build_dir="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/collector-$key"
if [ ! -x "$build_dir/collector" ]; then
  command -v go >/dev/null || { echo 'Building the Collector needs Go 1.26 or later.' >&2; exit 1; }
  mkdir -p "$build_dir"
  cp "$source_dir"/* "$build_dir"
  (cd "$build_dir" && go build -mod=mod -o collector .) >&2
fi
echo "$build_dir/collector"
