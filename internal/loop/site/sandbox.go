package site

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/loop/site/replica"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/fspath"
)

// SharedFiles returns the files that the agent can edit, and that the loop then writes or reads into a prompt.
func (t *Tree) SharedFiles() []string {
	shared, files := []string{t.ListFile}, t.Job.Settings.Files
	for _, name := range []string{files.Progress, files.Prompt, files.Agents, files.SpecsDir, files.Plan, files.Judge, files.Review, files.Feedback} {
		// The project's settings could name any file of the user's.
		if path := config.Resolve(t.Dir, name); path != t.Dir && fspath.Within(path, t.Dir) {
			shared = append(shared, path)
		}
	}
	return shared
}

// Policy returns the sandbox of the tree's gates and set-up, or nil if there is none.
func (t *Tree) Policy() *sandbox.Policy {
	if t.Sandbox == nil {
		return nil
	}
	p := t.Git.Guard(*t.Sandbox)
	p.Dir, p.Plain = t.Dir, t.SharedFiles()
	p.Readable = slices.Concat(p.Readable, []string{t.Dir, t.Project.Dir, t.Scratch()})
	return &p
}

// PolicyIn is [Tree.Policy] for a copy of the tree, from which the tree itself is read only.
func (t *Tree) PolicyIn(r *replica.Replica) *sandbox.Policy {
	p := t.Policy()
	if p == nil {
		return nil
	}
	for _, path := range p.Hidden {
		if filepath.IsLocal(path) {
			p.Hidden = append(slices.Clip(p.Hidden), sandbox.Anchor(t.Dir, path))
		}
	}
	p.Dir = r.ProjectDir()
	_ = os.MkdirAll(r.BuildCache(), 0o755) // without it, only Cargo fails, and says why
	return new(p.Grant(r.BuildCache()))
}
