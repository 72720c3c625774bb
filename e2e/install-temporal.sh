#!/bin/sh
# Installs Temporal's command, which has its development server, into the cache, for the tests of the fleet.
set -eu

dir=${XDG_CACHE_HOME:-$HOME/.cache}/harness-e2e/temporal
[ ! -x "$dir/bin/temporal" ] || exit 0
command -v micromamba >/dev/null || { echo "$0: install micromamba; without it, the tests of the fleet are skipped" >&2 && exit 0; }
rm -rf "$dir"
micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge temporalio-cli=1.7.0
