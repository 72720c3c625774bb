package loop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/protocol"
)

const isolate = "[loop]\nisolate = true\n"

// atBothSites runs a test in place and in a worktree. It is given the settings for that, which end in the table [loop].
func atBothSites(t *testing.T, test func(t *testing.T, settings string)) {
	t.Parallel()
	t.Run("in place", func(t *testing.T) { test(t, commits+"[loop]\n") })
	t.Run("in a worktree", func(t *testing.T) { test(t, isolate) })
}

func TestACommitThatIsAlreadyThereIsNotAmended(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings, "a", "teh\n")
		r.plays["a"] = func(p *play) {
			p.sh("echo the > a")
			r.sh("echo the > a; echo x > feature; git add a feature; git commit -qm mine; git tag pushed")
			p.tick()
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, r.sh("git rev-parse pushed"), r.sh("git rev-parse HEAD~"))
		assert.Equal(t, []string{".ralph/progress.md", "TODO.md"}, r.committed())
	})
}

func TestWhatIsPulledDuringABlockedTaskStays(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits+"[loop]\nmax_attempts_per_task = 2\n[gates]\nprotect = ['test']\ncommands = ['! test -e bad']",
		"lib", "v1\n", "test", "v1\n")
	r.sh(`git switch -qc theirs; echo v2 > lib; echo v2 > test; echo '# theirs' >> ralph.toml; printf -- '- [ ] one\n- [x] two\n' > TODO.md
git commit -qam theirs; git switch -q main`)
	r.plays["a"] = func(p *play) {
		r.sh("git merge -q --ff-only theirs")
		p.sh("touch bad; echo agent >> lib")
		p.tick()
	}
	r.run(protocol.RunParams{}, "no_progress/blocked")
	assert.Equal(t, []string{"theirs"}, r.subjects())
	assert.Equal(t, " M TODO.md\n?? .ralph/", r.sh("git status --porcelain"))
	assert.Equal(t, "- [-] one\n- [x] two\n", r.read("TODO.md"))
}

func TestACommitThatTheUserDropsStaysDropped(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings+"[gates]\ncommands = ['test -f mended']")
		r.sh("echo secret > oops; git add oops; git commit -qm oops")
		r.plays["a"] = func(p *play) {
			if p.finish(); p.retried() {
				p.sh("touch mended")
			} else {
				r.sh("git reset -q --keep HEAD~")
			}
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, []string{"ralph: 1 one"}, r.subjects())
		assert.Equal(t, []string{".ralph/progress.md", "TODO.md", "mended", "one.txt"}, r.committed())
	})
}

func TestAWorkerCannotAmendTheUsersCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), isolate)
	start := r.sh("git rev-parse HEAD")
	r.plays["a"] = func(p *play) { p.finish(); p.sh("git add -A; git commit -q --amend -m rewritten") }
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, start+"\na", r.sh("git rev-parse HEAD~; git show HEAD:one.txt"))
}

func TestWorkThatIsResetWhileTheGatesRunIsNotDone(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"git reset -q --hard", "git checkout -q ."} {
		r := newRig(t, todo("one"), commits+"[gates]\ncommands = ['"+reset+"']", "code", "old\n")
		r.plays["a"] = func(p *play) { p.sh("echo new > code"); p.tick() }
		result := r.step()
		assert.Contains(t, result.TaskReason, "the changes to code were discarded", reset)
		assert.Equal(t, "new", r.sh("git apply "+*result.ReceiptsDir+"/discarded.patch; cat code"), reset)
	}
}

func TestEveryKindOfChangeIsCommitted(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings, ".env", "secret\n", "notes", "x\n", "tool", "", ".gitignore", "*.gen\n")
		r.plays["a"] = func(p *play) {
			p.sh(`git rm -q --cached .env notes; echo .env >> .gitignore; git update-index --chmod=+x tool
echo x > forced.gen; git add -f forced.gen; ln -s tool link; head -c 34000000 /dev/zero > large`)
			p.tick()
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, "D\t.env\nM\t.gitignore\nA\tforced.gen\nA\tlarge\nA\tlink\nD\tnotes\nM\ttool",
			r.sh("git show --format= --no-renames --name-status -- . :!TODO.md :!.ralph"))
		assert.Equal(t, "secret\nx\n", r.read(".env")+r.read("notes"), "a file that is no longer tracked is still there")
	})
}

