package records

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/internal/loop/verify/results"
)

func TestOnlyPassesThatRanNoTestsHoldOnAnotherMachine(t *testing.T) {
	there, here := KnownIn(filepath.Join(t.TempDir(), "results")), KnownIn(filepath.Join(t.TempDir(), "results"))
	there.Put("tree", map[string]results.Run{"lint": {Seconds: 2}, "build": {}, "test": {Runner: true, Unnamed: 3}, "red": {ExitCode: 1}, "flaky": {Flaky: true}})
	here.Put("tree", map[string]results.Run{"build": {ExitCode: 2}})
	here.Adopt("tree", there.Passes("tree"))
	assert.Equal(t, map[string]results.Run{"lint": {}, "build": {ExitCode: 2}}, here.Get("tree", []string{"lint", "build", "test", "red", "flaky"}))
}
