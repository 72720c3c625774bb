# This stands in for git in the sandbox. The lines above it set $git, $repository and $stage.

# Only a command on the session's own repository gets the stage: tests make repositories too.
is_ours() (
	[ -z "$GIT_INDEX_FILE$GIT_OBJECT_DIRECTORY" ] || exit 1
	while :; do
		case $1 in
		-C) cd -- "$2" && shift 2 || exit 1 ;;
		-c) shift 2 || exit 1 ;;
		--git-dir* | --work-tree*) exit 1 ;;
		-*) shift ;;
		*) break ;;
		esac
	done
	# A command that goes on to move a branch must fail at the index, before it has changed any file.
	case "$1 $2" in
	"add "* | "mv "* | "rm "* | "restore "* | "checkout --" | "apply "* | "update-index "*) ;;
	"status "* | "diff "* | "ls-files "* | "grep "* | "show "* | "clean "*) ;;
	*) exit 1 ;;
	esac
	[ "$("$git" rev-parse --absolute-git-dir)" -ef "$repository" ]
)

# While nothing is staged here, the copy follows the user's own index, or git restore would undo what they have committed.
catch_up() {
	[ "$stage/index" -ef "$stage/base" ] && [ "$repository/index" -nt "$stage/base" ] &&
		cp -p "$repository/index" "$stage/next.$$" && ln -f "$stage/next.$$" "$stage/index" && mv -f "$stage/next.$$" "$stage/base"
}

if is_ours "$@" >/dev/null 2>&1; then
	catch_up 2>/dev/null
	export GIT_INDEX_FILE="$stage/index" GIT_OBJECT_DIRECTORY="$stage/objects" GIT_OPTIONAL_LOCKS=0
	exec "$git" -c core.splitIndex=false "$@"
fi
exec "$git" "$@"