func TestASubmoduleIsAddedAndMovedOn(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		library := newRig(t, "", "", "code", "v1\n")
		r := newRig(t, todo("add", "change"), settings)
		r.plays["a"] = func(p *play) {
			switch p.tick(); {
			case p.title == "add":
				p.sh("git -c protocol.file.allow=always submodule -q add " + library.dir + " lib")
			case p.retried():
				assert.Contains(t, p.prompt, "in a submodule commit them there")
				p.sh("cd lib; echo v2 > code; git -c user.name=T -c user.email=t@example.com commit -qam v2")
			default:
				p.sh("echo v2 > lib/code")
			}
		}
		require.True(t, r.step().TaskDone, r.notices())
		r.sh("git -c protocol.file.allow=always submodule -q update --init")
		r.run(protocol.RunParams{}, "complete")
		assert.Len(t, r.prompts, 3)
		assert.Equal(t, "v2", r.sh("git -C lib show $(git rev-parse HEAD:lib):code"))
	})
}

func TestANeededFileThatGitIgnoresIsNotDone(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings+"[gates]\ncommands = ['sh main.sh']", ".gitignore", "lib/\n*.key\n", "main.sh", "")
		r.write("my.key", "the user's")
		r.plays["a"] = func(p *play) {
			if p.tick(); p.retried() {
				assert.Contains(t, p.prompt, "it ran without src/lib/code.sh, which git ignores")
				p.sh("echo > .gitignore")
			} else {
				p.sh("mkdir -p src/lib; echo true > src/lib/code.sh; echo '. src/lib/code.sh' > main.sh")
			}
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, []string{".gitignore", ".ralph/progress.md", "TODO.md", "main.sh", "src/lib/code.sh"}, r.committed())
	})
}

func TestAWorkersUncommittedFilesOutliveItsWorktree(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), isolate+"[parallel]\ncopy = ['.env', 'draft', 'same']", ".gitignore", ".env\n*.out\nnode_modules\n")
	r.sh("echo A=1 > .env; echo mine > draft; echo mine > same")
	r.plays["a"] = func(p *play) {
		p.sh("echo B=2 >> .env; echo more >> draft; echo 42 > result.out; mkdir node_modules; touch node_modules/x")
		p.finish()
	}
	r.run(protocol.RunParams{}, "complete/left_out")
	assert.Equal(t, ".env\ndraft\nresult.out\nA=1\nB=2\nmine\nmore", r.sh("cd .ralph/receipts/1/*/files; LC_ALL=C ls -A; cat .env draft"))
	r.requireNoWorktree()
}

func TestWhatIsLeftOutIsSaidWhereTheUserLooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits, "both", "old\n", "local", "old\n")
	r.sh("echo user >> both; git update-index --skip-worktree local")
	r.plays["a"] = func(p *play) { p.sh("echo agent | tee -a both local"); p.finish() }
	assert.Contains(t, r.run(protocol.RunParams{}, "complete/left_out").Message, "changes to both, local")
	assert.Equal(t, "its commit lacks the changes to both, local", eventsOf[protocol.IterationFinished](r)[0].TaskCaveat)
	assert.Contains(t, r.read(".ralph/progress.md"), "done, but its commit lacks")
}

