package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc/sandbox/standin"
	"github.com/harnessd/harness/internal/proc/sandbox/warden"
)

// keepVacant notes a protected path that is missing. One that ends in a slash gets an empty folder as its stand-in, and one of
// the agent's own settings gets a file. Any other would need a file where git sees it, so it is left to the warden's patrol.
func (v *view) keepVacant(path, real string) {
	switch isFolder := strings.HasSuffix(path, "/"); {
	case isFolder || slices.Contains(v.neutral, path):
		v.standIns = append(v.standIns, standin.Place{Path: real, IsFile: !isFolder})
	default:
		v.watch.Absent = append(v.watch.Absent, real)
	}
}

// placeStandIns drops the stand-ins that a later rule has made needless, and adds the folders that the rest go in.
func (v *view) placeStandIns() {
	v.standIns = slices.DeleteFunc(v.standIns, func(place standin.Place) bool { return !v.changesHost(filepath.Dir(place.Path)) })
	for _, place := range v.standIns {
		v.watch.StandIns = append(v.watch.StandIns, place.Path)
		for folder := filepath.Dir(place.Path); v.changesHost(filepath.Dir(folder)) && standin.IsNeededAbove(folder); folder = filepath.Dir(folder) {
			v.standIns = append(v.standIns, standin.Place{Path: folder})
		}
	}
	slices.SortFunc(v.standIns, func(a, b standin.Place) int { return cmp.Compare(a.Path, b.Path) })
	v.standIns = slices.Compact(v.standIns)
}

// watchMounts lists the read-only folders in writable ones. The stand-ins must have been made.
func (v *view) watchMounts() {
	v.watch.StandIns = slices.DeleteFunc(v.watch.StandIns, func(path string) bool {
		// The loop makes its own folders again, and must not have them taken away.
		isLoops := filepath.Base(path) == ".ralph" || filepath.Base(filepath.Dir(path)) == ".ralph" && filepath.Base(path) != "ralph.toml"
		return exists(path) && (isLoops || !v.is(path, readable))
	})
	for path, r := range v.rules {
		if r.access != readable || r.from != "" || !v.changesHost(filepath.Dir(path)) || slices.Contains(v.watch.StandIns, path) {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			v.watch.Mounted = append(v.watch.Mounted, path)
		}
	}
}

// putBack undoes the moving aside of the user's own files, such as those that a pull has brought in place of their stand-ins.
func (p *Policy) putBack() {
	for _, folder := range append([]string{p.Dir}, p.Projects...) {
		real, _ := resolve(folder)
		for _, path := range SettingsIn(real) {
			path = filepath.Clean(path)
			for _, kept := range warden.MovedFrom(path) {
				if slices.ContainsFunc(p.PutBack, func(restore func(path, kept string) bool) bool { return restore(path, kept) }) {
					warden.Forget(kept)
					p.notify(path + " was moved aside, and is now back as your last commit has it.")
				}
			}
		}
	}
}

// RemoveAbandoned removes the stand-ins that a power cut has left in the policy's folders and in agents' own. Those in use stay.
func (p *Policy) RemoveAbandoned() {
	var paths []string
	for _, folder := range append([]string{p.Dir}, p.Projects...) {
		for _, path := range settingsIn(folder) {
			paths = append(paths, filepath.Clean(path), filepath.Dir(filepath.Clean(path)))
		}
	}
	for _, agent := range p.agents() {
		for _, path := range slices.Concat(agent.settings, agent.protected) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	standin.RemoveAbandoned(slices.DeleteFunc(paths, func(path string) bool { return path == p.Dir || slices.Contains(p.Projects, path) }))
}
