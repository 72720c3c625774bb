#!/bin/sh
# Runs the OpenClaw adapter against the real gateway, which needs Node 24 and over 1 GB of memory.
# Usage: e2e/openclaw.sh [install | FLAGS FOR go test]
set -eu
cd "$(dirname "$0")/.."

dir=${XDG_CACHE_HOME:-$HOME/.cache}/harness-e2e/openclaw
wanted=openclaw@2026.9.6

if [ "$(cat "$dir/installed" 2>/dev/null)" != "$wanted" ]; then
	command -v micromamba >/dev/null || { echo "$0: install micromamba, which fetches Node 24" >&2 && exit 1; }
	micromamba create --yes --quiet --prefix "$dir/node" --override-channels --channel conda-forge 'nodejs>=24.16,<25'
	PATH=$dir/node/bin:$PATH npm install --prefix "$dir" --no-audit --no-fund --loglevel error "$wanted"
	echo "$wanted" >"$dir/installed"
fi
[ "${1:-}" = install ] || exec go test -tags e2e,openclaw -count=1 -timeout 30m -run OpenClaw ./e2e "$@"
