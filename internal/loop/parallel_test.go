package loop

import (
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func (r *rig) branches() []string {
	return strings.Fields(r.sh("git branch --format='%(refname:short)'"))
}

func (r *rig) requireNoWorktree() {
	r.t.Helper()
	require.Equal(r.t, "1", strings.TrimSpace(r.sh("git worktree list | wc -l")))
	left, _ := filepath.Glob(filepath.Join(r.home, "worktrees", "*", "*"))
	require.Empty(r.t, left)
}

// meeting returns a function that returns once it has been called n times.
func meeting(n int32) func() {
	var arrived atomic.Int32
	all := make(chan struct{})
	return func() {
		if arrived.Add(1) == n {
			close(all)
		}
		<-all
	}
}

func TestWorkersLandOneCommitEachInDependencyOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] sum\n  Depends on: 2, 3, 4\n"+todo("one", "two", "three"), `
[gates]
commands = ['test -f .env && test -f ready']
check_at_start = false
[parallel]
enabled = true
setup = 'touch ready'
copy = ['.env']`, "mine", "old\n")
	r.sh("echo secret > .env; echo user >> mine")
	together := meeting(3)
	r.plays["a"] = func(p *play) {
		if assert.False(t, strings.HasPrefix(p.Dir, r.dir)); p.title == "sum" {
			p.sh("cat one.txt two.txt three.txt > all; echo 'a lesson' >> .ralph/progress.md")
		} else {
			together()
		}
		p.finish()
		p.edit("TODO.md", "[ ] sum", "[x] sum")
	}
	r.run(protocol.RunParams{}, "complete")

	assert.ElementsMatch(t, []string{"ralph: 2 one", "ralph: 3 two", "ralph: 4 three"}, r.subjects()[:3])
	assert.Equal(t, []string{".ralph/progress.md", "TODO.md", "all", "sum.txt"}, r.committed())
	assert.Equal(t, " M mine\n?? .env", r.sh("git status --porcelain"))
	assert.Contains(t, r.sh("git show HEAD~:TODO.md"), "[ ] sum")
	assert.Contains(t, r.read(".ralph/progress.md"), "\na lesson\n")
	assert.Len(t, eventsOf[protocol.GateFinished](r), 4+2, "the two that land on others' work are checked again")
	assert.Equal(t, []string{"main"}, r.branches())
	r.requireNoWorktree()
}

func TestAMergeThatFailsSendsTheTaskBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, reason string }{
		"a conflict":               {"same", "conflict in same"},
		"the gates, once combined": {"$RANDOM$$.part", "failed them once merged"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, todo("one", "two"), "[gates]\ncommands = ['test $(ls | grep -c part) -lt 2']")
			together := meeting(2)
			r.plays["a"] = func(p *play) {
				if p.tick(); p.retried() {
					assert.Contains(t, p.prompt, c.reason)
					p.sh("rm -f $(grep -l " + p.title + " *.part); touch mended")
					return
				}
				p.sh("echo " + p.title + " > " + c.file)
				together()
			}
			r.run(protocol.RunParams{Workers: 2}, "complete")
			assert.Len(t, r.prompts, 3)
			assert.Len(t, r.subjects(), 2)
			assert.Len(t, r.branches(), 2, "the branch that was sent back is kept")
			assert.Empty(t, r.sh("git status --porcelain"))
			r.requireNoWorktree()
		})
	}
}

func TestAnIsolatedWorkerKeepsItsWorkAndLeavesTheUsersAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "bad"), "[loop]\nisolate = true\nmax_attempts_per_task = 2\n[gates]\nprotect = ['tests']\ncommands = ['! test -f bad.txt']", "tests/a", "strict\n")
	r.plays["a"] = func(p *play) {
		p.finish()
		if r.write("saved-meanwhile", "x"); len(r.prompts) == 1 {
			p.sh("echo weak > tests/a; touch tests/b; echo >> ralph.toml; git add -A; git commit -qm mine")
		}
	}
	r.run(protocol.RunParams{}, "no_progress/blocked")
	assert.Equal(t, "a\na\n", r.read("one.txt"))
	assert.Equal(t, []string{".ralph/progress.md", "TODO.md", "one.txt"}, r.committed())
	assert.Equal(t, "- [x] one\n- [-] bad\n", r.read("TODO.md"))
	kept := r.report().Report.Tasks[1].Branch
	assert.Equal(t, []string{"main", kept}, r.branches())
	assert.Equal(t, "a\na", r.sh("git show "+kept+":bad.txt"))
	r.requireNoWorktree()
}

func TestWorkThatWouldOverwriteTheUsersWaitsOnItsBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[loop]\nisolate = true")
	r.write("one.txt", "the user's")
	r.run(protocol.RunParams{}, "complete/unmerged")
	assert.Equal(t, "the user's", r.read("one.txt"))
	assert.Equal(t, "a", r.sh("git show ralph/1-one:one.txt"))
}

func TestManualMergesAndGroups(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] one\n  Group: x\n- [ ] two\n  Group: x\n- [ ] three\n  Group: y\n  Depends on: 1\n", "[parallel]\nmerge_policy = 'manual'\nstrategy = 'group'")
	var groupX sync.Mutex
	r.plays["a"] = func(p *play) {
		if p.title != "three" && assert.True(t, groupX.TryLock()) {
			defer groupX.Unlock()
			p.sh("sleep 0.1")
		}
		p.finish()
	}
	assert.Contains(t, r.run(protocol.RunParams{Workers: 3}, "complete/unmerged").Message, "ralph/1-one, ralph/2-two, ralph/3-three")
	assert.Empty(t, r.subjects())
	assert.Equal(t, "one.txt\nthree.txt", r.sh("git diff --name-only main ralph/3-three"))
	r.requireNoWorktree()
}

func TestAFailedSetUpCostsNoAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), "[parallel]\nsetup = 'echo NO NETWORK; exit 1'")
	assert.Contains(t, r.run(protocol.RunParams{Workers: 2}, "error/setup").Message, "NO NETWORK")
	assert.Equal(t, []any{0, 0, []string{"main"}}, []any{r.tasks()[0].Tries, len(r.prompts), r.branches()})
	r.requireNoWorktree()
}

func TestWorktreesHaveTheSubmodulesAndTheListThatGitIgnores(t *testing.T) {
	t.Parallel()
	library := newRig(t, "", "", "lib.txt", "library\n")
	top := newRig(t, "", "", "app/keep", "", ".gitignore", "/app/TODO.md\n")
	top.sh("git -c protocol.file.allow=always submodule -q add " + library.dir + " lib && git commit -qm lib")
	r := openRig(t, filepath.Join(top.dir, "app"), top.home)
	r.write("TODO.md", todo("one", "two"))
	r.write("ralph.toml", "[gates]\ncommands = ['grep library ../lib/lib.txt']")
	r.run(protocol.RunParams{Workers: 2}, "complete")
	assert.Equal(t, []string{"a\n", "a\n", "- [x] one\n- [x] two\n"}, []string{r.read("one.txt"), r.read("two.txt"), r.read("TODO.md")})
	r.requireNoWorktree()
}

func TestTheFirstRacerToPassLands(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[parallel]\nmerge_policy = 'manual'\n[gates]\ncommands = ['! grep hasty one.txt']")
	together := meeting(3)
	r.plays["slow"] = func(p *play) { p.finish(); p.spend(1, 1); together(); p.hang() }
	r.plays["hasty"] = func(p *play) { p.finish(); p.spend(2, 2); together() }
	r.plays["good"] = func(p *play) { p.finish(); p.spend(4, 4); together() }
	result, err := r.tryStep(protocol.StepParams{WorkParams: protocol.WorkParams{Race: []string{"slow", "hasty", "good"}}})
	require.NoError(t, err)

	assert.Equal(t, []any{"good", true, 7.0, true}, []any{result.Agent, result.TaskDone, *result.CostUSD, result.RepoClean})
	assert.Equal(t, "good\n", r.read("one.txt"))
	assert.Equal(t, []string{"ralph: 1 one"}, r.subjects())
	assert.Len(t, r.ledger, 3)
	assert.Equal(t, []string{"main"}, r.branches())
	r.requireNoWorktree()
}

func TestARaceThatNobodyWinsIsOneAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[gates]\ncommands = ['false']")
	r.run(protocol.RunParams{WorkParams: protocol.WorkParams{Race: []string{"a", "a"}}, MaxIterations: new(1)}, "max_iterations")
	assert.Equal(t, 1, r.tasks()[0].Tries)
	assert.Equal(t, []string{"main", "ralph/1-one-a", "ralph/1-one-a-2"}, r.branches())
	r.requireNoWorktree()
}

func TestATaskLosesAtMostOneAttemptToAMerge(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two", "three", "four"), "[loop]\nmax_attempts_per_task = 2", "shared", "old\n")
	r.plays["a"] = func(p *play) { p.sh("echo " + p.title + " >> shared"); p.tick() }
	r.run(protocol.RunParams{Workers: 4}, "complete")
	assert.ElementsMatch(t, []string{"old", "one", "two", "three", "four"}, strings.Fields(r.read("shared")))
}

func TestAWorkersTaskIsHeldToACheckThatTheUserAddsMeanwhile(t *testing.T) {
	t.Parallel()
	for file, text := range map[string]string{
		"TODO.md":    "- [ ] one\n  - Verify: `test -e wanted`\n",
		"ralph.toml": isolate + "[gates]\ncheck_at_start = false\ncommands = ['test -e wanted']",
	} {
		r := newRig(t, todo("one"), isolate)
		r.plays["a"] = func(p *play) {
			if p.finish(); len(r.prompts) > 1 {
				p.sh("touch wanted")
				return
			}
			r.write(file, text)
			r.sh("git commit -qam stricter")
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Contains(t, r.committed(), "wanted", file)
	}
}
