package cli

import (
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// Distrusted returns the folders whose own set-up must be left out. There are none in a mode that asks about nothing,
// or in the agent's own interface, where its own rules hold.
func Distrusted(config agents.Config) []string {
	if config.PermissionMode == protocol.ModeBypass || config.PermissionMode == protocol.ModeUnattended || config.Transport == protocol.TransportPTY {
		return nil
	}
	return config.Untrusted
}

// Existing returns the paths of those of the names that are in any of the folders.
func Existing(folders []string, names ...string) (paths []string) {
	for _, folder := range folders {
		for _, name := range names {
			if fspath.Exists(filepath.Join(folder, name)) {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	return paths
}

// AnnounceLeftOut tells the user which of a folder's files the agent goes without, if any.
func (c *Conversation) AnnounceLeftOut(dir string, paths []string) {
	if len(paths) == 0 {
		return
	}
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i], _ = filepath.Rel(dir, path) // both are absolute
	}
	c.Announce(c.Name() + " goes without what is set up in " + strings.Join(names, " and ") +
		", which could act without asking. To use it, run `harness trust` in " + dir + ".")
}
