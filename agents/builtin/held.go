package builtin

import (
	"slices"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// watchSettings is called as a turn begins. The rules keep an unattended edit from the project's settings, but can't see what a script does.
// The function that it returns keeps any such change out of force, and tells the user.
func (c *conversation) watchSettings() (check func()) {
	if c.config.PermissionMode != protocol.ModeUnattended || c.box != nil {
		return func() {}
	}
	var watches []func() (string, error)
	folders := slices.Concat([]string{c.settings.Project, c.config.Dir}, c.config.AddDirs)
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		servers, config := settings.FilesOf(c.home, folder)
		watches = append(watches, servers.Watch())
		// After a task's one turn, the loop itself puts this file back, and knows which changes were the user's.
		if !c.config.OneTurn && !fspath.Same(config.Path, settings.UserFile(c.home)) {
			watches = append(watches, config.Watch())
		}
	}
	return func() {
		for _, holdIfChanged := range watches {
			if warning, err := holdIfChanged(); err != nil {
				c.main.notice(protocol.LevelError, "The project's settings were changed during this turn, and are in force since their earlier version could not be kept: %v. Check .harness and .mcp.json.", err)
			} else if warning != "" {
				c.main.notice(protocol.LevelWarning, "%s", warning)
			}
		}
	}
}
