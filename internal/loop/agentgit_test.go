package loop

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestANewFileCannotTakeTheTaskListsPlace(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"in place": commits, "in a worktree": "[loop]\nisolate = true"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, todo("one", "two"), settings)
			r.plays["a"] = func(p *play) {
				if p.finish(); p.title == "one" && !p.retried() {
					p.sh("echo '- [x] my plan' > IMPLEMENTATION_PLAN.md")
				}
			}
			r.run(protocol.RunParams{}, "complete")
			assert.Equal(t, "- [x] one\n- [x] two\n", r.read("TODO.md"))
			assert.Contains(t, r.prompts[1], "IMPLEMENTATION_PLAN.md would be taken for the task list")
			assert.Equal(t, "- [x] my plan", r.sh("cat .ralph/receipts/1/*/rejected/IMPLEMENTATION_PLAN.md"))
		})
	}
	t.Run("a list that is named has no rival", func(t *testing.T) {
		r := newRig(t, todo("one"), "[files]\nprd = 'TODO.md'")
		r.plays["a"] = func(p *play) { p.sh("echo text > PRD.md"); p.tick() }
		assert.True(t, r.step().TaskDone)
	})
}

func TestWhatIsTakenBackIsUnstagedToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits+"[loop]\nmax_attempts_per_task = 1\n[gates]\nprotect = ['test']",
		"code", "old\n", "test", "strict\n", "mine", "old\n")
	r.sh("echo user >> mine; git add mine")
	r.plays["a"] = func(p *play) {
		if p.tick(); p.title == "one" {
			p.sh("echo bad >> code; echo weak > test; echo bad > new; git add -A")
		} else {
			p.sh("echo good >> code")
		}
	}
	assert.True(t, r.step().Blocked)
	assert.Equal(t, "mine", r.sh("git diff --cached --name-only"))
	assert.True(t, r.step().TaskDone)
	assert.Equal(t, "old\ngood", r.sh("git show HEAD:code"))
	assert.Equal(t, "M  mine", r.sh("git status --porcelain"))
}

func TestFilesAndFoldersMayTradePlaces(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"in place": commits, "in a worktree": "[loop]\nisolate = true"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, todo("one"), settings, "file", "old\n", "folder/a", "old\n")
			r.plays["a"] = func(p *play) {
				p.sh("rm -r file folder; mkdir -p file/deep; echo new > file/deep/a; echo new > folder")
				p.tick()
			}
			result := r.step()
			assert.True(t, result.TaskDone && result.RepoClean, result.TaskReason)
			assert.Equal(t, "new\nnew", r.sh("git show HEAD:file/deep/a HEAD:folder"))
		})
	}
}

func TestTheUsersChangesThatAnAgentDiscardsAreSaved(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits, "code", "old\n")
	r.sh("echo user >> code; echo user > notes")
	r.plays["a"] = func(p *play) { p.sh("git checkout -q . && git clean -fdq"); p.finish() }
	result := r.step()
	assert.Contains(t, r.notices(), "uncommitted changes to code, notes were discarded")
	r.sh("git apply '" + filepath.Join(*result.ReceiptsDir, "uncommitted.patch") + "'")
	assert.Equal(t, "old\nuser\nuser\n", r.read("code")+r.read("notes"))
}

func TestTheUsersChangesThatAnAgentOverwritesAreSaved(t *testing.T) {
	t.Parallel()
	const edit, overlook = "echo user >> code", "git update-index --assume-unchanged code; "
	for _, c := range []struct {
		user, agent string
		saved       bool
	}{
		{edit, "echo new > code", true},
		{edit, "rm code", true},
		{"echo old >> code", "printf 'old\nnew\n' > code", true},
		{"git rm -q --cached code; git commit -qm untrack", "echo new > code", true},
		{overlook + edit, "echo new > code", true},
		{overlook + edit, "echo old > code", true},
		{"git update-index --skip-worktree code; " + edit, "rm code", true},
		{edit, "echo new >> code", false},
		{edit, "printf 'new\n  user\n' > code", false},
		{overlook, "echo new > code", false},
	} {
		t.Run(c.user+", then "+c.agent, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, todo("one"), commits, "code", "old\n")
			r.sh(c.user)
			before := r.read("code")
			r.plays["a"] = func(p *play) { p.sh(c.agent); p.finish() }
			_, wait := r.start(protocol.RunParams{})
			wait()
			if !c.saved {
				assert.NotContains(t, r.notices(), "uncommitted.patch")
				return
			}
			assert.Contains(t, r.notices(), "uncommitted changes to code were discarded")
			report := r.report()
			require.Len(t, report.Report.Tasks[0].RescuePatches, 1)
			assert.Contains(t, report.Markdown, "removed uncommitted changes of yours")
			r.sh("git apply '" + report.Report.Tasks[0].RescuePatches[0] + "'")
			assert.Equal(t, before, r.read("code"))
		})
	}
}

