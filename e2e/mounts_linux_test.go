//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The system tells of no change in a folder when something is mounted on it.
func TestWhatIsMountedBetweenTwoTasksIsNotTheirWork(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", "- [ ] One\n- [ ] Two\n", "ralph.toml", ownRunner, "deep/data/README", "", "agent.sh", `echo $$ >> work; sed -i '0,/\[ \]/s//[x]/' TODO.md`)
	u.Write(t, ".git/hooks/post-commit", "#!/bin/sh\ntest -e deep/data/mine || { mount -t tmpfs none deep/data; echo mine > deep/data/mine; }")
	u.sh("chmod +x .git/hooks/post-commit && unshare -Urm sh -c 'harness run && test -e deep/data/mine'")
	assert.Equal(t, ".ralph/progress.md\nTODO.md\nwork", u.sh("git show --format= --name-only"))
}
