//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every start pays for every package's initialisation, which Go's own trace counts.
func TestInitialisationDoesNotGrow(t *testing.T) {
	const inOneOfOurs, inAllOfOurs, inAll = 400, 1200, 9500 // allocations, with those of this test's own imports

	cmd := daemonIn(t, nil, "version")
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)

	const cure = "make it on first use, with pattern.New or sync.OnceValue"
	ours, all := 0, 0
	for line := range strings.Lines(string(out)) {
		var name, ignored string
		var count int
		if _, err := fmt.Sscanf(line, "init %s %s ms, %s ms clock, %s bytes, %d allocs", &name, &ignored, &ignored, &ignored, &count); err != nil {
			continue
		}
		all += count
		if strings.HasPrefix(name, "github.com/harnessd/harness") {
			ours += count
			assert.LessOrEqual(t, count, inOneOfOurs, "%s computes a package-level value: %s", name, cure)
		}
	}
	require.Positive(t, ours, "the trace was not understood:\n%s", out)
	assert.LessOrEqual(t, ours, inAllOfOurs, "if a package-level value is new, %s", cure)
	assert.LessOrEqual(t, all, inAll, "GODEBUG=inittrace=1 harnessd version shows which library has grown")
	t.Logf("%d allocations, of which %d are ours", all, ours)
}
