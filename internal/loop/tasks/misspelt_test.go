package tasks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func misspeltIn(t *testing.T, name, text string) []string {
	list, err := Parse(name, FormatOf(name), []byte(text))
	require.NoError(t, err)
	return list.Tasks[0].Misspelt
}

func TestALineThatLooksLikeACheckOrADependencyIsNoted(t *testing.T) {
	for line, label := range map[string]string{
		"Verfy: make": "Verfy", "**Verfiy:** make": "Verfiy", "Depnds on: 2": "Depnds on", "Verify `make`": "Verify", "Verification: `make`": "Verification",
		"Verify with: `make`": "Verify with", "Verify command: make": "Verify command", "Depends on #2": "Depends on", "Dependencies: 2, 3": "Dependencies", "Blocked by: 2": "Blocked by",
		"Depends on task 1": "Depends on",
	} {
		assert.Equal(t, []string{label}, misspeltIn(t, "TODO.md", "- [ ] one\n  - "+line+"\n"), line)
	}
	for _, line := range []string{
		"Verify: make", "Verify that it loads", "Verify `add` returns 3", "Dependencies: none", "Depends on the weather", "Note: small",
		"Verify email: send a link", "Verifier: `JwtVerifier`", "Dependencies: 3 new packages",
	} {
		assert.Empty(t, misspeltIn(t, "TODO.md", "- [ ] one\n  - "+line+"\n"), line)
	}
}

func TestAFieldThatLooksLikeACheckOrADependencyIsNoted(t *testing.T) {
	const list = `{"tasks": [{"title": "one", "verfy": "make", "blockedBy": [2], "deps": [], "verify": "true", "passes": false}]}`
	assert.Equal(t, []string{"verfy", "blockedBy"}, misspeltIn(t, "prd.json", list))
}
