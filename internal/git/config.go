package git

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A configCache holds git's settings until one of the files that they come from changes.
type configCache struct {
	mu     sync.Mutex
	files  map[string]configFile
	values settings
}

// settings are git's, by their full names. They are shared, and so never changed.
type settings map[string]string

// A configFile is one of those files as it was last seen.
type configFile struct {
	info os.FileInfo // nil if it does not exist
	text string
}

func readConfigFile(path string) configFile {
	info, _ := os.Stat(path)
	return configFile{info, readLine(path)}
}

func (c *configCache) isCurrent() bool {
	for path, was := range c.files {
		if info, _ := os.Stat(path); sameVersion(was.info, info) {
			continue
		}
		now := readConfigFile(path)
		if now.text != was.text { // git writes the file anew for each branch that it deletes
			return false
		}
		c.files[path] = now
	}
	return c.values != nil
}

// inheritSettings spares a new worktree the reading of settings that can't differ from those of another work tree.
func (r *Repo) inheritSettings(other *Repo) {
	c := other.config
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.values.haveIncludes() && !c.values.isSet("extensions.worktreeconfig") {
		r.config = &configCache{files: maps.Clone(c.files), values: c.values}
	}
}

// ReadSettings spares the first command that needs git's settings the wait for them.
// Where they include other files they are read anew, since which of those hold can depend on the branch.
func (r *Repo) ReadSettings() {
	r.config.mu.Lock()
	if r.config.values.haveIncludes() {
		r.config.values = nil
	}
	r.config.mu.Unlock()
	r.settings()
}

func (s settings) haveIncludes() bool {
	for key := range s {
		if strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path") {
			return true
		}
	}
	return false
}

func (r *Repo) forgetSettings() {
	r.config.mu.Lock()
	defer r.config.mu.Unlock()
	r.config.values = nil
}

func (r *Repo) settings() settings {
	c := r.config
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCurrent() {
		return c.values
	}
	c.files, c.values = map[string]configFile{}, settings{}
	for _, path := range r.settingsFiles() {
		c.files[path] = readConfigFile(path)
	}
	out, err := runPlain(r.command([]string{"config", "-z", "--list", "--show-origin"}), "")
	if err != nil { // the next command says why
		c.values = nil
		return nil
	}
	for pair := range slices.Chunk(fields(out), 2) {
		name, isFile := strings.CutPrefix(pair[0], "file:")
		path := fspath.Resolve(r.Root, name)
		if _, known := c.files[path]; isFile && !known {
			c.files[path] = readConfigFile(path)
		}
		key, value, hasValue := strings.Cut(pair[len(pair)-1], "\n")
		if !hasValue {
			value = "true"
		}
		c.values[key] = value
	}
	return c.values
}

// settingsFiles returns where git looks for the user's and the repository's settings, whether or not there are any yet.
func (r *Repo) settingsFiles() []string {
	files := []string{filepath.Join(r.CommonDir, "config"), filepath.Join(r.GitDir, "config.worktree")}
	if own := proc.Getenv(r.env, "GIT_CONFIG_GLOBAL"); own != "" {
		return append(files, fspath.Resolve(r.Root, own))
	}
	return append(files, filepath.Join(proc.UserHome(r.env), ".gitconfig"), r.usersFile("config"))
}

// sameVersion reports whether a file that git replaces whole is as it was. A file that doesn't exist is nil.
func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

func (s settings) isSet(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(s[key]))
}

// pathSetting returns a setting that is a path, made absolute, or else fallback.
func (r *Repo) pathSetting(s settings, key, fallback string) string {
	path := s[key]
	if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "%") {
		path, _ = trimmed(runPlain(r.command([]string{"config", "--type=path", key}), ""))
	}
	return fspath.Resolve(r.Root, cmp.Or(path, fallback))
}

func (s settings) haveSection(names ...string) bool {
	for key := range s {
		section, rest, _ := strings.Cut(key, ".")
		if slices.Contains(names, section) && strings.Contains(rest, ".") {
			return true
		}
	}
	return false
}

// startPrograms reports whether git's work on files may start a filter, a driver, a signer or a fetch.
func (s settings) startPrograms() bool {
	return s.haveSection("filter", "merge", "diff", "submodule") || s.isSet("commit.gpgsign") || s.isSet("remote.origin.promisor")
}

// IgnoreFiles returns the files whose patterns hold in the whole work tree, before its own .gitignore.
func (r *Repo) IgnoreFiles() []string { return r.ignoreFiles(r.settings()) }

func (r *Repo) ignoreFiles(s settings) []string {
	return []string{r.pathSetting(s, "core.excludesfile", r.usersFile("ignore")), filepath.Join(r.CommonDir, "info", "exclude")}
}

func (r *Repo) usersFile(name string) string {
	return filepath.Join(cmp.Or(proc.Getenv(r.env, "XDG_CONFIG_HOME"), filepath.Join(proc.UserHome(r.env), ".config")), "git", name)
}

// IgnoresCase reports whether names that differ only in case match the same patterns.
func (r *Repo) IgnoresCase() bool { return r.settings().isSet("core.ignorecase") }
