package loop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func (r *rig) reject(id, message string) (protocol.RejectResult, error) {
	return Reject(protocol.RejectParams{TaskParams: protocol.TaskParams{TaskID: id}, Message: message}).AtRest(r.t.Context(), r.project, r.host)
}

// night has three tasks done. The second changes the first's file far from its lines, and the third changes the second's line.
func night(t *testing.T, workers int) *rig {
	t.Parallel()
	r := newRig(t, "- [ ] one\n- [ ] two\n  Depends on: 1\n- [ ] three\n  Depends on: 2\n- [ ] four\n  Depends on: 3\n", commits)
	r.sh("seq 20 >numbers; git add numbers; git commit -qm numbers")
	r.plays["a"] = func(p *play) {
		p.sh(map[string]string{
			"one": `sed 's/^1$/one/' numbers >n; mv n numbers; echo test >z_test.go; printf '\0' >blob; ln -s numbers link`,
			"two": "sed 's/^20$/two/' numbers >n; mv n numbers", "three": "sed 's/^two$/three/' numbers >n; mv n numbers",
		}[p.title])
		p.tick()
		p.outcome.Text = "This \x1b[31moverflows\x1b[0m, please check."
	}
	r.run(protocol.RunParams{MaxIterations: new(3), Workers: workers}, "max_iterations")
	return r
}

func TestATasksDiffIsItsOwnChangeAlsoAfterARebase(t *testing.T) {
	r := night(t, 1)
	r.sh("git checkout -qb theirs HEAD~3; touch theirs; git add theirs; git commit -qm theirs; git rebase -q theirs main")
	diff, err := r.project.Diff(t.Context(), nil, protocol.TaskParams{TaskID: "1"})
	require.NoError(t, err)
	var files []protocol.FileStat
	for _, file := range diff.Files {
		files = append(files, file.FileStat)
		assert.True(t, strings.HasPrefix(file.Unified, "diff --git a/"+file.Path), file.Path)
	}
	assert.Equal(t, []protocol.FileStat{{Path: "z_test.go", Added: 1}, {Path: "blob"}, {Path: "link", Added: 1}, {Path: "numbers", Added: 1, Removed: 1}}, files)
	assert.Equal(t, []string{r.sh("git rev-parse HEAD~2")}, diff.Commits)
	assert.Contains(t, diff.Summary, "please check")

	_, err = r.project.Diff(t.Context(), nil, protocol.TaskParams{TaskID: "4"})
	require.ErrorContains(t, err, "not done")
	r.sh("git reset -q --soft theirs --; git commit -qm squashed")
	_, err = r.reject("1", "")
	require.ErrorContains(t, err, "no longer has")
}

func TestTheReportHasTheWorkAndWhatWasNeverReached(t *testing.T) {
	report := night(t, 1).report()
	for _, text := range []string{"This overflows, please check.", "- numbers: +1 -1", "## Never reached\n\n- 4: four"} {
		assert.Contains(t, report.Markdown, text)
	}
	assert.NotContains(t, report.Markdown, "TODO.md")
}

func TestRejectingTakesBackOnlyThatTask(t *testing.T) {
	for name, workers := range map[string]int{"in place": 1, "with workers": 2} {
		t.Run(name, func(t *testing.T) {
			r := night(t, workers)
			r.sh("echo mine >staged; git add staged; echo mine >loose")
			result, err := r.reject("1", "Use words.")
			require.NoError(t, err)
			assert.Equal(t, []protocol.TaskName{{ID: "2", Title: "two"}, {ID: "3", Title: "three"}}, result.BuiltOn)
			assert.Equal(t, "1\nthree", r.sh("git show HEAD:numbers | sed -n '1p;$p'"))
			assert.Equal(t, "TODO.md\nblob\nlink\nnumbers\nz_test.go", r.sh("git show --name-only --format= "+result.Commit))
			assert.Equal(t, "A  staged\n?? loose", r.sh("git status --porcelain"))

			assert.True(t, r.step().TaskDone)
			assert.Contains(t, r.prompts[len(r.prompts)-1], "Use words.")
			diff, err := r.project.Diff(t.Context(), nil, protocol.TaskParams{TaskID: "1"})
			require.NoError(t, err)
			assert.Equal(t, []string{r.sh("git rev-parse HEAD")}, diff.Commits)
		})
	}
}

