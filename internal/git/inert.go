package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/pattern"
)

// inertSetting matches the settings that neither name a program nor lead a look at the repository to another file.
var inertSetting = pattern.New(`^(` +
	`core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|safecrlf|eol|` +
	`quotepath|longpaths|untrackedcache|sparsecheckout|sparsecheckoutcone|worktree|hookspath|editor|sshcommand)|` +
	`extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)|` +
	`remote\..+\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved)|submodule\.(active|.+\.(url|active|branch))|` +
	`(user|branch|pull|push|fetch|commit|tag|rebase|rerere|init|gc|maintenance|color|advice|alias|credential|http|url|index|gui)\..+|` +
	`lfs\.(repositoryformatversion|.+\.(access|locksverify))` +
	`)$`)

// IsInert reports whether git status, diff and log in dir would show this work tree's own files and history,
// and start no program that came with the repository or lies in one of the changeable folders.
// A folder that was unpacked, not cloned, brings its own settings and hooks; and a clone may hold a bare repository.
func (r *Repo) IsInert(dir string, changeable ...string) bool {
	const mostRepositories = 32
	left := mostRepositories
	return r.isInert(dir, changeable, nil, &left)
}

func (r *Repo) isInert(dir string, changeable []string, super *Repo, left *int) bool {
	if *left--; *left < 0 || !r.ownsItsObjects(super) || !r.isFoundFrom(dir) || !r.hasInertSettings(changeable) {
		return false
	}
	if _, err := os.Lstat(filepath.Join(r.HooksDir(), "post-index-change")); err == nil { // git status runs it
		return false
	}
	listing, err := r.ask("ls-files", "-z", "--stage")
	for _, entry := range fields(listing) {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000") {
			inner := filepath.Join(r.Root, path)
			if _, err := os.Lstat(filepath.Join(inner, ".git")); err != nil {
				continue // it is not checked out
			}
			if module := At(inner).With(r.env, 0); module == nil || !module.isInert(inner, changeable, r, left) {
				return false
			}
		}
	}
	return err == nil
}

// ownsItsObjects reports whether the history is the work tree's own, and not another's that a file or a link points to.
func (r *Repo) ownsItsObjects(super *Repo) bool {
	objects, err := filepath.EvalSymlinks(filepath.Join(r.CommonDir, "objects"))
	owner, _ := filepath.EvalSymlinks(r.MainCheckout())
	places := []string{filepath.Join(owner, ".git")}
	if super != nil {
		modules, _ := filepath.EvalSymlinks(super.CommonDir)
		places = append(places, modules)
	}
	_, noAlternates := os.Lstat(filepath.Join(objects, "info", "alternates"))
	return err == nil && noAlternates != nil && fspath.Within(objects, places...)
}

func (r *Repo) isFoundFrom(dir string) bool {
	found, err := r.ask("-C", dir, "rev-parse", "--absolute-git-dir", "--show-toplevel")
	gitDir, root, _ := strings.Cut(found, "\n")
	return err == nil && fspath.Same(gitDir, r.GitDir) && fspath.Same(root, r.Root)
}

// hasInertSettings takes the user's and the system's settings for the user's own choice.
func (r *Repo) hasInertSettings(changeable []string) bool {
	out, err := runPlain(r.command([]string{"config", "-z", "--list", "--name-only", "--show-scope", "--show-origin"}), "")
	entries := fields(out)
	if err != nil || len(entries)%3 != 0 {
		return false
	}
	for entry := range slices.Chunk(entries, 3) {
		scope, key := entry[0], entry[2]
		file, _ := filepath.EvalSymlinks(fspath.Resolve(r.Root, strings.TrimPrefix(entry[1], "file:")))
		usersOwn := scope != "local" && scope != "worktree" && !fspath.Within(file, changeable...)
		if !usersOwn && !inertSetting.In(key) {
			return false
		}
	}
	return true
}
