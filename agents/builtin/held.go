package builtin

import (
	"slices"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// holdSettings keeps out of force what an unattended turn does to the project's settings, since the rules can't see into a script.
// A task's one turn needs none of this, as the loop puts those files back.
func (c *conversation) holdSettings() (release func()) {
	var releases []func()
	if c.config.PermissionMode == protocol.ModeUnattended && c.box == nil && !c.config.OneTurn {
		folders := slices.Concat([]string{c.settings.Project, c.config.Dir}, c.config.AddDirs)
		for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
			servers, config := settings.FilesOf(c.home, folder)
			if releases = append(releases, c.hold(servers)); !fspath.Same(config.Path, settings.UserFile(c.home)) {
				releases = append(releases, c.hold(config))
			}
		}
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// hold warns of a change when it is released. An earlier one was warned of when the settings were read.
func (c *conversation) hold(file settings.File) (release func()) {
	wasHeld := file.IsHeld()
	letGo, err := file.Hold()
	if err != nil {
		c.main.notice(protocol.LevelWarning, "If a command changes %s, the change will be in force at once, since no copy could be kept: %v.", file.Path, err)
		return func() {}
	}
	return func() {
		if letGo(); !wasHeld && file.IsHeld() {
			c.main.notice(protocol.LevelWarning, "%v", file.Warning(c.settings.Trusted))
		}
	}
}
