package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/standin"
	"github.com/harnessd/harness/internal/proc/sandbox/warden"
	"github.com/harnessd/harness/internal/text/fspath"
)

// An access is what a sandbox may do with a path, and with all below it that has no rule of its own.
type access int

const (
	readable access = iota
	writable
	emptied // it starts empty, and what is written there is thrown away
	hidden
)

type rule struct {
	access access
	from   string // what is shown here, if it is not the path itself
}

// A view is the file system as one process will see it. Its paths have no links in them.
type view struct {
	resolver
	rules map[string]rule
	links map[string]string // the symlinks on the way to what is shown
	watch warden.Watch

	standIns []standin.Place // must be made first
	neutral  []string        // the protected files whose stand-ins are files
}

func newView() *view {
	return &view{resolver: resolver{}, rules: map[string]rule{}, links: map[string]string{}, watch: warden.Watch{Links: map[string]string{}}}
}

// at returns the rule that holds at path, and the path that has it.
func (v *view) at(path string) (rule, string) {
	for ; ; path = filepath.Dir(path) {
		if r, found := v.rules[path]; found || path == filepath.Dir(path) {
			return r, path
		}
	}
}

func (v *view) is(path string, access access) bool {
	r, _ := v.at(path)
	return r.access == access
}

// changesHost reports whether what is written at path is written to the real one.
func (v *view) changesHost(path string) bool {
	r, _ := v.at(path)
	return r.access == writable && r.from == ""
}

// view works out the rules. Where two are for the same path, the later one wins.
func (b *Box) view(program string, env []string) *view {
	p, v := &b.policy, newView()
	v.set(emptied, p.emptied()...)
	v.set(hidden, append(p.credentials(), p.Home)...)
	for _, other := range p.agents() {
		if !slices.Contains(other.programs, p.Agent) {
			v.set(hidden, slices.Concat(other.state, other.copied, other.settings)...)
		}
	}
	granted := slices.Concat([]string{p.Dir, b.Temp()}, p.Projects, b.caches, b.needs.state, p.paths(p.Writable))
	v.grant(writable, granted, granted)
	v.grant(readable, granted, slices.Concat(b.needs.borrowed, p.paths(p.Readable)))
	// A project may add to what is hidden, and must not take the user's rules away from the agent by that.
	agentsRules := slices.Concat(b.needs.settings, b.needs.protected)
	for _, path := range p.HiddenPaths() {
		if !slices.ContainsFunc(agentsRules, func(rules string) bool { return fspath.Within(v.real(path), v.real(rules)) }) {
			v.set(hidden, path)
		}
	}
	v.grant(writable, granted, b.needs.state)
	v.grant(readable, granted, agentsRules)
	paths := filepath.SplitList(proc.Getenv(env, "PATH"))
	v.show(slices.Concat(p.shown(), paths, []string{program}))
	v.set(emptied, b.needs.private...)
	for _, mount := range slices.Concat(b.mounts, p.Mounts) {
		if real, _ := v.resolve(mount.To); real != "" {
			v.rules[real] = rule{access: map[bool]access{true: writable}[mount.Writable], from: mount.From}
		}
	}
	v.neutral = p.neutralFiles(agentsRules)
	protected := slices.Concat(p.Protected, agentsRules)
	for _, folder := range append([]string{p.Dir}, p.Projects...) {
		protected = append(protected, settingsIn(folder)...)
	}
	if extra := proc.Getenv(p.Env, "RALPH_CONFIG"); extra != "" {
		protected = append(protected, p.path(extra)+"/")
	}
	for _, folder := range filepath.SplitList(proc.Getenv(p.Env, "PATH")) {
		if v.changesHost(v.real(folder)) && exists(folder) {
			protected = append(protected, under(folder, "git/", "bwrap/")...)
		} else { // A stand-in would keep a tool from making a missing .venv or node_modules afresh.
			protected = append(protected, under(folder, "git", "bwrap")...)
		}
	}
	for _, path := range protected {
		v.protect(path, true)
	}
	for _, path := range p.readOnly() {
		if path != p.Dir {
			v.protect(path, false)
		}
	}
	for _, folder := range p.paths(p.Writable) {
		v.protect(folder+"/.git", false)
	}
	v.layer(slices.Concat(p.Layered, b.needs.layered), p.Omitted)
	v.hideSockets()
	v.placeStandIns()
	v.pin()
	v.watchLinks(slices.Concat(p.Plain, p.instructions()))
	return v
}

