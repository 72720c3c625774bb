package git

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/harnessd/harness/internal/text/fspath"
)

// Checkouts returns the top folders of all the repository's work trees. It runs nothing.
func (r *Repo) Checkouts() []string {
	roots := []string{r.MainCheckout()}
	linked, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees")) // most repositories have none
	for _, entry := range linked {
		gitDir := filepath.Join(r.CommonDir, "worktrees", entry.Name())
		if link := readLine(filepath.Join(gitDir, "gitdir")); link != "" {
			roots = append(roots, filepath.Dir(fspath.Resolve(gitDir, link)))
		}
	}
	return roots
}

// Subjects returns the subjects of the latest commits that are not merges, or nothing before the first.
func (r *Repo) Subjects(most int) []string {
	out, _ := r.ask("log", "-z", "--no-merges", "--no-show-signature", "--format=%s", "--max-count="+strconv.Itoa(most))
	return fields(out)
}
