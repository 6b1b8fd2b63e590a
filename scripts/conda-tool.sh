#!/usr/bin/env bash
# Usage: conda-tool.sh PACKAGE=VERSION PROGRAM
# Prints the path of a program from conda-forge, installing it first unless it is in the cache.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/${1/=/-}"
if [ ! -x "$prefix/bin/$2" ]; then
  command -v micromamba >/dev/null || { echo "Installing $1 needs micromamba." >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2
fi
echo "$prefix/bin/$2"
