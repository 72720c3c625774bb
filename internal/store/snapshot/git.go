package snapshot

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/git"
)

// withoutGit is what is ignored where no repository says what is generated. The
// loop's records are among it, or an undo would take its evidence and its count of attempts.
const withoutGit = `node_modules/
.venv/
__pycache__/
**/.ralph/logs/
**/.ralph/receipts/
**/.ralph/context/
**/.ralph/reports/
**/.ralph/run/
**/.ralph/state.json
`

// repositories remembers what git has said, by the top folder of each.
type repositories struct {
	env   []string
	mu    sync.Mutex
	byTop map[string]*git.Repo
}

type gitRepository struct {
	*git.Repo
	ignoreCase bool
	tracked    func() git.Entries // asks git at most once in a scan
}

// rulesAbove returns the rules that root inherits from the repository around it.
func (r *repositories) rulesAbove(root string) rules {
	outside, repo := rules{}.withText(withoutGit), git.Find(root)
	if repo == nil {
		return outside
	}
	inherited, folder := r.rulesOf(repo), repo.Root
	for name := range strings.FieldsFuncSeq(strings.TrimPrefix(root, repo.Root), func(c rune) bool { return c == filepath.Separator }) {
		inherited = inherited.withOwn(folder)
		if inherited.leaveOut(name, true) {
			return outside // such as a project in a home whose dotfiles are a repository
		}
		inherited, folder = inherited.enter(name), join(folder, name)
	}
	return inherited
}

// ShareMemory has a repository around the store's folder use what the store remembers of it.
func (s *Store) ShareMemory(repo *git.Repo) { repo.ShareMemory(s.repos.remembered(repo)) }

func (r *repositories) remembered(found *git.Repo) *git.Repo {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.byTop[found.Root]; known == nil || known.GitDir != found.GitDir || known.CommonDir != found.CommonDir {
		r.byTop[found.Root] = found.With(r.env, 0)
	}
	return r.byTop[found.Root]
}

// rulesOf returns the rules at the top of a repository, before its .gitignore. It is called once in a scan.
func (r *repositories) rulesOf(found *git.Repo) rules {
	repo := &gitRepository{Repo: r.remembered(found)}
	repo.ignoreCase = repo.IgnoresCase()
	repo.tracked = sync.OnceValue(func() git.Entries {
		entries, _ := repo.Entries() // if git can't say, the patterns alone decide
		return entries
	})
	top := rules{repo: repo}.digesting(fmt.Sprint(repo.Root, repo.ignoreCase))
	for _, file := range repo.IgnoreFiles() {
		top = top.with(file)
	}
	return top
}
