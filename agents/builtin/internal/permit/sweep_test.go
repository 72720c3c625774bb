package permit

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

func sweptProject(t *testing.T) *Policy {
	dir := tooltest.Folder(t, map[string]string{".gitignore": ".env\n", "app/.env": "x PRIVATE\n", "app/a.go": "x\n", "src/b.go": "x\n", "keys/prod/key": "x PRIVATE\n"})
	return policy(t, dir, settings.Permissions{Deny: []string{"Read(.env)", "Read(~/.ssh/**)"}, Ask: []string{"Read(keys/prod/**)"}, Allow: []string{"Bash(grep:*)"}})
}

// The real programs say which lines show a covered file.
func TestASearchIsAskedAboutExactlyIfItWouldShowACoveredFile(t *testing.T) {
	p := sweptProject(t)
	for _, line := range []string{
		"grep -r x", "grep -rn x .", "grep -nR x app", "grep --recursive x src keys", "grep -d recurse x app", "grep -r -e x app", "grep -r -A 3 x app",
		"grep -r x src", "grep -r x app/a.go", "grep x app src", "grep -r x *", "grep -r x s*", "cd app && grep -r x", "sh -c 'grep -r x .'", "env LC_ALL=C grep -r x app",
		"grep -r --include=*.go x .", "grep -r --include '*.go' x", "grep -r --include='.e*' x .", "grep -r --exclude=.env x app", "grep -r --exclude-dir=keys x",
		"grep -r --exclude-dir=keys --exclude-dir app x .", "mkdir -p x; grep -r x", "true | grep -r x",
		"find . -type f -exec cat {} +", "find app -type f | xargs cat", "find . -name '*.go' -exec cat {} +", "find src -type f | xargs grep x", "find . -type f",
		"find . -type f ! -name '*.go' -exec cat {} +",
	} {
		verdict := onLine(p, protocol.ModeUnattended, line)
		command := exec.Command("sh", "-c", line)
		command.Dir = p.place.Dir
		output, _ := command.Output()
		assert.Equal(t, strings.Contains(string(output), "PRIVATE"), verdict != Allow, line)
	}
}

func TestASearchThatHonoursGitignoreIsNotAskedAboutAnIgnoredFile(t *testing.T) {
	p := sweptProject(t)
	for want, lines := range map[Verdict][]string{
		Ask:   {"rg x", "rg x keys", "rg -uu x app", "rg --hidden --no-ignore x app", "rg -g '*env' x app", "git grep x", "git --no-pager grep --no-index x app"},
		Allow: {"rg x app", "rg --hidden x app", "rg -g '*.go' x", "rg -g '!keys' x", "go test | rg FAIL", "git grep x app", "git status", "git"},
	} {
		for _, line := range lines {
			assert.Equal(t, want, onLine(p, protocol.ModeBypass, line), line)
		}
	}
}
