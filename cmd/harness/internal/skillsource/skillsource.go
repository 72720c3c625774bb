// Package skillsource finds skills in a folder or a git repository, and installs them.
package skillsource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/skills"
)

const (
	cloneTime    = 2 * time.Minute
	largestSkill = 32 << 20
)

// A Source is a folder of skills, or a clone of a repository of them.
type Source struct {
	Skills   []skills.Skill
	Problems []error // each costs one skill
	clone    string
}

// isURL reports whether address is one that git clones.
func isURL(address string) bool {
	host, _, hasPath := strings.Cut(address, ":")
	return strings.Contains(address, "://") || hasPath && strings.Contains(host, "@")
}

// Open finds the skills at an address, at any depth. The source must be closed.
func Open(ctx context.Context, at scope.Scope, address string) (*Source, error) {
	s := &Source{}
	root, err := s.fetch(ctx, at, address)
	if err == nil {
		err = filepath.WalkDir(root, s.visit)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) fetch(ctx context.Context, at scope.Scope, address string) (root string, err error) {
	if !isURL(address) {
		if rest, ok := strings.CutPrefix(address, "~/"); ok {
			address = filepath.Join(proc.UserHome(at.Env), rest)
		}
		if filepath.Base(address) == skills.FileName {
			address = filepath.Dir(address)
		}
		return filepath.EvalSymlinks(config.Resolve(at.Dir, address))
	}
	if s.clone, err = os.MkdirTemp("", "harness-skills-"); err != nil {
		return "", err
	}
	// A skill at the root, if it gives no name, has the repository's.
	root = filepath.Join(s.clone, filepath.Base("/"+strings.TrimSuffix(filepath.Base(address), ".git")))
	ctx, cancel := context.WithTimeout(ctx, cloneTime)
	defer cancel()
	_, err = proc.Output(ctx, proc.Command{
		Argv: []string{"git", "-c", "core.symlinks=false", "clone", "--quiet", "--depth=1", "--", address, root},
		Env:  proc.Setenv(proc.WithoutRepository(at.Env), "GIT_TERMINAL_PROMPT=0"),
	}, nil)
	return root, err
}

func (s *Source) visit(path string, entry fs.DirEntry, err error) error {
	if err != nil || !entry.IsDir() {
		return err
	}
	if entry.Name() == ".git" || entry.Name() == "node_modules" {
		return fs.SkipDir
	}
	switch skill, err := skills.Read(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		s.Problems = append(s.Problems, err)
	default:
		s.Skills = append(s.Skills, skill)
	}
	return fs.SkipDir
}

// Close removes the clone, if there is one.
func (s *Source) Close() { _ = os.RemoveAll(s.clone) }

// Install copies a skill into folder, whole or not at all, and returns its new place.
// One that is there already is an error that matches [fs.ErrExist], unless it is to be replaced.
func Install(skill skills.Skill, folder string, replace bool) (string, error) {
	target := filepath.Join(folder, skill.Name)
	if _, err := os.Lstat(target); err == nil && !replace {
		return target, fs.ErrExist
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	stage, err := os.MkdirTemp(folder, ".install-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	fresh, old := filepath.Join(stage, "new"), filepath.Join(stage, "old")
	if err := copySkill(skill.Dir, fresh, stage); err != nil {
		return "", fmt.Errorf("%s was not installed: %w", skill.Name, err)
	}
	if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := os.Rename(fresh, target); err != nil {
		_ = os.Rename(old, target) // there may have been none
		return "", err
	}
	return target, nil
}

// copySkill refuses links, through which a skill could have any of the user's files read.
func copySkill(from, to, stage string) error {
	var size int64
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimPrefix(path, from))
		size += info.Size()
		switch {
		case entry.IsDir() && (entry.Name() == ".git" || path == stage):
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is a link or a device: put a plain file in its place", path)
		case size > largestSkill:
			return fmt.Errorf("it holds over %d MiB", largestSkill>>20)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, data, 0o644|info.Mode()&0o111)
	})
}
