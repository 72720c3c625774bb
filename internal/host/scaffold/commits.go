package scaffold

import (
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/text/pattern"
)

// styles are the ways to write a subject, each with its template. A subject has the first that it matches.
var styles = []struct {
	subject  pattern.Pattern
	template string
}{
	{pattern.New(`^(feat|fix|chore|docs|style|refactor|perf|test|build|ci|revert)(\(.+\))?!?: `), conventional},
	{pattern.New(`^\p{Lu}\p{Ll}+ `), "{title}"},
	{pattern.New(`^\p{Ll}+ `), "{subject}"},
}

const conventional = "feat: {subject}"

// toolsOwn matches the subjects that say nothing of how a project's people write theirs.
var toolsOwn = pattern.New(`(?i)^(initial commit|first commit|init$|revert "|ralph: |v?\d+\.\d+)`)

// commitTemplate returns the template for the style of most of the latest commits, or "" if they have none.
func commitTemplate(repo *git.Repo) string {
	if repo == nil {
		return ""
	}
	if folder(repo.Root).hasCommitlint() {
		return conventional
	}
	const latest = 50
	subjects := slices.DeleteFunc(repo.Subjects(latest), toolsOwn.In)
	for _, style := range styles {
		others := slices.DeleteFunc(slices.Clone(subjects), style.subject.In)
		if len(subjects) > 0 && 2*len(others) <= len(subjects) {
			return style.template
		}
	}
	return ""
}

func (f folder) hasCommitlint() bool {
	entries, _ := os.ReadDir(string(f))
	isConfig := func(entry os.DirEntry) bool {
		return strings.HasPrefix(entry.Name(), "commitlint.config.") || strings.HasPrefix(entry.Name(), ".commitlintrc")
	}
	return slices.ContainsFunc(entries, isConfig) || gjson.Get(f.read("package.json"), "commitlint").Exists()
}
