#!/bin/sh
# Installs the system's programs that the end-to-end tests use, from Debian, if any is missing.
set -eu

missing=
for pair in tmux:tmux pgrep:procps python3:python3 cc:gcc dpkg-deb:dpkg bwrap:bubblewrap; do
	command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
	echo "$0: install$missing; without them, their tests are skipped" >&2
	exit 0
fi
apt-get update -qq
# shellcheck disable=SC2086 # a list of packages
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
