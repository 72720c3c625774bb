// Package git is the one place that finds a repository and runs git in it.
// It never stashes, resets or cleans a user's work tree, and it moves their branch only from where it last saw it.
package git

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A Repo is one work tree of a git repository. Paths in it are relative to Root, with slashes.
type Repo struct {
	Root      string
	GitDir    string // this work tree's own
	CommonDir string // shared by all the repository's work trees

	env     []string
	timeout time.Duration
	config  *configCache
	index   *indexCache
	status  *statusCache
	ours    bool // it is a worktree of the loop's, in which the user does nothing

	sandbox *sandbox.Policy // of its hooks; nil for none
	project string          // the folder of that policy, from Root
}

// At returns the work tree whose top is dir, or nil. An empty .git, such as Codex's sandbox leaves, is none.
func At(dir string) *Repo {
	gitDir := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(readLine(gitDir), "gitdir: "); ok {
		gitDir = fspath.Resolve(dir, target)
	}
	if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); err != nil {
		return nil
	}
	commonDir := fspath.Resolve(gitDir, readLine(filepath.Join(gitDir, "commondir")))
	return &Repo{Root: dir, GitDir: gitDir, CommonDir: commonDir, config: &configCache{}, index: &indexCache{}, status: &statusCache{}}
}

// Find returns the work tree that holds dir, or nil if there is none. It runs nothing.
func Find(dir string) *Repo {
	if repo := At(dir); repo != nil || dir == filepath.Dir(dir) {
		return repo
	}
	return Find(filepath.Dir(dir))
}

// With returns r, which may be nil, ready to run git and its hooks in env, whatever repository that names.
// The timeout, unless it is 0, bounds each command that may start a hook or a filter.
func (r *Repo) With(env []string, timeout time.Duration) *Repo {
	if r == nil {
		return nil
	}
	ready := *r
	ready.env, ready.timeout = proc.WithoutRepository(env), timeout
	return &ready
}

// readLine reads one of git's small files. One that can't be read, or is a pipe or a folder, says nothing.
func readLine(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// A Head is where a work tree stands.
type Head struct {
	Branch string `json:"branch"` // empty if detached
	Commit string `json:"commit"` // empty before the first commit
}

// Head returns where the work tree stands, or nothing if r is nil. It starts git only for a branch that has no file of its own.
func (r *Repo) Head() Head {
	if r == nil {
		return Head{}
	}
	text := readLine(filepath.Join(r.GitDir, "HEAD"))
	branch, attached := strings.CutPrefix(text, "ref: refs/heads/")
	if !attached {
		return Head{Commit: text}
	}
	commit := readLine(filepath.Join(r.CommonDir, "refs", "heads", branch))
	if commit == "" || strings.HasPrefix(commit, "ref:") {
		// Both fail quietly, and rightly give nothing, when detached or unborn.
		branch, _ = r.ask("branch", "--show-current")
		commit, _ = r.ask("rev-parse", "-q", "--verify", "HEAD")
	}
	return Head{Branch: branch, Commit: commit}
}

// Unfinished names the merge or the like that the work tree is in the middle of, or is empty.
func (r *Repo) Unfinished() string {
	for _, sign := range [][2]string{
		{"MERGE_HEAD", "merge"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if _, err := os.Lstat(filepath.Join(r.GitDir, sign[0])); err == nil {
			return sign[1]
		}
	}
	return ""
}

// Steady returns where the work tree stands, and what [Repo.Unfinished] says. Someone's pull or rebase is given a moment to end.
func (r *Repo) Steady() (head Head, unfinished string) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		head, unfinished = r.Head(), r.Unfinished()
		if unfinished == "" && head == r.Head() || time.Since(began) > 3*time.Second {
			return head, unfinished
		}
	}
}

// Exclude has git ignore patterns in this clone, without a change to any file of the project.
func (r *Repo) Exclude(patterns []string) error {
	path := filepath.Join(r.CommonDir, "info", "exclude")
	present := strings.Fields(readLine(path))
	missing := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return slices.Contains(present, p) })
	if len(missing) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n# The records of harness's task loop.\n" + strings.Join(missing, "\n") + "\n")
	return errors.Join(err, file.Close())
}

// DropLocks removes the lock files that a process killed between from and to left behind, and our private indexes.
func (r *Repo) DropLocks(from, to time.Time) {
	locks := fspath.Glob(r.GitDir, "next-index-*.lock")
	locks = append(locks, filepath.Join(r.GitDir, "index.lock"), filepath.Join(r.GitDir, "HEAD.lock"),
		filepath.Join(r.CommonDir, "refs", "heads", r.Head().Branch+".lock"))
	for _, path := range locks {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(from) && info.ModTime().Before(to) {
			_ = os.Remove(path) // if it stays, the next commit's error names it
		}
	}
	for _, folder := range fspath.Glob(r.GitDir, scratchPrefix+"*") {
		_ = os.RemoveAll(folder) // one that stays only takes up room
	}
}
