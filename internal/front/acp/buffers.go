package acp

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

// buffers are the files of a session's editor, with the changes that are not saved.
type buffers struct {
	session *session
	able    acp.FileSystemCapabilities
}

// Read implements [agents.Buffers].
func (b buffers) Read(ctx context.Context, path string) (string, bool) {
	if !b.able.ReadTextFile {
		return "", false
	}
	file, err := b.session.conn.ReadTextFile(ctx, acp.ReadTextFileRequest{SessionId: b.session.id, Path: path})
	return file.Content, err == nil
}

// Write implements [agents.Buffers].
func (b buffers) Write(ctx context.Context, path, text string) error {
	if !b.able.WriteTextFile {
		return nil // the editor finds that the file has changed on disk, and asks its user
	}
	_, err := b.session.conn.WriteTextFile(ctx, acp.WriteTextFileRequest{SessionId: b.session.id, Path: path, Content: text})
	return err
}

// unsaved attaches the files that a prompt links to, where the editor's text is not that on disk. Another agent's tools see only the disk.
func (b buffers) unsaved(ctx context.Context, blocks []acp.ContentBlock) (attachments []protocol.Attachment) {
	const largest = 256 << 10
	for _, block := range blocks {
		path, _, _ := strings.Cut(pathOf(protocol.OrZero(block.ResourceLink).Uri), "#")
		if info, err := os.Stat(path); !filepath.IsAbs(path) || err == nil && (!info.Mode().IsRegular() || info.Size() > largest) {
			continue
		}
		saved, _ := textfile.ReadLF(path, largest) // a new file is not on disk yet
		if text, ok := b.Read(ctx, path); ok && len(text) <= largest && strings.ReplaceAll(text, "\r\n", "\n") != saved {
			attachments = append(attachments, protocol.Attachment{Type: protocol.AttachText, Path: path + ", with changes that are not saved yet", Text: text})
		}
	}
	return attachments
}
