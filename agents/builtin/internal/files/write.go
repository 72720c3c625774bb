package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

const (
	largestChange = 1 << 20 // of the texts in an event, and of those that are compared for a diff
	largestDiff   = 8000
)

// writing makes one step of the check and the write, for sub-agents that work on one file.
var writing sync.Mutex

// A version is a file as it was when a change to it was worked out.
type version struct {
	path, real string
	exists     bool
	data       []byte // on disk
	unsaved    bool   // the editor has other text
	text       string // the editor's, in that case
	encoding   textfile.Encoding
}

func (f *files) current(name string) (*version, error) {
	v := &version{path: f.place.Abs(name)}
	v.real = fspath.Real(v.path)
	data, err := load(f.place, v.real)
	if errors.Is(err, fs.ErrNotExist) {
		return v, nil
	}
	if err != nil {
		return nil, err
	}
	v.data = data
	data, v.unsaved = f.unsaved(v.path, data)
	if seen, ok := f.seen.Load(v.real); ok && seen != sha256.Sum256(data) {
		return nil, fmt.Errorf("%s has changed since you read it: read it again first", name)
	}
	var isText bool
	if v.text, v.encoding, isText = decode(data); !isText {
		return nil, fmt.Errorf("%s is a binary file, and can't be changed as text", name)
	}
	if !utf8.ValidString(v.text) {
		return nil, fmt.Errorf("%s is in neither UTF-8 nor UTF-16, and this tool would mix UTF-8 into it: "+
			"change it with a command that keeps its encoding, or ask the user whether to convert it", name)
	}
	v.exists = true
	return v, nil
}

type writeInput struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
}

func (f *files) prepareWrite(in writeInput) (*tool.Call, error) {
	old, err := f.current(in.Path)
	if err != nil {
		return nil, err
	}
	if _, seen := f.seen.Load(old.real); f.resumed && old.exists && !seen {
		return nil, fmt.Errorf("%s may have changed since you last saw it: read it first", in.Path)
	}
	return f.change("Write", old, withEndingsOf(old.text, in.Content)), nil
}

// withEndingsOf gives text the line ending CRLF if every line of old has it.
func withEndingsOf(old, text string) string {
	if crlf := strings.Count(old, "\r\n"); crlf > 0 && crlf == strings.Count(old, "\n") {
		return strings.ReplaceAll(toLF(text), "\n", "\r\n")
	}
	return text
}

type editInput struct {
	Path       string `json:"file_path"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

func (f *files) prepareEdit(in editInput) (*tool.Call, error) {
	old, err := f.current(in.Path)
	if err != nil {
		return nil, err
	}
	if !old.exists {
		return nil, fmt.Errorf("%s does not exist: create it with Write", in.Path)
	}
	text, err := replace(old.text, toLF(in.Old), toLF(in.New), in.ReplaceAll)
	if err != nil {
		return nil, err
	}
	return f.change("Edit", old, text), nil
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// replace matches whatever the line endings. It leaves every byte outside a match
// as it was, and gives new lines the ending of the line where the match starts.
func replace(text, old, replacement string, all bool) (string, error) {
	plain := toLF(text)
	switch first := strings.Index(plain, old); {
	case old == "":
		return "", errors.New("old_string is empty: give the text to replace, or use Write")
	case old == replacement:
		return "", errors.New("old_string and new_string are the same")
	case first < 0:
		return "", errors.New("old_string is not in the file: read it, and copy the text exactly, with its indentation")
	case !all && strings.Contains(plain[first+1:], old):
		return "", errors.New("old_string occurs more than once: add the lines around it, or set replace_all")
	}
	var out strings.Builder
	crlf, lineEnd, at := strings.Contains(text, "\r\n"), -1, 0
	pieces := strings.Split(plain, old)
	for _, kept := range pieces[:len(pieces)-1] {
		start := advance(text, at, len(kept))
		out.WriteString(text[at:start])
		if lineEnd < start {
			lineEnd = len(text)
			if n := strings.IndexByte(text[start:], '\n'); n >= 0 {
				lineEnd = start + n
				crlf = strings.HasSuffix(text[:lineEnd], "\r")
			}
		}
		if crlf {
			out.WriteString(strings.ReplaceAll(replacement, "\n", "\r\n"))
		} else {
			out.WriteString(replacement)
		}
		at = advance(text, start, len(old))
	}
	return out.String() + text[at:], nil
}

// advance returns the offset n bytes after at, counting CRLF as one.
func advance(text string, at, n int) int {
	for range n {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

func (f *files) change(verb string, old *version, text string) *tool.Call {
	shown := f.place.Show(old.path)
	change := protocol.Change{Path: shown, NewText: &text}
	if old.exists {
		change.OldText = &old.text
	}
	if max(len(old.text), len(text)) > largestChange {
		change = protocol.Change{Path: shown, Omitted: "too large"}
	}
	return &tool.Call{Effect: tool.Writes, Subject: old.path, Title: verb + " " + shown, Changes: []protocol.Change{change},
		Run: func(ctx context.Context, _ string) tool.Result {
			if now, _ := f.unsaved(old.path, old.data); old.exists && f.buffers != nil && !bytes.Equal(now, old.encoding.Encode([]byte(old.text))) {
				return tool.Failf("%s has just been changed in the editor: read it again first", old.path)
			}
			data := old.encoding.Encode([]byte(text))
			if err := old.replaceWith(f.place, data); err != nil {
				return tool.Failf("%v", err)
			}
			f.seen.Store(old.real, sha256.Sum256(data))
			if old.unsaved {
				if err := f.buffers.Write(ctx, old.path, text); err != nil {
					return tool.Failf("%s was written, but the editor still has its older text (%v): tell the user to reload it.", shown, err)
				}
			}
			if verb == "Write" || change.Omitted != "" {
				return tool.Result{Text: fmt.Sprintf("Wrote %s (%d bytes).", shown, len(data))}
			}
			return tool.Result{Text: quote.CutMiddle(udiff.Unified(shown, shown, toLF(old.text), toLF(text)), largestDiff)}
		}}
}

// replaceWith writes by rename, unless the file changed while the user was being asked.
func (v *version) replaceWith(place tool.Place, data []byte) error {
	writing.Lock()
	defer writing.Unlock()
	now, err := load(place, v.real)
	if fspath.Real(v.path) != v.real || v.exists != (err == nil) || !bytes.Equal(now, v.data) {
		return fmt.Errorf("%s has just been changed by someone else: read it again first", v.path)
	}
	if !v.exists {
		return place.Replace(v.real, func(path string) error { return maybe.WriteFile(path, data, 0o666) })
	}
	info, err := os.Stat(v.real)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o222 == 0 {
		return fmt.Errorf("%s is read-only", v.path)
	}
	return place.Replace(v.real, func(path string) error {
		if err := maybe.WriteFile(path, data, info.Mode().Perm()); err != nil {
			return err
		}
		return place.Reach(v.real, func(written string) error {
			if fspath.Real(written) != v.real { // the mode is not to be given to what a link leads to
				return nil
			}
			restoreOwner(written, info)
			return os.Chmod(written, info.Mode())
		})
	})
}
