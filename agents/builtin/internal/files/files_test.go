package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
)

type args = tooltest.Args

func withFile(t *testing.T, text string) (tools []tool.Tool, path string) {
	dir := tooltest.Folder(t, map[string]string{"f": text})
	return Tools(tool.Place{Dir: dir}, nil, false), filepath.Join(dir, "f")
}

func contents(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func utf16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\nc":               "2\tb\n[1 more lines: go on with offset 3]\n",
		"\ufeffa\r\nb\r\n":      "2\tb\n",
		utf16("a\nb"):           "2\tb\n",
		"a":                     "The file has only 1 lines.",
		"":                      "The file is empty.",
		"\x7fELF\x00\x00":       "This is a binary file (application/octet-stream, 6 bytes), which can't be shown as text.",
		"\x89PNG\r\n\x1a\n\x00": "An image (image/png, 9 bytes).",
	} {
		tools, _ := withFile(t, text)
		result := tooltest.Run(t, tools, "Read", args{"file_path": "f", "offset": 2, "limit": 1})
		assert.Equal(t, want, result.Text)
		assert.Equal(t, strings.Contains(text, "PNG"), len(result.Images) == 1)
	}
	tools, path := withFile(t, strings.Repeat(strings.Repeat("é", 5000)+"\n", 200))
	assert.Less(t, len(tooltest.Run(t, tools, "Read", args{"file_path": "f"}).Text), largestRead+2*longestLine)
	require.NoError(t, os.Truncate(path, largestFile+1))
	for name, want := range map[string]string{"f": "over 32 MiB", ".": "is a folder", os.DevNull: "not a regular file"} {
		assert.Contains(t, tooltest.Run(t, tools, "Read", args{"file_path": name}).Text, want)
	}
}

func TestEditKeepsTheFilesForm(t *testing.T) {
	for before, after := range map[string]string{
		"a\nb\nc":               "a\nx\ny\nz",
		"\ufeffa\r\nb\r\nc\r\n": "\ufeffa\r\nx\r\ny\r\nz\r\n",
		"a\nb\r\nc\nd\r\n":      "a\nx\r\ny\r\nz\nd\r\n",
		utf16("b\r\nc"):         utf16("x\r\ny\r\nz"),
	} {
		tools, path := withFile(t, before)
		require.NoError(t, os.Chmod(path, 0o775))
		require.NoError(t, os.Symlink("f", path+"-link"))
		result := tooltest.Run(t, tools, "Edit", args{"file_path": "f-link", "old_string": "b\nc", "new_string": "x\ny\nz"})
		assert.Contains(t, result.Text, "-b\n")
		assert.Equal(t, after, contents(t, path))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, 0o775, info.Mode().Perm())
	}
}

func TestAFileInAnotherEncodingIsLeftAlone(t *testing.T) {
	for name, text := range map[string]string{"Latin-1": "caf\xe9 b", "Shift-JIS": "\x93\xfa\x96\x7b b"} {
		tools, path := withFile(t, text)
		for _, verb := range []string{"Edit", "Write"} {
			result := tooltest.Run(t, tools, verb, args{"file_path": "f", "old_string": "b", "new_string": "é", "content": "é"})
			assert.Contains(t, result.Text, "keeps its encoding", name)
			assert.Equal(t, text, contents(t, path))
		}
	}
}

func TestEditNeedsOneMatch(t *testing.T) {
	tools, path := withFile(t, "aaa b b")
	for old, want := range map[string]string{"b": "more than once", "aa": "more than once", "c": "not in the file", "": "empty", "x": "the same"} {
		assert.Contains(t, tooltest.Run(t, tools, "Edit", args{"file_path": "f", "old_string": old, "new_string": "x"}).Text, want)
	}
	tooltest.Run(t, tools, "Edit", args{"file_path": "f", "old_string": "b", "new_string": "", "replace_all": true})
	assert.Equal(t, "aaa  ", contents(t, path))
}

func TestTheUsersChangeIsNeverOverwritten(t *testing.T) {
	tools, path := withFile(t, "one")
	edit := args{"file_path": "f", "old_string": "one", "new_string": "two", "content": "two"}
	tooltest.Run(t, tools, "Read", edit)
	waiting, err := tooltest.Prepare(t, tools, "Edit", edit)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("one, mine"), 0o600))

	assert.Contains(t, waiting.Run(t.Context(), "").Text, "changed by someone else")
	assert.Contains(t, tooltest.Run(t, tools, "Edit", edit).Text, "changed since you read it")
	assert.Contains(t, tooltest.Run(t, tools, "Write", edit).Text, "changed since you read it")
	tooltest.Run(t, tools, "Read", edit)
	tooltest.Run(t, tools, "Edit", edit)
	assert.Equal(t, "two, mine", contents(t, path))

	require.NoError(t, os.Chmod(path, 0o400))
	assert.Contains(t, tooltest.Run(t, tools, "Write", edit).Text, "read-only")
}

func TestAResumedConversationReadsAFileBeforeItReplacesIt(t *testing.T) {
	_, path := withFile(t, "mine")
	tools, write := Tools(tool.Place{Dir: filepath.Dir(path)}, nil, true), args{"file_path": "f", "content": "stale"}
	assert.Contains(t, tooltest.Run(t, tools, "Write", write).Text, "read it first")
	assert.Equal(t, "mine", contents(t, path))
	tooltest.Run(t, tools, "Read", write)
	assert.Contains(t, tooltest.Run(t, tools, "Write", write).Text, "Wrote")
}

func TestWrite(t *testing.T) {
	tools, path := withFile(t, "\ufeffold\r\n")
	tooltest.Run(t, tools, "Write", args{"file_path": "f", "content": "a\nb\n"})
	assert.Equal(t, "\ufeffa\r\nb\r\n", contents(t, path))
	tooltest.Run(t, tools, "Write", args{"file_path": "f-new/deep/g", "content": ""})
	assert.Empty(t, contents(t, path+"-new/deep/g"))
}

func FuzzReplace(f *testing.F) {
	f.Add("a\r\nb\na\r\r\n", "a", "x\ny")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		got, err := replace(text, old, replacement, true)
		if noCR := strings.NewReplacer("\r", "").Replace; err == nil {
			assert.Equal(t, noCR(strings.ReplaceAll(toLF(text), old, replacement)), noCR(got))
		}
	})
}