func (v *view) real(path string) string {
	real, _ := v.resolve(path)
	return real
}

func leadsTo(path, folder string) bool {
	real, _ := resolve(path)
	return fspath.Within(real, folder)
}

func (v *view) set(access access, paths ...string) {
	for _, path := range paths {
		if real, links := v.resolve(path); real != "" && real != "/" {
			v.rules[real] = rule{access: access}
			maps.Copy(v.links, links)
		}
	}
}

// grant passes over a path that leads through a link which an earlier process in the sandbox could have made.
// To make a path readable only uncovers it, and takes no right away.
func (v *view) grant(access access, changeable, paths []string) {
	var folders []string
	for _, path := range changeable {
		if real, _ := v.resolve(path); real != "" {
			folders = append(folders, real)
		}
	}
	for _, path := range paths {
		real, links := v.resolve(path)
		if access == readable && !v.is(real, hidden) && !v.is(real, emptied) {
			maps.Copy(v.links, links) // the way to it may be hidden
			continue
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(links)), func(link string) bool { return fspath.Within(link, folders...) }) {
			v.set(access, path)
		}
	}
}

// show brings back what would go with an emptied folder. It uncovers nothing that is hidden.
func (v *view) show(paths []string) {
	for _, path := range paths {
		real, links := v.resolve(path)
		if real == "" || !exists(real) {
			continue
		}
		maps.Copy(v.links, links)
		if r, at := v.at(real); r.access == emptied && at != real {
			v.rules[real] = rule{access: readable}
		}
	}
}

// protect makes a path read only. With always, one that is not there must stay away.
func (v *view) protect(path string, always bool) {
	real, links := v.resolve(path)
	for link, target := range links {
		if v.changesHost(link) {
			v.watch.Links[link] = target
		}
	}
	if real == "" || !v.changesHost(real) {
		return
	}
	if exists(real) || always {
		v.rules[real] = rule{access: readable}
	}
	if always && standin.IsVacant(real) {
		v.keepVacant(path, real)
	}
}

func (v *view) layer(folders, omitted []string) {
	for _, folder := range folders {
		real, _ := v.resolve(folder)
		entries, err := os.ReadDir(real)
		if err != nil || v.is(real, hidden) || v.is(real, emptied) {
			continue
		}
		v.rules[real] = rule{access: emptied}
		for _, entry := range entries {
			path := filepath.Join(real, entry.Name())
			if _, ruled := v.rules[path]; ruled || slices.Contains(omitted, entry.Name()) {
				continue
			}
			if target, err := os.Readlink(path); err == nil {
				v.links[path] = target
			} else {
				v.rules[path] = rule{access: readable}
			}
		}
	}
}

// hideSockets hides those that programs outside are listening on, since a read-only mount does not keep anyone from connecting.
func (v *view) hideSockets() {
	table, _ := os.ReadFile("/proc/net/unix") // a system without it has no sandbox
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		_, name, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !named || seen[name] {
			continue
		}
		seen[name] = true
		real, _ := v.resolve("/" + name)
		if info, err := os.Lstat(real); err == nil && info.Mode().Type() == os.ModeSocket && !v.is(real, emptied) && !v.is(real, hidden) {
			v.rules[real] = rule{access: hidden}
		}
	}
}

// pin makes a mount of each writable folder above a guarded path, since a mount can't be renamed to make room for another.
func (v *view) pin() {
	for _, path := range slices.Concat(slices.Collect(maps.Keys(v.rules)), slices.Collect(maps.Keys(v.watch.Links))) {
		if slices.Contains(v.watch.Absent, path) { // files can't be renamed from one mount to another, so there are no more than are needed
			continue
		}
		for folder := filepath.Dir(path); v.changesHost(folder) && folder != "/"; folder = filepath.Dir(folder) {
			v.rules[folder] = rule{access: writable}
		}
	}
}

func (v *view) watchLinks(paths []string) {
	for _, path := range paths {
		folder, _ := v.resolve(filepath.Dir(path))
		if path = filepath.Join(folder, filepath.Base(path)); v.changesHost(path) {
			v.watch.Plain = append(v.watch.Plain, path)
		}
	}
	for path, r := range v.rules {
		if r.access != writable && fspath.Within(path, v.watch.Plain...) {
			v.watch.Skipped = append(v.watch.Skipped, path)
		}
	}
	v.watch.NoteLinks()
}
