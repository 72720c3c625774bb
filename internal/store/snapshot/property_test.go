//go:build unix

package snapshot

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func joined(separator string, least, most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), least, most), func(s []string) string { return strings.Join(s, separator) })
}

// scramble makes files, links and folders, over whatever stands in their way.
func (p project) scramble(t *rapid.T) {
	for _, name := range rapid.SliceOfN(joined("/", 1, 2, "a", "b c", "é\"\n"), 1, 4).Draw(t, "paths") {
		if info, err := os.Lstat(filepath.Dir(p.path(name))); err == nil && !info.IsDir() {
			require.NoError(t, os.Remove(filepath.Dir(p.path(name))))
		}
		require.NoError(t, os.RemoveAll(p.path(name)))
		p.write(name, joined("", 0, 30, "x\n", "y\n", "z\n", "\n", "w\r\n", "-- ", "é").Draw(t, "text"))
		switch rapid.IntRange(0, 7).Draw(t, "kind") {
		case 4:
			p.write(name, "\x00"+string(rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes")))
		case 5:
			require.NoError(t, os.Chmod(p.path(name), 0o755))
		case 6:
			require.NoError(t, os.Remove(p.path(name)))
			require.NoError(t, os.Symlink("elsewhere", p.path(name)))
		case 7:
			require.NoError(t, os.Remove(p.path(name)))
		}
	}
}

func TestApplyAndGitApplyBothGetThere(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		p := project{Open(t.TempDir(), t.TempDir(), os.Environ()), t, rt}
		p.scramble(rt)
		before, first := p.state(), p.snap()
		p.scramble(rt)
		second := p.snap()
		require.NoError(rt, p.diff(second, first).Apply(t.Context()))
		require.Equal(rt, before, p.state())

		patch, err := p.diff(first, second).Patch()
		require.NoError(rt, err)
		// Git can't swap a file and a folder of one name in a single patch, even its own.
		swaps := p.diff(first, second)
		for _, folder := range swaps.folders {
			if len(swaps.Only(func(path string) bool { return path == folder.path }).Files) > 0 {
				return
			}
		}
		if patch != "" {
			require.NoError(rt, os.WriteFile(filepath.Join(p.home, "patch"), []byte(patch), 0o600))
			p.sh("umask 022; git apply " + filepath.Join(p.home, "patch"))
		}
		left, err := p.diff(second, p.snap()).Patch()
		require.NoError(rt, err)
		require.Empty(rt, left, patch)
	})
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	p := newProject(t)
	p.sh("git init -q")
	empty := p.snap()
	for _, dir := range []string{"", "a/", "a/b/", "ab/", "ab/a/b/"} {
		for _, name := range []string{"c", "b.c", "a1", "{a}", "A ", "#"} {
			p.write(dir+name, "")
		}
	}
	part := joined("", 1, 2, "a", "b", "c", "*", "?", ".c", "[a-c]", "[!a]", "[[:digit:]]", "{a}", `A\ `, `\#`, "[")
	line := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.OneOf(part, rapid.Just("**")), 1, 3).Draw(t, "parts")
		return joined("", 0, 1, "!", "/", "!/").Draw(t, "start") + strings.Join(parts, "/") + joined("", 0, 1, "/", " ", "\r").Draw(t, "end")
	})
	rapid.Check(t, func(rt *rapid.T) {
		p.t = rt
		for _, name := range []string{".gitignore", "a/.gitignore"} {
			p.write(name, strings.Join(rapid.SliceOfN(line, 0, 4).Draw(rt, name), "\n"))
		}
		want := strings.FieldsFunc(p.sh("git ls-files -z -o --exclude-standard"), func(r rune) bool { return r == 0 })
		require.Equal(rt, want, p.diff(empty, p.snap()).Paths())
	})
}

func TestReadsVersion1(t *testing.T) {
	p := newProject(t)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/v1")))
	id, err := os.ReadFile(filepath.Join(p.dir, "head"))
	require.NoError(t, err)
	require.NoError(t, p.diff(p.snap(), string(id)).Apply(t.Context()))
	state := p.state()
	maps.DeleteFunc(state, func(_, description string) bool { return description[0] == 'd' })
	require.Equal(t, `-rwxr-xr-x  "hello\n"`, state[p.path("dir/file")])
	require.Contains(t, state[p.path("link")], "dir/file")
	require.Len(t, state, 2)
}

func FuzzParsers(f *testing.F) {
	f.Add("a/**/[[:alpha:]-]\\", "a/b/c")
	f.Add(string(encodeFolder([]entry{{record: record{name: "a", kind: file}}})), formatID("1-A", object{}))
	f.Add(`{"version":1,"overlaps":"a","edited":"b"}`+"\n", "a")
	log := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, text, name string) {
		require.NoError(t, os.WriteFile(log, []byte(text+"\ndamaged\n"), 0o600))
		require.True(t, readLog(log, name).blind, "a damaged log was believed")
		require.LessOrEqual(t, len(PacksNamedIn(log)), len(text))
		rules{}.withText(text).enter(name).ignores(name, true)
		if children, whole := decodeFolder([]byte(text)); whole {
			require.Equal(t, text, string(encodeFolder(children)))
		}
		if pack, _, ok := parseID(name); ok {
			require.NotContains(t, pack, "/")
		}
	})
}
