package builtin

import (
	"strings"
	"unicode/utf8"

	"github.com/harnessd/harness/protocol"
)

// A liveOutput passes on what a running command prints. It holds back half a character, and what may be the start of a key.
type liveOutput struct {
	*worker
	toolID string
	held   string
}

func (o *liveOutput) Write(data []byte) (int, error) {
	text := o.keys.String(o.held + string(data))
	whole := len(text)
	for start := max(0, len(text)-utf8.UTFMax+1); start < whole; start++ {
		if !utf8.FullRuneInString(text[start:]) {
			whole = start
		}
	}
	safe, _ := o.keys.Cut(text[:whole])
	o.held = text[len(safe):]
	o.emit(safe)
	return len(data), nil
}

func (o *liveOutput) flush() { o.emit(o.held) }

func (o *liveOutput) emit(text string) {
	if text != "" {
		o.host.Emit(protocol.ToolOutput{ToolID: o.toolID, Text: strings.ToValidUTF8(text, "\uFFFD")})
	}
}
