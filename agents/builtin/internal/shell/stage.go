package shell

import (
	"fmt"
	"os"
	"slices"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

// withStage returns the environment and the writable folders of a confined shell. If the repository's own
// folder is not among those, as in a worktree or a sub-folder, git gets a stage. The caller holds s.mu.
func (s *Shell) withStage(env []string) (_, writable []string) {
	if s.Writable == nil && sandbox.Of(env) == nil {
		return env, nil
	}
	repo := git.Find(s.Dir)
	isWritable := func(folder string) bool { return fspath.Within(fspath.Real(repo.CommonDir), fspath.Real(folder)) }
	if repo == nil || slices.ContainsFunc(s.Writable, isWritable) {
		return env, s.Writable
	}
	scratch, err := s.Scratch()
	if err == nil && s.stage == nil {
		s.stage, err = git.NewStage(repo, scratch, env)
	}
	if err != nil || s.stage.Sync() != nil {
		return env, s.Writable // git can still read, and says so itself when it can't write
	}
	path := s.stage.Bin() + string(os.PathListSeparator) + proc.Getenv(env, "PATH")
	if s.Writable != nil { // in the session's sandbox, the stage is in the temporary folder
		writable = append(slices.Clone(s.Writable), s.stage.Dir())
	}
	return proc.Setenv(env, "PATH="+path), writable
}

// staging brings git's index up to date around a call.
func (s *Shell) staging(call func() tool.Result) tool.Result {
	before := s.syncStage()
	result := call()
	result.Text += before + s.syncStage()
	return result
}

// syncStage returns what to tell the model, if anything.
func (s *Shell) syncStage() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stage == nil {
		return ""
	}
	if err := s.stage.Sync(); err != nil {
		return fmt.Sprintf("\n[The files are as the command left them, but git has not staged that: %v.]", err)
	}
	return ""
}
