#!/usr/bin/env bash
# Prints the path of SeaweedFS, a real S3 server, installing it from conda-forge first unless it is in the cache.
set -euo pipefail
version=4.18
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/seaweedfs-$version"
if [ ! -x "$prefix/bin/weed" ]; then
  command -v micromamba >/dev/null || { echo 'Installing SeaweedFS needs micromamba.' >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "seaweedfs=$version" >&2
fi
echo "$prefix/bin/weed"
