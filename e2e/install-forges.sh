#!/bin/sh
# Installs Gitea, the clients of Gitea and GitLab, and actionlint into the cache, for the tests of pull requests.
set -eu

dir=${XDG_CACHE_HOME:-$HOME/.cache}/harness-e2e/forges
[ ! -x "$dir/bin/tea" ] || exit 0
command -v micromamba >/dev/null || { echo "$0: install micromamba; without it, the tests of pull requests are skipped" >&2 && exit 0; }
rm -rf "$dir"
micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge gitea=1.25.5 tea=0.12.0 glab=1.91.0 actionlint=1.7.12