func TestARejectionThatCannotBeMadeChangesNothing(t *testing.T) {
	r := night(t, 1)
	_, err := Accept(protocol.TaskParams{TaskID: "2"}).AtRest(t.Context(), r.project, r.host)
	require.NoError(t, err)
	r.sh("echo mine >>z_test.go")
	const state = "git rev-parse HEAD; git status --porcelain; cat TODO.md numbers z_test.go"
	before := r.sh(state)
	for id, says := range map[string]string{"1": "changes of your own", "2": "work in numbers"} {
		_, err := r.reject(id, "No.")
		require.ErrorContains(t, err, says)
		assert.Equal(t, before, r.sh(state))
	}
	assert.True(t, r.tasks()[1].Accepted)

	params := protocol.RejectParams{TaskParams: protocol.TaskParams{TaskID: "2"}, Message: "Use digits.", FollowUp: true}
	result, err := Reject(params).AtRest(t.Context(), r.project, r.host)
	require.NoError(t, err)
	assert.Equal(t, "5", *result.FollowUp.TaskID)
	assert.True(t, strings.HasSuffix(r.read("TODO.md"), "- [ ] Rework: two\n  - Use digits.\n"))
}

func TestARejectionWaitsForAnAgentThatWorksInPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits)
	turns := make(chan struct{})
	r.plays["a"] = func(p *play) { p.finish(); turns <- struct{}{}; <-turns }
	run, wait := r.start(protocol.RunParams{})
	<-turns
	turns <- struct{}{}
	<-turns
	reject := Reject(protocol.RejectParams{TaskParams: protocol.TaskParams{TaskID: "1"}})
	_, err := reject.During(t.Context(), run)
	require.ErrorContains(t, err, "harness pause")
	turns <- struct{}{}
	assert.Equal(t, protocol.ReasonComplete, wait().Reason)
}

func TestRejectingWorkThatTheUserMerged(t *testing.T) {
	for how, merge := range map[string]string{
		"merged":   "git merge -q ralph/2-two",
		"squashed": "git merge -q ralph/1-one; git merge -q --squash ralph/2-two; git commit -qm mine",
		"left":     "git merge -q ralph/1-one",
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "- [ ] one\n- [ ] two\n  Depends on: 1\n", commits+"[parallel]\nmerge_policy = 'manual'\n")
			r.plays["a"] = (*play).finish
			r.run(protocol.RunParams{Workers: 2}, "complete/unmerged")
			r.sh(merge)
			result, err := r.reject("2", "")
			require.NoError(t, err)
			assert.Equal(t, how == "left", result.Commit == "")
			assert.Equal(t, "one.txt", r.sh("git ls-files '*.txt'"))
		})
	}
}

func TestAnotherListsTaskWithTheSameIDIsNotRejected(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", commits)
	for _, plan := range []string{"shed", "fence", "shed"} {
		r.write("ralph.toml", "files.prd = '"+plan+".md'\n"+commits)
		if r.status().Total == 0 {
			r.write(plan+".md", "### Task 1: Build\n- [ ] Nail\n")
			r.plays["a"] = func(p *play) {
				p.sh("touch " + plan + ".txt")
				p.edit(plan+".md", "[ ]", "[x]")
			}
			require.True(t, r.step().TaskDone)
		}
	}
	_, err := r.reject("1", "")
	require.NoError(t, err)
	assert.Equal(t, "fence.txt", r.sh("git ls-files '*.txt'"))
}

func TestABranchThatIsDeletedUnmergedIsNotPassedOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), "[parallel]\nmerge_policy = 'manual'\n")
	r.run(protocol.RunParams{Workers: 2}, "complete/unmerged")
	assert.Contains(t, r.report().Markdown, "- one.txt: +1 -0")
	assert.Len(t, r.report().Report.Tasks[0].Commits, 1)

	r.sh("git merge -q --squash ralph/1-one; git commit -qm squashed; git branch -qD ralph/1-one ralph/2-two")
	_, cure, _ := strings.Cut(r.run(protocol.RunParams{}, "complete/unmerged").Message, "bring them back with: ")
	assert.NotContains(t, cure, "1-one")
	r.sh(cure + "; git merge -q --no-edit ralph/2-two; git branch -qd ralph/2-two")
	r.run(protocol.RunParams{}, "complete")
}