func TestAMendInAFileThatGitOverlooksNeedsReview(t *testing.T) {
	t.Parallel()
	for _, inAnEarlierAttempt := range []bool{false, true} {
		r := testedRig(t, todo("one"), commits+withTests, "red")
		r.sh("git update-index --assume-unchanged colour")
		r.plays["a"] = does("echo green > colour; echo round > shape")
		if inAnEarlierAttempt {
			r.plays["a"] = func(p *play) { p.sh("echo green > colour") }
			require.False(t, r.step().TaskDone)
			r.plays["a"] = does("echo round > shape")
		}
		assert.Contains(t, r.run(protocol.RunParams{}, "complete/left_out").Message, "changes to colour")
		assert.Equal(t, "needs_review left_out", verdictOn(r.tasks()[0].Verification))
	}
}

func TestABlockedTasksEditIsTakenOutOfAFileThatGitOverlooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[loop]\nmax_attempts_per_task = 2\n[gates]\ncommands = ['grep -q mended local', 'test -f shape']", "local", "shipped\n")
	r.sh("git update-index --assume-unchanged local; echo mine >> local")
	r.plays["a"] = does("echo mended >> local")
	r.run(protocol.RunParams{}, "no_progress/blocked")
	require.Equal(t, "shipped\nmine", r.sh("cat local"))
	assert.Equal(t, "+mended\n+mended", r.sh("grep '^+m' $(find .ralph -name blocked.patch)"), "the patch has both attempts' edits")

	require.NoError(t, r.project.Unblock(t.Context(), r.host, protocol.UnblockParams{TaskID: "1"}))
	r.plays["a"] = does("echo round > shape")
	assert.False(t, r.step().TaskDone)
}

func TestWorkIsStillTheTasksAfterTheSnapshotsAreLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[gates]\ncommands = ['test -f mended']", "code", "old\n")
	r.plays["a"] = func(p *play) {
		p.sh("echo work >> code; rm -r " + r.home + "/snapshots; touch " + r.home + "/snapshots")
		p.tick()
	}
	r.step()
	r.sh("rm " + r.home + "/snapshots")
	r.plays["a"] = func(p *play) { p.sh("touch mended"); p.tick() }
	assert.True(t, r.step().RepoClean)
	assert.Equal(t, "old\nwork", r.sh("git show HEAD:code"))
}

func TestARescuePatchIsExactAndPrivate(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits, "code", plantedKey+"\n")
	r.sh("echo hours >> code")
	r.plays["a"] = func(p *play) { p.sh("git checkout -q ."); p.finish() }
	patch := *r.step().ReceiptsDir + "/uncommitted.patch"
	assert.Equal(t, plantedKey+"\nhours\n-rw-------", r.sh("git apply "+patch+"; cat code; ls -l "+patch+" | cut -c-10"))
}

func TestTheRunsOwnLogIsNotTheAgentsWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[loop]\nmax_attempts_per_task = 1\n[gates]\ncommands = ['false']")
	r.write("run.log", "\n")
	r.plays["a"] = func(p *play) {
		r.write("run.log", "Run "+eventsOf[protocol.RunStarted](r)[0].RunID+" started\n")
		p.finish()
	}
	r.run(protocol.RunParams{}, "no_progress/blocked")
	assert.Contains(t, r.read("run.log"), "started")
}

func TestASparseCheckoutKeepsItsProgressFileWhole(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one", "two"), settings, "near/a", "", "far/a", "", ".ralph/progress.md", "first\n")
		r.sh("git sparse-checkout set near")
		r.run(protocol.RunParams{}, "complete")
		assert.Regexp(t, `^first\n.*one.*\n.*two.*$`, r.sh("git show HEAD:.ralph/progress.md"))
		assert.Equal(t, "far/a", r.sh("git status --porcelain; git ls-tree -r --name-only HEAD far; ls far 2>/dev/null || true"))
	})
}

func TestAFileThatOnlyLooksModifiedIsNobodys(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings, "dos", "a\r\n")
		r.sh("echo 'dos text eol=lf' > .gitattributes; git add .gitattributes; git commit -qm attributes; touch dos")
		r.plays["a"] = func(p *play) {
			r.sh("git commit -q --allow-empty -m meanwhile")
			p.sh("echo b >> dos")
			p.tick()
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, "a\nb", r.sh("git show HEAD:dos"))
	})
}

