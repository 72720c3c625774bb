#!/bin/sh
# Runs the loop on a scratch copy of the example project. AGENT names an agent; without it, a script plays one.
# Usage: run.sh FOLDER    (the folder has harnessd and harness; make demo calls it)
set -eu
demo=$(cd "$(dirname "$0")" && pwd)
programs=$(cd "$1" && pwd)
scratch=$(mktemp -d "${TMPDIR:-/tmp}/harness-demo.XXXXXX")
(cd "$demo" && go build -o "$scratch/client" ./client)
cp -R "$demo/project" "$demo/agent.sh" "$scratch"
cd "$scratch/project"

git init -q
git config user.name "Harness demo"
git config user.email demo@example.com
git config commit.gpgsign false
git config core.hooksPath .git/hooks
git add -A -f
git commit -q -m "Start the project"

if [ -z "${AGENT:-}" ]; then
	echo "The agent in this demo is a script (examples/demo/agent.sh): no model is called and no account is needed."
	echo "The gates, the commits and the daemon are real. To use your own agent: make demo AGENT=claude"
	export HARNESS_HOME="$scratch/home"
else
	echo "This demo runs your $AGENT on three small tasks, and uses your account."
fi
"$scratch/client" "$programs/harnessd" "${AGENT:-script}"

printf '\nThe commits, in %s:\n' "$PWD"
git --no-pager log --format='  %h %s'

printf '\nTo see this run in a browser, with why each task counts as done:\n  '
[ -n "${AGENT:-}" ] || printf "HARNESS_HOME='%s' " "$HARNESS_HOME"
printf "'%s/harness' -C '%s' web\n" "$programs" "$PWD"
