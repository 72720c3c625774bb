package claude

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommandsThatOnlyRead(t *testing.T) {
	for _, line := range []string{
		"ls -la src/*.go", `grep -rn "a > b" . 2>/dev/null | head -5`, "cd src && git --no-pager diff HEAD~1 2>&1",
		"find . -name '*.go' | sort -u | uniq -c", "sed -n 10,20p main.go", "wc -l < main.go", "git branch --show-current",
	} {
		assert.True(t, onlyReads(line), line)
	}
	for _, line := range []string{
		"", "touch a", "ls; rm a", "ls\nrm a", "cat a > b", "cat a >& b", "echo $(rm a)", "echo `rm a`", "cat <(rm a)", `echo "$(rm a)"`,
		"PAGER=x git log", "git -c core.pager=x log", "git diff --output=a", "git grep -Ox a", "git branch new", "git commit",
		"find . -delete", `find . -"del"ete`, `find . -del\ete`, "find . -{delete,print}", "find . $FLAG", "find . $'-delete'", "rg --pre x a",
		"sort -uo a a", "uniq a b", "sed -i s/a/b/ a", "sed -n 1p -i a", "sed -n 'w b' a", "./ls", "ls() { rm a; }; ls", "ls 'open",
		"echo a | uniq -- - -b", "echo a | uniq - -c",
	} {
		assert.False(t, onlyReads(line), line)
	}
}

func FuzzOnlyReads(f *testing.F) {
	f.Add(`grep -rn "a" . 2>/dev/null | head -5`)
	f.Fuzz(func(t *testing.T, line string) {
		onlyReads(line)
		assert.False(t, onlyReads("rm a\n"+line))
	})
}
