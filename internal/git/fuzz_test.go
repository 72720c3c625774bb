package git

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzOutput gives each reader some output whole, and cut off as a git that is killed leaves it.
func FuzzOutput(f *testing.F) {
	const id = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	for _, seed := range []string{
		"100644 " + id + " 0\ta b\x00100644 " + id + " 1\tc\x00100644 " + id + " 2\tc\x00",
		"100644 blob " + id + "\ta\tb\x00160000 commit " + id + "\tmodule\x00",
		id + " " + id + " " + id + "\nMerge it\n20260101-1\n\x00" + id + " \nFirst\n\x00",
		":100644 100755 " + id + " " + id + " M\x00a b\x00",
		"1 MM N... 100644 100755 100644 " + id + " " + id + " a b\x001 .M S.M. 160000 160000 160000 a b module\x00? new/\x00! built/\x00",
		"u UU N... 100644 100644 100644 100644 a b c both\x00",
		"3\t1\ta\tb\x00-\t-\tlogo.png\x00",
		"diff --git a/l b/l\ndeleted file mode 100644\ndiff --git a/l b/l\nnew file mode 120000\ndiff --git a/m b/m\n+diff --git \n",
		"b a\nc b\ne d\n", id + "\trefs/heads/main\n", "diff --git \n", "\n\x00\t\x001       a\x00",
	} {
		for _, cut := range []uint16{3, 9, 60, uint16(len(seed) - 1)} {
			f.Add(seed, cut)
		}
	}
	repo := &Repo{Root: f.TempDir()}
	f.Fuzz(func(t *testing.T, out string, cut uint16) {
		torn := out[:min(int(cut), len(out))]
		requireStartOnly(t, indexEntriesIn, torn, out)
		requireStartOnly(t, treeEntriesIn, torn, out)
		requireStartOnly(t, commitsIn, torn, out)
		requireStartOnly(t, reflogIn, torn, out)
		requireStartOnly(t, changesIn, torn, out)
		requireStartOnly(t, statsIn, torn, out)

		part, whole := repo.statusIn(torn), repo.statusIn(out)
		require.Subset(t, slices.Collect(maps.Keys(whole.Dirty)), slices.Collect(maps.Keys(part.Dirty)), "half a name was taken for a path")
		for _, span := range spansIn(out) {
			require.NotEmpty(t, span.To)
		}
		require.True(t, strings.HasSuffix(strings.TrimSuffix(out, "\n")+"\n", strings.Join(patchesIn(out), "")), "the patches are not the diff")
		for ref, commit := range tipsIn(out) {
			require.NotContains(t, ref+commit, "\n")
		}
		commit := Commit{Attempt: "20260101-1"}
		once := commit.withTrailers(out)
		require.Equal(t, once, commit.withTrailers(once))
	})
}

// requireStartOnly requires that output which was cut off gives the first records of the whole, and none of its own.
func requireStartOnly[S ~[]E, E comparable](t *testing.T, read func(string) S, torn, whole string) {
	t.Helper()
	part, all := read(torn), read(whole)
	require.True(t, len(part) <= len(all) && slices.Equal(part, all[:len(part)]), "%v does not begin %v", part, all)
}
