//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inRepository returns the absolute path of one of the repository's files.
func inRepository(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", name))
	require.NoError(t, err)
	return path
}

// exampleIn returns the first example in that language on a page of the manual.
func exampleIn(t *testing.T, page, language string) string {
	t.Helper()
	guide, err := os.ReadFile(inRepository(t, page))
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(guide), "```"+language+"\n")
	require.True(t, found)
	example, _, _ := strings.Cut(rest, "```")
	return example
}

// fleeting matches what differs from run to run: a run's id, a time of day, a commit and a duration.
var fleeting = regexp.MustCompile(`\d{8}-\d{9}-\w{4}|\d\d:\d\d:\d\d|\b[0-9a-f]{7,10}\b|\b(\d+m)?[\d.]+m?s\b`)

// assertShows checks output against what a page shows of it, where "…" stands for any text that was left out.
func assertShows(t *testing.T, shown, output string) {
	t.Helper()
	steady := func(text string) string { return fleeting.ReplaceAllString(strings.TrimSpace(text), "#") }
	pattern := strings.NewReplacer("…\n", ".*", "…", ".*").Replace(regexp.QuoteMeta(steady(shown)))
	assert.True(t, regexp.MustCompile("(?s)^"+pattern+"$").MatchString(steady(output)), "the page shows\n%s\nbut the output is\n%s", shown, output)
}
