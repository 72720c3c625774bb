package cli

import (
	"os"
	"path/filepath"

	"github.com/harnessd/harness/protocol"
)

// Scratch writes a private file that lasts as long as the program, and returns its
// path. It is for what is too long or too secret to go on a command line.
func (c *Conversation) Scratch(name string, data []byte) (string, error) {
	if c.scratch == "" {
		dir, err := os.MkdirTemp(c.Program.temp(), "harness-agent-")
		if err != nil {
			return "", protocol.Errorf(protocol.ErrAgentUnavailable, "%s needs a temporary folder: %v", c.Name(), err)
		}
		c.scratch = dir
	}
	path := filepath.Join(c.scratch, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return "", protocol.Errorf(protocol.ErrAgentUnavailable, "%s needs a temporary file: %v", c.Name(), err)
	}
	return path, nil
}

func (c *Conversation) removeScratch() {
	if c.scratch != "" {
		_ = os.RemoveAll(c.scratch)
		c.scratch = ""
	}
}
