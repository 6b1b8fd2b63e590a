#!/usr/bin/env bash
# Prints the path of a real Jaeger, without its UI, building it with Go first unless it is in the cache.
set -euo pipefail
package=github.com/jaegertracing/jaeger/cmd/jaeger
version=v1.75.0
build_dir="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/jaeger-$version"
if [ ! -x "$build_dir/jaeger" ]; then
  command -v go >/dev/null || { echo 'Building Jaeger needs Go 1.26 or later.' >&2; exit 1; }
  mkdir -p "$build_dir"
  printf 'module build\n\ngo 1.26\n' >"$build_dir/go.mod"
  (cd "$build_dir" && go get -tool "$package@$version" && go build -o jaeger "$package") >&2
fi
echo "$build_dir/jaeger"
