package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A configCache holds git's settings until the repository's own config file changes.
type configCache struct {
	mu     sync.Mutex
	file   os.FileInfo
	values map[string]string
}

// ReadSettings spares the first command that needs git's settings the wait for them.
func (r *Repo) ReadSettings() { r.settings() }

func (r *Repo) settings() map[string]string {
	c := r.config
	c.mu.Lock()
	defer c.mu.Unlock()
	file, _ := os.Stat(filepath.Join(r.CommonDir, "config"))
	if c.values != nil && sameVersion(c.file, file) {
		return c.values
	}
	out, _ := runPlain(r.command([]string{"config", "-z", "--list"}), "") // if git can't read them, the next command says so
	c.file, c.values = file, map[string]string{}
	for _, entry := range fields(out) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		c.values[key] = value
	}
	return c.values
}

// sameVersion reports whether a file that git replaces whole is as it was. A file that doesn't exist is nil.
func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

func (r *Repo) isSet(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(r.settings()[key]))
}

// pathSetting returns a setting that is a path, made absolute, or else fallback.
func (r *Repo) pathSetting(key, fallback string) string {
	path := r.settings()[key]
	if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "%") {
		path, _ = trimmed(runPlain(r.command([]string{"config", "--type=path", key}), ""))
	}
	return fspath.Resolve(r.Root, cmp.Or(path, fallback))
}

func (r *Repo) hasSection(names ...string) bool {
	for key := range r.settings() {
		section, rest, _ := strings.Cut(key, ".")
		if slices.Contains(names, section) && strings.Contains(rest, ".") {
			return true
		}
	}
	return false
}

// startsPrograms reports whether git's work on files may start a filter, a driver, a signer or a fetch.
func (r *Repo) startsPrograms() bool {
	return r.hasSection("filter", "merge", "diff", "submodule") || r.isSet("commit.gpgsign") || r.isSet("remote.origin.promisor")
}

// IgnoreFiles returns the files whose patterns hold in the whole work tree, before its own .gitignore.
func (r *Repo) IgnoreFiles() []string {
	return []string{r.pathSetting("core.excludesfile", r.usersFile("ignore")), filepath.Join(r.CommonDir, "info", "exclude")}
}

func (r *Repo) usersFile(name string) string {
	return filepath.Join(cmp.Or(proc.Getenv(r.env, "XDG_CONFIG_HOME"), filepath.Join(proc.UserHome(r.env), ".config")), "git", name)
}

// IgnoresCase reports whether names that differ only in case match the same patterns.
func (r *Repo) IgnoresCase() bool { return r.isSet("core.ignorecase") }
