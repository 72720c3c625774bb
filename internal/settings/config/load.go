package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Schema returns the keys of ralph.toml.
func Schema() tomlfile.Schema { return tomlfile.SchemaOf[Config]() }

// Resolve returns where a path from the settings points, for the project in dir.
func Resolve(dir, path string) string { return fspath.Resolve(dir, path) }

// Load returns the settings in those of paths that exist.
func Load(paths ...string) (*Config, error) {
	var files []*tomlfile.Document
	for _, path := range paths {
		file, err := Schema().Read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return From(files...)
}

// From returns the settings that files give. Later ones win. An error names the file, the line and the cure.
func From(files ...*tomlfile.Document) (*Config, error) {
	c := Default()
	for _, file := range files {
		for _, warning := range file.Warnings {
			if warning.Kind == tomlfile.Duplicate { // there is no telling which budget or gate was meant
				return nil, warning
			}
			c.Ignored = append(c.Ignored, Key{warning.File, warning.Line, warning.Key.String()})
		}
		if err := file.Decode(c); err != nil {
			return nil, err
		}
	}
	// The keys that [loop.modes.NAME] sets, and only those, are laid over [loop].
	mode := c.Loop.Mode
	for _, file := range files {
		if err := file.Decode(&c.Loop, "loop", "modes", mode); err != nil {
			return nil, err
		}
	}
	c.Loop.Mode = mode
	c.normalize()
	name, cure := c.firstFault()
	if name == "" {
		return c, nil
	}
	inMode := "loop.modes." + mode + strings.TrimPrefix(name, "loop")
	if slices.ContainsFunc(files, func(file *tomlfile.Document) bool { return file.Line(strings.Split(inMode, ".")) > 0 }) {
		name = inMode
	}
	return nil, badValue(files, name, cure)
}

func (c *Config) normalize() {
	synonyms := map[string]string{"md": "markdown", "yml": "yaml", "bd": TrackerBeads, "github": TrackerGitHub, "gitea": TrackerGitea, "per_task": BranchPerTask}
	for _, word := range []*string{&c.Tracker.Kind, &c.Git.BranchStrategy, &c.Parallel.Strategy, &c.Parallel.MergePolicy} {
		*word = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(*word)), "-", "_")
		*word = cmp.Or(synonyms[*word], *word)
	}
	c.Forge.Kind = strings.ToLower(strings.TrimSpace(c.Forge.Kind))
	c.Gates.Commands = slices.DeleteFunc(c.Gates.Commands, func(line string) bool { return strings.TrimSpace(line) == "" })
	// ralph-gold's scaffold names a folder inside the repository, which nobody chose.
	if c.Parallel.WorktreeRoot == ".ralph/worktrees" {
		c.Parallel.WorktreeRoot = ""
	}
	maps.DeleteFunc(c.Runners, func(name string, r Runner) bool {
		return r.IsStock(name) && r.Format == "" && r.Transport == "" && len(r.Env) == 0
	})
}

// badValue returns a fault at the last line that sets name, or else at the table that should hold it.
func badValue(files []*tomlfile.Document, name, cure string) error {
	key := tomlfile.Key(strings.Split(name, "."))
	for depth := len(key); depth > 0; depth-- {
		for _, file := range slices.Backward(files) {
			if file.Line(key[:depth]) > 0 {
				return file.About(key, tomlfile.BadValue, name+" "+cure)
			}
		}
	}
	return files[len(files)-1].About(key, tomlfile.BadValue, name+" "+cure)
}
