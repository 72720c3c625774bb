#!/bin/sh
# Runs four tasks on two workers and Temporal's development server, all on this machine, in a scratch folder.
set -eu
programs=${PROGRAMS:-$(cd "$(dirname "$0")/../../bin" && pwd)}
if ! command -v temporal >/dev/null; then
	echo "This demo needs Temporal's command, which has its development server. Install it with one of:" >&2
	echo "  brew install temporal" >&2
	echo "  micromamba install --channel conda-forge temporalio-cli" >&2
	exit 1
fi
scratch=$(mktemp -d "${TMPDIR:-/tmp}/harness-fleet-demo.XXXXXX")
address=127.0.0.1:${PORT:-17233}
server= workers=
# The workers go first, since they tell the server that they are leaving.
trap 'for group in "$workers" "$server"; do [ -z "$group" ] || { kill $group && wait $group; } || :; done' EXIT
trap 'exit 130' INT TERM

await() {
	for _ in $(seq 60); do
		"$@" >/dev/null 2>&1 && return
		sleep 1
	done
	echo "Nothing came of: $*. The logs are in $scratch." >&2
	exit 1
}

mkdir "$scratch/project"
cd "$scratch/project"
printf -- '- [ ] Write %s\n' north east south west >TODO.md
cat >agent.sh <<'END'
word=$(sed -n 's/^Task .*: Write //p')
sleep 2
echo "$word, written on $MACHINE" >"$word.txt"
list=$(sed "s/\[ \] Write $word/[x] Write $word/" TODO.md)
echo "$list" >TODO.md
END
cat >ralph.toml <<END
[gates]
commands = ["grep written *.txt"]
[fleet]
temporal = "$address"
[runners.script]
argv = ["sh", "agent.sh", "-"]
END
git init -q --bare "$scratch/remote.git"
git init -q
git config user.name "Harness demo"
git config user.email demo@example.com
git config commit.gpgsign false
git config core.hooksPath "$PWD/.git/hooks"
git remote add origin "$scratch/remote.git"
git add -A -f
git commit -q -m "Start the project"

echo "The agent in this demo is a script: no model is called. Temporal, the workers, the gates and the commits are real."
unset TEMPORAL_API_KEY TEMPORAL_NAMESPACE TEMPORAL_PROFILE
export TEMPORAL_CONFIG_FILE="$scratch/temporal.toml"
temporal server start-dev --headless --ip 127.0.0.1 --port "${address#*:}" >"$scratch/temporal.log" 2>&1 &
server=$!
await "$programs/harness-fleet" workers --temporal "$address"
for name in one two; do
	MACHINE=$name HARNESS_HOME="$scratch/$name" "$programs/harness-fleet" worker \
		--temporal "$address" --name $name --repo "$scratch/remote.git" --agent script >"$scratch/$name.log" 2>&1 &
	workers="$workers $!"
	await grep serving "$scratch/$name.log"
done
"$programs/harness-fleet" workers --temporal "$address"
HARNESS_HOME="$scratch/home" "$programs/harness" run --fleet --agent script --workers 2 --plain

printf '\nThe commits, in %s:\n' "$PWD"
git --no-pager log --format='  %h %s'
cat ./*.txt
