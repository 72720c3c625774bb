//go:build linux

package shell

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox"
)

func TestGitStagesFromAWorktreeOrASubFolder(t *testing.T) {
	if !sandbox.CanLimitWrites() {
		t.Skip("this kernel has no Landlock")
	}
	for _, folder := range []string{"main/sub", "linked/sub"} {
		user, agent := newShell(t), newShell(t)
		require.Empty(t, user.bash(`git init -q main && cd main && mkdir sub && echo a >sub/a && echo b >sub/b && git add . &&
			git -c user.name=u -c user.email=u@example.com commit -qm start && git worktree add -q ../linked && cd ../`+folder))
		agent.Dir = filepath.Join(user.Dir, folder)
		agent.Writable = []string{agent.Dir}

		assert.Equal(t, "R  a -> moved\n", agent.bash("git mv a moved && git status -s"))
		assert.Empty(t, user.bash("git rm -q b"))
		assert.Empty(t, agent.bash("echo new >new && echo new | xargs git add"))
		assert.Equal(t, "D  b\nR  a -> moved\nA  new\nnew\n", user.bash("git status -s && git show :./new && git fsck"))
		assert.Equal(t, "A  own\n", agent.bash("git init -q other && touch other/own && git -C other add . && git -C other status -s"))
		assert.Contains(t, agent.bash("git reset --hard; ls"), "moved", "what would move the branch fails before it changes a file")

		for _, name := range []string{"hooks/pre-commit", "config", "harness", "objects/x", "HEAD"} {
			assert.Contains(t, agent.bash(`echo x >>"$(git rev-parse --git-common-dir)/`+name+`"`), "Permission denied", name)
		}
	}
}