func TestTheUsersChangesThatAnAgentCommitsAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	r.sh("echo user > notes")
	r.plays["a"] = func(p *play) { p.finish(); p.sh("git add -A && git commit -qm all") }
	r.step()
	assert.Contains(t, r.notices(), "include changes that were there before it: notes")
}

func TestANewBranchHidesNothingFromTheGuards(t *testing.T) {
	t.Parallel()
	const settings = commits + "[gates]\nprotect = ['test']\n"
	r := newRig(t, todo("one"), settings, "test", "strict\n")
	r.plays["a"] = func(p *play) { p.finish(); p.sh("git switch -qc other; echo > ralph.toml; echo weak > test") }
	r.run(protocol.RunParams{}, "error/git")
	assert.Equal(t, settings+"strict\n"+todo("one"), r.read("ralph.toml")+r.read("test")+r.read("TODO.md"))

	r.plays["a"] = (*play).tick
	r.run(protocol.RunParams{}, "complete")
	assert.Contains(t, r.committed(), "one.txt", "the first attempt's work is still the task's")
}

func TestSettingsCommittedOnAnotherBranchAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	r.plays["a"] = func(p *play) { p.sh("git switch -qc other; echo > ralph.toml; git commit -qam weak") }
	r.step()
	assert.Contains(t, r.notices(), "check them before you go on: ralph.toml")
}

func TestAWorkersTickInTheRealListDoesNotStand(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[loop]\nisolate = true\n[gates]\ncommands = ['false']")
	r.plays["a"] = func(p *play) { p.finish(); r.write("TODO.md", "- [x] one\n") }
	r.run(protocol.RunParams{MaxIterations: new(1)}, "max_iterations")
	assert.Equal(t, todo("one"), r.read("TODO.md"))
}

func TestAFinishedTaskThatIsUntickedIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [x] old\n- [ ] one\n", "")
	r.plays["a"] = func(p *play) { p.edit("TODO.md", "[x]", "[ ]"); p.finish() }
	r.step()
	assert.Contains(t, r.notices(), "unticked during iteration 1: old")
}

func TestWorkersThatCommitTheirTicksDoNotConflict(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two", "three"), "[loop]\nmax_attempts_per_task = 1")
	var started sync.WaitGroup
	started.Add(3)
	r.plays["a"] = func(p *play) {
		started.Done()
		started.Wait()
		p.finish()
		p.sh("mkdir -p .ralph; echo note " + p.title + " >> .ralph/progress.md; git add -A; git commit -qm 'own " + p.title + "'")
	}
	r.run(protocol.RunParams{Workers: 3}, "complete")
	assert.Subset(t, r.subjects(), []string{"own one", "own two", "own three"})
	assert.Equal(t, "- [x] one\n- [x] two\n- [x] three", r.sh("git show HEAD:TODO.md"))
	assert.Equal(t, "a\na\na\n3\n* main", r.sh("cat one.txt two.txt three.txt; grep -c ^note .ralph/progress.md; git status --porcelain; git branch"))
}

func TestAWorkerThatSwitchesBranchStopsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[loop]\nisolate = true")
	r.plays["a"] = func(p *play) { p.finish(); p.sh("git switch -q --detach") }
	r.run(protocol.RunParams{}, "error/git")
	assert.Len(t, r.prompts, 1)
	assert.Equal(t, todo("one"), r.read("TODO.md"))
}

func TestATickThatTheReviewerCommitsIsTakenBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[gates.review]\nenabled = true\nagent = 'b'")
	r.plays["b"] = func(p *play) { p.sh("git commit -qam look"); p.outcome.Text = "BLOCK" }
	assert.False(t, r.step().TaskDone)
	assert.Equal(t, "- [ ] one", r.sh("git show HEAD:TODO.md"))
}
