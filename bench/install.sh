#!/bin/sh
# Installs the makers' Node SDKs, which the stream benchmark runs beside harnessd, and their real CLIs.
# It also builds the program that measures the web page.
set -eu
"$(dirname "$0")/../e2e/install.sh" claude codex
make --no-print-directory -C "$(dirname "$0")/../editors" web

dir=${XDG_CACHE_HOME:-$HOME/.cache}/harness-e2e/node-sdks
wanted="@anthropic-ai/claude-agent-sdk@0.3.358 @openai/codex-sdk@0.169.0"
[ "$(cat "$dir/installed" 2>/dev/null)" != "$wanted" ] || exit 0
mkdir -p "$dir"
# shellcheck disable=SC2086 # two packages
npm install --prefix "$dir" --no-audit --no-fund --loglevel error --omit optional $wanted
echo "$wanted" >"$dir/installed"
