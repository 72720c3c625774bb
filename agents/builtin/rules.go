package builtin

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/harnessd/harness/agents/builtin/internal/permit"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
)

// readRules returns the policy for the conversation's folder. Only the nearest project may allow anything,
// but every project around the folder may deny. Its paths start at its own folder, in each checkout of its repository.
func (c *conversation) readRules() (*permit.Policy, error) {
	policy, err := permit.New(settings.Permissions{Allow: c.settings.Permissions.Allow}, c.place)
	if err != nil {
		return nil, c.settings.Errorf("permissions", "%v", err)
	}
	restrict := func(settingsIn, from string) error {
		s, err := settings.Resolve(scope.Scope{Home: c.home, Dir: settingsIn}).User()
		if err != nil {
			return err
		}
		if err := policy.Restrict(s.Permissions, inEveryCheckout(from)...); err != nil {
			return s.Errorf("permissions", "%v", err)
		}
		return nil
	}
	for _, from := range append([]string{c.config.Dir}, c.config.AddDirs...) {
		if err := cmp.Or(restrict("", from), restrict("", settings.Folders(from)[0])); err != nil {
			return nil, err
		}
	}
	for _, project := range c.projectsAround() {
		if err := restrict(project, project); err != nil {
			return nil, err
		}
	}
	return policy, nil
}

// projectsAround returns the folders with settings that hold one of the conversation's, or its place in the main checkout.
func (c *conversation) projectsAround() (projects []string) {
	seen := map[string]bool{}
	folders := []string{c.settings.Project}
	for _, dir := range append([]string{c.config.Dir}, c.config.AddDirs...) {
		dir = fspath.Real(dir)
		root := settings.Folders(dir)[0]
		inside, _ := filepath.Rel(root, dir) // both are absolute
		folders = append(folders, dir, filepath.Join(settings.MainCheckout(root), inside))
	}
	for _, folder := range folders {
		for ; !seen[folder]; folder = filepath.Dir(folder) {
			seen[folder] = true
			_, config := settings.FilesOf(c.home, folder)
			if _, err := os.Stat(config.InForce()); err == nil && fspath.Real(config.Path) != fspath.Real(settings.UserFile(c.home)) {
				projects = append(projects, folder)
			}
		}
	}
	return projects
}

// inEveryCheckout returns a folder, and the same one in the other work trees of its repository.
func inEveryCheckout(folder string) []string {
	folders, repo := []string{folder}, git.Find(folder)
	if repo == nil {
		return folders
	}
	inside, _ := filepath.Rel(repo.Root, folder) // both are absolute
	for _, root := range repo.Checkouts() {
		folders = append(folders, filepath.Join(root, inside))
	}
	return folders
}
