package standin

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func places(dir string) []Place {
	return []Place{{Path: dir + "/.github"}, {Path: dir + "/.github/hooks"}, {Path: dir + "/settings.json", IsFile: true}}
}

func names(t *testing.T, dir string) []string {
	found, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	return found
}

func TestAStandInStaysWhileAnyoneHoldsIt(t *testing.T) {
	dir := t.TempDir()
	var first, second Set
	require.NoError(t, first.Hold(places(dir)))
	require.NoError(t, second.Hold(places(dir)))
	first.Release()
	RemoveAbandoned(names(t, dir))
	assert.DirExists(t, dir+"/.github/hooks")
	assert.FileExists(t, dir+"/settings.json")
	second.Release()
	assert.Empty(t, names(t, dir))
}

func TestWhatTheUserHasFilledIsTheirs(t *testing.T) {
	dir := t.TempDir()
	var set Set
	require.NoError(t, set.Hold(places(dir)))
	for _, name := range []string{"/.github/hooks/own.json", "/settings.json"} {
		require.NoError(t, os.WriteFile(dir+name, []byte("[]\n"), 0o600))
	}
	set.Release()
	require.NoError(t, os.Remove(dir+"/.github/hooks/own.json"))
	require.NoError(t, os.Truncate(dir+"/settings.json", 0))
	for _, place := range places(dir) {
		assert.False(t, IsVacant(place.Path), "%s stays theirs when it is empty again", place.Path)
	}
}

func TestOwnersThatComeAndGoKeepTheirStandInsAndLeaveNone(t *testing.T) {
	dir := t.TempDir()
	var owners sync.WaitGroup
	for range 4 {
		owners.Go(func() {
			for range 25 {
				var set Set
				assert.NoError(t, set.Hold(places(dir)))
				assert.NoError(t, set.Insure())
				assert.DirExists(t, dir+"/.github/hooks")
				assert.FileExists(t, dir+"/settings.json")
				set.Release()
			}
		})
	}
	owners.Wait()
	assert.Empty(t, names(t, dir))
}
