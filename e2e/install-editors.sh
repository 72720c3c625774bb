#!/bin/sh
# Installs the editors that the end-to-end tests drive, and builds the extension and the tests of the web page.
# A program that is on PATH or in the cache is left alone.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/harness-e2e

# from_conda_forge PROGRAM VERSION
from_conda_forge() {
	if command -v "$1" >/dev/null || [ -x "$cache/$1/bin/$1" ]; then
		return
	fi
	command -v micromamba >/dev/null || { echo "$0: put $1 on PATH, or install micromamba to fetch it" >&2 && exit 1; }
	echo "installing $1 $2"
	micromamba create --yes --quiet --prefix "$cache/$1" --override-channels --channel conda-forge "$1=$2"
}

chromium_from_debian() {
	for browser in chromium chromium-browser google-chrome; do
		if command -v "$browser" >/dev/null; then
			return
		fi
	done
	if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
		echo "$0: put chromium on PATH" >&2 && exit 1
	fi
	echo "installing chromium"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
}

from_conda_forge nvim 0.12.2
from_conda_forge code-server 4.114.0
chromium_from_debian
make --no-print-directory -C "$(dirname "$0")/../editors" vscode web
