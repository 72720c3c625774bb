package git

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
)

// MainCheckout returns the root of the checkout that r is a linked worktree of, or else r's own.
func (r *Repo) MainCheckout() string {
	main, linked := strings.CutSuffix(filepath.Dir(r.GitDir), filepath.FromSlash("/.git/worktrees"))
	if !linked {
		return r.Root
	}
	// The repository must know of the worktree too, or any folder could borrow another's trust.
	link, errLink := os.Lstat(filepath.Join(r.Root, ".git"))
	known, errKnown := os.Stat(fspath.Resolve(r.GitDir, readLine(filepath.Join(r.GitDir, "gitdir"))))
	if errLink != nil || errKnown != nil || !os.SameFile(link, known) {
		return r.Root
	}
	return main
}
