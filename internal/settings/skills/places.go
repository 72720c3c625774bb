package skills

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A Folder holds files that are meant for the model.
type Folder struct {
	Path     string
	Project  bool // it is not the user's own
	OfClaude bool // it was set up for Claude Code
	Commands bool // its skills are Markdown files, as Claude Code's commands are
	// Hidden, if set, reports whether the user's rules keep a file from the model.
	Hidden func(path string) bool

	// Pin, if set, keeps a process in a sandbox from putting a link in the place of a file that has been checked.
	Pin func(real string) (pinned string, release func(), err error)

	bound string // the real path that no link or import may lead out of; empty for none
}

// UserDir returns the folder of the user's skills.
func UserDir(home string) string { return filepath.Join(home, "skills") }

// ProjectDir returns the folder of a project's skills.
func ProjectDir(project string) string { return filepath.Join(project, ".harness", "skills") }

// ClaudeFolder returns the folder of the user's set-up for Claude Code, if there is a home folder.
func ClaudeFolder(env []string) (Folder, bool) {
	path := cmp.Or(proc.Getenv(env, "CLAUDE_CONFIG_DIR"), filepath.Join(proc.UserHome(env), ".claude"))
	return Folder{Path: path, OfClaude: true}, filepath.IsAbs(path)
}

// ProjectFolder returns at.Dir. Until it is trusted, what is read for it must lie in its repository.
func ProjectFolder(at scope.Scope) Folder {
	root := at.Dir
	// A repository of dotfiles holds all that the user has, and whatever they unpack there.
	if repo := git.Find(root); repo != nil && !fspath.Within(fspath.Real(proc.UserHome(at.Env)), fspath.Real(repo.Root)) {
		root = repo.Root
	}
	if settings.Trusted(at) || settings.Trusted(at.In(root)) {
		return Folder{Path: at.Dir, Project: true}
	}
	return Folder{Path: at.Dir, Project: true, bound: fspath.Real(root)}
}

// In returns a folder inside f.
func (f Folder) In(names ...string) Folder {
	f.Path = filepath.Join(f.Path, filepath.Join(names...))
	return f
}

// Read is [ReadText] for a file that f holds or refers to.
func (f Folder) Read(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	// Git's own files are not the repository's to give away, and may hold a token.
	inGit := slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(strings.TrimPrefix(target, f.bound))), "/"), ".git")
	if f.bound != "" && (inGit || !fspath.Within(target, f.bound)) {
		return "", fmt.Errorf("%s leads outside the project, which is not trusted: `harness trust` allows that", path)
	}
	if f.Hidden != nil && (f.Hidden(path) || f.Hidden(target)) {
		return "", fmt.Errorf("%s is a file that a rule under [permissions], or the sandbox, keeps from the model", path)
	}
	if f.Pin == nil {
		return ReadText(target)
	}
	pinned, release, err := f.Pin(target)
	if err != nil {
		return "", err
	}
	defer release()
	text, err := ReadText(pinned)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Markdown returns the Markdown files in f and its sub-folders, in order.
func (f Folder) Markdown() []string {
	const deepest = 3
	return f.markdown(f.Path, deepest, map[string]bool{})
}

func (f Folder) markdown(dir string, depth int, seen map[string]bool) (paths []string) {
	target := fspath.Real(dir)
	if seen[target] || f.bound != "" && !fspath.Within(target, f.bound) && dir != f.Path {
		return nil
	}
	seen[target] = true
	entries, _ := os.ReadDir(dir) // most users have none
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."), strings.EqualFold(entry.Name(), "README.md"):
		case strings.EqualFold(filepath.Ext(path), ".md"):
			paths = append(paths, path)
		case depth > 0 && entry.Type()&(fs.ModeDir|fs.ModeSymlink) != 0:
			paths = append(paths, f.markdown(path, depth-1, seen)...)
		}
	}
	return paths
}

// SkillFolders returns where the skills for at.Dir are, whose settings are in project. Later ones win.
func SkillFolders(at scope.Scope, project string) (folders []Folder) {
	for _, f := range setUps(at, project) {
		if f.OfClaude {
			commands := f.In("commands")
			commands.Commands = true
			folders = append(folders, commands)
		}
		folders = append(folders, f.In("skills"))
	}
	return folders
}

// AgentFolders is [SkillFolders] for the definitions of sub-agents.
func AgentFolders(at scope.Scope, project string) (folders []Folder) {
	for _, f := range setUps(at, project) {
		if filepath.Base(f.Path) != ".agents" {
			folders = append(folders, f.In("agents"))
		}
	}
	return folders
}

// setUps returns the folders in which tools keep what they are given: the user's, and then the project's from its root down.
// Ours come after those of other tools.
func setUps(at scope.Scope, project string) (found []Folder) {
	add := func(f Folder) {
		if !slices.ContainsFunc(found, func(other Folder) bool { return other.Path == f.Path }) {
			found = append(found, f)
		}
	}
	if claude, ok := ClaudeFolder(at.Env); ok {
		add(claude)
	}
	if home := proc.UserHome(at.Env); home != "" {
		add(Folder{Path: home}.In(".agents"))
	}
	add(Folder{Path: at.Home})
	for _, dir := range settings.Folders(at.Dir) {
		folder := ProjectFolder(at.In(dir))
		claude := folder.In(".claude")
		claude.OfClaude = true
		add(claude)
		add(folder.In(".agents"))
	}
	add(ProjectFolder(at.In(project)).In(".harness"))
	return found
}
