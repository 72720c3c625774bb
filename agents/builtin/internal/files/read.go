// Package files holds the tools Read, Write and Edit.
package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

const (
	largestFile  = 32 << 20
	defaultLines = 2000
	longestLine  = 2000
	largestRead  = 100_000
)

type files struct {
	place   tool.Place
	buffers agents.Buffers // nil unless an editor shares them
	resumed bool
	seen    sync.Map // the hash of each file as the model last knew it, by its real path
}

// Tools returns Read, Write and Edit, which share what the model has seen. In a resumed conversation, that is not all that it remembers.
func Tools(place tool.Place, buffers agents.Buffers, resumed bool) []tool.Tool {
	f := &files{place: place, buffers: buffers, resumed: resumed}
	return []tool.Tool{
		tool.New("Read", protocol.ToolRead, "Read a text file, with line numbers, or look at an image.", `{"type": "object", "properties": {
			"file_path": {"type": "string"},
			"offset": {"type": "integer", "description": "First line, from 1"},
			"limit": {"type": "integer", "description": "Number of lines; default 2000"}
		}, "required": ["file_path"]}`, f.prepareRead),
		tool.New("Write", protocol.ToolEdit, "Create a file, or replace all of one. Makes its folders.", `{"type": "object", "properties": {
			"file_path": {"type": "string"},
			"content": {"type": "string"}
		}, "required": ["file_path", "content"]}`, f.prepareWrite),
		tool.New("Edit", protocol.ToolEdit, "Replace old_string, which must occur exactly once in the file unless replace_all is set. Leave out Read's line numbers.", `{"type": "object", "properties": {
			"file_path": {"type": "string"},
			"old_string": {"type": "string"},
			"new_string": {"type": "string"},
			"replace_all": {"type": "boolean"}
		}, "required": ["file_path", "old_string", "new_string"]}`, f.prepareEdit),
	}
}

type readInput struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func (f *files) prepareRead(in readInput) (*tool.Call, error) {
	path := f.place.Abs(in.Path)
	return &tool.Call{Effect: tool.Reads, Subject: path, Title: "Read " + f.place.Show(path), Run: func(context.Context, string) tool.Result {
		data, err := load(f.place, path)
		if err != nil {
			return tool.Failf("%v", err)
		}
		data, _ = f.unsaved(path, data)
		f.seen.Store(fspath.Real(path), sha256.Sum256(data))
		return render(data, max(in.Offset, 1), cmp.Or(max(in.Limit, 0), defaultLines))
	}}, nil
}

// load refuses what is not a plain file, since a pipe or a device may never end.
func load(place tool.Place, path string) (data []byte, err error) {
	err = place.Reach(path, func(reached string) error {
		info, err := os.Stat(reached)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a folder: list it with Glob", path)
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", path)
		case info.Size() > largestFile:
			return fmt.Errorf("%s is over 32 MiB: work on a part of it with Bash", path)
		}
		data, err = os.ReadFile(reached)
		return err
	})
	return data, err
}

func decode(data []byte) (text string, encoding textfile.Encoding, isText bool) {
	decoded, encoding, err := textfile.Decode(data)
	return string(decoded), encoding, err == nil && bytes.IndexByte(decoded, 0) < 0
}

func render(data []byte, first, limit int) tool.Result {
	mimeType := http.DetectContentType(data)
	if tool.IsImage(mimeType) {
		if len(data) > tool.MaxImage {
			return tool.Failf("The image has %d bytes, and the limit is %d: scale it down first.", len(data), tool.MaxImage)
		}
		image := protocol.Part{Type: protocol.AttachImage, MIMEType: mimeType, Data: data}
		return tool.Result{Text: fmt.Sprintf("An image (%s, %d bytes).", mimeType, len(data)), Images: protocol.Content{image}}
	}
	text, _, isText := decode(data)
	if !isText {
		return tool.Failf("This is a binary file (%s, %d bytes), which can't be shown as text.", mimeType, len(data))
	}
	var out strings.Builder
	total, last := 0, 0
	for line := range strings.Lines(text) {
		if total++; total >= first && total-first < limit && out.Len() < largestRead {
			last = total
			fmt.Fprintf(&out, "%d\t%s\n", total, quote.CutEnd(strings.TrimRight(line, "\r\n"), longestLine))
		}
	}
	switch {
	case total == 0:
		return tool.Result{Text: "The file is empty."}
	case last == 0:
		return tool.Failf("The file has only %d lines.", total)
	case last < total:
		fmt.Fprintf(&out, "[%d more lines: go on with offset %d]\n", total-last, last+1)
	}
	return tool.Result{Text: strings.ToValidUTF8(out.String(), "\uFFFD")}
}