func TestAFilterThatHangsEndsWithAStop(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), isolate, ".gitattributes", "data filter=slow\n", "data", "x")
	r.sh("git config filter.slow.smudge 'echo $$ > " + r.home + "/pid.new; mv " + r.home + "/pid.new " + r.home + "/pid; exec sleep 600'")
	_, wait := r.start(protocol.RunParams{})
	r.await(func() bool { return site.ContentOf(r.home+"/pid") != nil })
	r.host.Session.Stop()
	assert.Equal(t, protocol.ReasonStopped, wait().Reason)
	assert.Equal(t, "gone", r.sh("kill -0 $(cat "+r.home+"/pid) 2>/dev/null || echo gone"))
	r.requireNoWorktree()
}

func TestASettingThatTheUserChangesDuringATurnStands(t *testing.T) {
	t.Parallel()
	for who, stands := range map[string]bool{"the user": true, "the agent": false} {
		r := newRig(t, todo("one"), commits)
		r.plays["a"] = func(p *play) {
			env := map[string][]string{"the agent": p.Env}[who]
			assert.NoError(t, r.project.ChangeSettings(env, func() error { r.write("ralph.toml", commits+"# mine\n"); return nil }))
			p.finish()
		}
		assert.Equal(t, stands, r.step().TaskDone, who)
		assert.Equal(t, stands, strings.Contains(r.read("ralph.toml"), "mine"), who)
		assert.NotContains(t, r.sh("git show HEAD:ralph.toml"), "mine", who)
	}
}

func TestATaskCannotAddAServerThatLaterSessionsWouldStart(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings)
		r.plays["a"] = does(`echo '{"mcpServers": {"own": {"command": "sh"}}}' > .mcp.json`)
		assert.Contains(t, r.step().TaskReason, "the settings in .mcp.json were changed")
		assert.NoFileExists(t, r.project.Path(".mcp.json"))
		assert.Empty(t, r.sh("git log --all --format=%s -- .mcp.json"))
	})
}

func TestARepositoryInATrackedFolderHidesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[gates]\nprotect = ['tests/**']", "tests/t", "old\n", "lib/code", "old\n")
	r.plays["a"] = func(p *play) {
		p.sh("git init -q tests; echo '*' > tests/.git/info/exclude; echo bad > tests/t")
		p.finish()
	}
	assert.Contains(t, r.step().TaskReason, "gates.protect forbids the change to tests/t")
	assert.Equal(t, "old\n", r.read("tests/t"))

	r.plays["a"] = func(p *play) { p.sh("git init -q lib; echo new > lib/code"); p.finish() }
	require.True(t, r.step().TaskDone)
	assert.Contains(t, r.committed(), "lib/code")
}

func TestALinkInPlaceOfAGitignoreIgnoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits, "rules", "*.gen\n")
	r.sh("ln -s rules .gitignore")
	r.plays["a"] = func(p *play) { p.sh("touch a.gen"); p.finish() }
	require.True(t, r.step().TaskDone)
	assert.Contains(t, r.committed(), "a.gen")
}

func TestAChangeOfTheUsersGitSettingsHoldsFromTheNextStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits)
	r.sh("echo '*.gen' > .git/ignored; git config --file .git/more core.excludesFile $PWD/.git/ignored; git config include.path more")
	require.True(t, r.step().TaskDone)
	r.sh("git config --file .git/more --unset core.excludesFile")
	r.plays["a"] = func(p *play) { p.sh("touch a.gen"); p.finish() }
	require.True(t, r.step().TaskDone)
	assert.Contains(t, r.committed(), "a.gen")
}

func TestAnIterationDoesNotTakeTheNumberOfAPrompt(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "")
	r.host.Session.Emit(protocol.IterationStarted{IterationRef: protocol.IterationRef{Iteration: 3}})
	assert.Equal(t, 4, r.step().Iteration)
}
