package files

import (
	"context"
	"strings"
	"time"
)

// editorPatience bounds a wait for the editor, after which what is on disk counts.
const editorPatience = 5 * time.Second

// unsaved returns a file as it would be if the editor saved it, and whether that differs from what is on disk.
func (f *files) unsaved(path string, onDisk []byte) (data []byte, differs bool) {
	if f.buffers == nil {
		return onDisk, false
	}
	saved, encoding, isText := decode(onDisk)
	if !isText {
		return onDisk, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), editorPatience)
	defer cancel()
	text, open := f.buffers.Read(ctx, path)
	if text = strings.TrimPrefix(text, "\ufeff"); !open || toLF(text) == toLF(saved) {
		return onDisk, false
	}
	return encoding.Encode([]byte(withEndingsOf(saved, text))), true
}
