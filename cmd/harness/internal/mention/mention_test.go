package mention

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const png = "\x89PNG\r\n\x1a\n"

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestAttachments(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.go": "", "my notes.md": "", "src/b.go": ""})
	for text, want := range map[string][]string{
		"see @a.go, and (@src/b.go).": {"a.go", "src/b.go"},
		`@"my notes.md" @src @src`:    {"my notes.md", "src"},
		"@~/a.go":                     {filepath.Join(dir, "a.go")},
		"me@a.go @Override @ @,":      nil,
	} {
		var paths []string
		for _, attachment := range Attachments(text, dir, dir) {
			paths = append(paths, attachment.Path)
		}
		assert.Equal(t, want, paths, text)
	}
}

func FuzzBegun(f *testing.F) {
	for _, seed := range []string{"see @sr", `@"my no`, "me@home", "@a.go "} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Add(`@. and @"./" or @~/.`)
	f.Fuzz(func(t *testing.T, text string) {
		assert.LessOrEqual(t, len(Attachments(text, dir, dir)), strings.Count(text, "@"))
		written, path := Begun(text)
		assert.True(t, strings.HasSuffix(text, written) && strings.HasSuffix(written, path))
	})
}

func TestFilesLeavesOutWhatIsIgnored(t *testing.T) {
	dir := folderOf(t, map[string]string{
		".gitignore": "\ufeffbuild/\r\n", ".git/HEAD": "", "build/out": "", "src/.gitignore": "/*.log", "src/a.log": "", "src/a.go": "", "z.log": "",
	})
	assert.Equal(t, []string{".gitignore", "src/", "z.log", "src/.gitignore", "src/a.go"}, Files(t.Context(), dir))
}

func TestDropped(t *testing.T) {
	dir := folderOf(t, map[string]string{"a shot.png": png, "text.png": "words"})
	shot := filepath.Join(dir, "a shot.png")
	for _, pasted := range []string{shot, "'" + shot + "' ", strings.ReplaceAll(shot, " ", `\ `)} {
		assert.Equal(t, shot, Dropped(pasted))
	}
	assert.Empty(t, Dropped(filepath.Join(dir, "text.png")))
}
