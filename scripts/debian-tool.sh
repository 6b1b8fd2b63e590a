#!/usr/bin/env bash
# Usage: debian-tool.sh PACKAGE PROGRAM
# Prints the path of a program from a Debian package. It is unpacked into the cache, not installed, so no service starts.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/debian-$1"
if [ ! -x "$prefix/usr/bin/$2" ]; then
  mkdir -p "$prefix"
  (cd "$prefix" && { apt-get download "$1" || { apt-get update && apt-get download "$1"; }; } && dpkg -x ./*.deb . && rm ./*.deb) >&2
fi
echo "$prefix/usr/bin/$2"
