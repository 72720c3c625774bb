package loop

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

func agentsOf(r *rig) (names []string) {
	for _, finished := range eventsOf[protocol.IterationFinished](r) {
		names = append(names, finished.Agent)
	}
	return names
}

func TestARunToTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] last\n  Depends on: 2\n- [ ] first\n", commits+`[loop]
max_iterations = 2
on_finish = 'echo "$HARNESS_REASON" > .git/called; cat "$HARNESS_REPORT" >> .git/called'`)
	r.plays["a"] = func(p *play) { p.finish(); p.spend(100, 0.25); p.outcome.Text = "Done.\n\nEXIT_SIGNAL: true" }
	stopped := r.run(protocol.RunParams{}, "complete")

	assert.Equal(t, []string{"ralph: 2 first", "ralph: 1 last"}, r.subjects())
	assert.True(t, eventsOf[protocol.IterationFinished](r)[0].ExitSignal, "which ends no run while a task is open")
	assert.Contains(t, r.notices(), "there are no gates")
	report := r.report()
	assert.Equal(t, "complete\n"+report.Markdown, r.read(".git/called"))
	assert.Equal(t, report.Markdown, r.read(stopped.ReportPath))
	assert.Equal(t, []any{int64(200), 0.5, 2}, []any{*report.Report.Usage.TotalTokens, *report.Report.CostUSD, report.Report.Done})
	assert.Equal(t, []string{r.sh("git rev-parse HEAD")}, report.Report.Tasks[1].Commits)
	assert.Empty(t, r.sh("git status --porcelain"))
	assert.Nil(t, r.status().InterruptedRun)

	r.run(protocol.RunParams{}, "complete")
	assert.Len(t, r.prompts, 2)
}

func TestTheLimitsOfARun(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two", "three"), "[loop]\nmax_attempts_per_task = 0\nno_progress_limit = 2\n[gates]\ncommands = ['test -f one.txt']")
	r.run(protocol.RunParams{MaxIterations: new(1)}, "max_iterations")
	assert.Contains(t, r.notices(), "3 open tasks but iterations for only 1")
	assert.Contains(t, r.notices(), "the gates already fail")

	r.plays["a"] = func(p *play) { p.sh("echo busy >> .ralph/progress.md") }
	r.run(protocol.RunParams{}, "no_progress")
	assert.Len(t, r.prompts, 3)
	assert.Equal(t, 2, eventsOf[protocol.RunStarted](r)[1].StartIteration)
}

func TestPauseStopAndTheUsersChangesBetweenIterations(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] one\n- [ ] two\n- [-] three\n", "")
	turns := make(chan struct{})
	r.plays["a"] = func(p *play) { p.finish(); turns <- struct{}{}; <-turns }
	run, wait := r.start(protocol.RunParams{})
	<-turns
	run.SetPaused(true)
	run.SetPaused(true)
	assert.Equal(t, run.ID(), r.status().OtherRun.RunID)
	require.NoError(t, run.Unblock(t.Context(), protocol.UnblockParams{TaskID: "3"}))
	turns <- struct{}{}
	r.await(func() bool { return len(agentsOf(r)) == 1 })

	r.write("ralph.toml", commits)
	run.SetPaused(false)
	<-turns
	run.Dismiss()
	turns <- struct{}{}
	assert.Equal(t, protocol.ReasonStopped, wait().Reason)
	assert.Equal(t, []string{"ralph: 2 two"}, r.subjects())
	assert.Equal(t, "- [x] one\n- [x] two\n- [ ] three\n", r.read("TODO.md"))
	assert.Len(t, eventsOf[protocol.RunPaused](r), 1)
	assert.Len(t, eventsOf[protocol.RunResumed](r), 1)
	assert.Nil(t, r.status().InterruptedRun)
}

func TestResumeCarriesOnTheCountAndTheBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two", "three", "four"), commits)
	hanging := make(chan struct{})
	r.plays["a"] = func(p *play) {
		p.finish()
		if p.spend(1, 1); len(r.prompts) == 2 {
			close(hanging)
			p.hang()
		}
	}
	run, wait := r.start(protocol.RunParams{MaxIterations: new(2), BudgetUSD: new(10.0)})
	<-hanging
	r.host.Session.Stop()
	assert.Equal(t, records.DetailInterrupted, wait().Detail)
	assert.Equal(t, protocol.StatusCancelled, r.status().Last.Status)
	assert.Equal(t, []any{1, 0, run.ID()}, []any{r.status().Done, r.tasks()[1].Tries, r.status().InterruptedRun.RunID})

	assert.Equal(t, run.ID(), r.run(protocol.RunParams{Resume: true}, "max_iterations").RunID)
	assert.Equal(t, "a\na", r.sh("git show HEAD:two.txt"))
	assert.Equal(t, 3.0, *r.report().Report.CostUSD)
	starts := eventsOf[protocol.RunStarted](r)
	assert.Equal(t, []*float64{nil, new(2.0)}, []*float64{starts[0].CostUSD, starts[1].CostUSD})
	_, err := r.project.BeginRun(t.Context(), r.host, protocol.RunParams{Resume: true})
	assert.ErrorContains(t, err, "no run of this project was interrupted")
}

func TestTheDefaultSessionResumesNoStricterRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "")
	hanging, unattended := make(chan struct{}), r.host.Session
	r.plays["a"] = func(p *play) { close(hanging); p.hang() }
	var err error
	r.host.Session, err = r.manager.Open(t.Context(), protocol.OpenParams{PermissionMode: protocol.ModePlan})
	require.NoError(t, err)
	strict := r.host.Session
	_, wait := r.start(protocol.RunParams{WorkParams: protocol.WorkParams{SessionParams: protocol.SessionParams{SessionID: strict.ID()}}})
	<-hanging
	strict.Stop()
	wait()

	r.host.Session = unattended
	_, err = r.project.BeginRun(t.Context(), r.host, protocol.RunParams{Resume: true})
	require.ErrorContains(t, err, "had the permission mode plan")
	assert.Equal(t, strict.ID(), r.status().InterruptedRun.SessionID)

	r.host.Session, r.plays["a"] = strict, (*play).finish
	r.run(protocol.RunParams{Resume: true}, "complete")
}

func TestFallbackAndTheWayBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits+"[loop]\nfallback_agents = ['b', 'c']\nmax_attempts_per_task = 1\nmax_iterations = 2")

	r.plays["a"] = func(p *play) {
		if assert.Equal(t, "big", p.Model); p.title == "two" {
			p.finish()
			return
		}
		p.sh("touch half")
		p.spend(10, 0)

		p.failWith(protocol.CodeRateLimited, 0.5)
	}
	r.plays["b"] = func(p *play) { p.failWith(protocol.CodeInvalidCredential) }
	r.plays["c"] = func(p *play) {
		assert.Regexp(t, "(?s)What was done so far.*half", p.prompt)
		assert.Empty(t, p.Model)
		p.finish()
		p.spend(5, 0)
		time.Sleep(time.Second) // a's absence
	}
	r.run(protocol.RunParams{WorkParams: protocol.WorkParams{Model: "big"}}, "complete")

	assert.Equal(t, []string{"c", "a"}, agentsOf(r))
	fallbacks := eventsOf[protocol.FallbackSelected](r)
	require.Len(t, fallbacks, 2)
	assert.Equal(t, []any{"a", "b", protocol.CodeRateLimited}, []any{fallbacks[0].From, fallbacks[0].To, fallbacks[0].Error.Code})
	task := r.report().Report.Tasks[0]
	assert.Equal(t, []any{1, int64(15), []string{"a", "b", "c"}}, []any{task.Attempts, *task.Usage.TotalTokens, task.Agents})
	assert.Contains(t, r.sh("git show --name-only HEAD~"), "half")
}

func TestWithNoAgentLeft(t *testing.T) {
	t.Parallel()
	const settings = "[loop]\nmax_attempts_per_task = 1\nmax_iterations = 1\nno_progress_limit = 1\n"
	r := newRig(t, todo("one"), settings)
	r.plays["a"] = func(p *play) {
		if p.finish(); len(r.prompts) == 1 {
			p.failWith(protocol.CodeOverloaded, 0.1)
		}
	}
	r.run(protocol.RunParams{}, "complete")
	assert.Regexp(t, `no agent can work now \(a: it says overloaded\); waiting until \d{4}-`, r.notices())
	assert.Contains(t, r.prompts[1], "What was done so far")

	r = newRig(t, todo("one"), settings+"max_runtime_seconds = 600")
	r.plays["a"] = func(p *play) { p.failWith(protocol.CodeBillingUnavailable) }
	assert.Contains(t, r.run(protocol.RunParams{}, "error/billing").Message, "waiting won't help")
	r.plays["a"] = func(p *play) {
		p.host.ReportQuota(protocol.Quota{Agent: "a", UsedPercent: new(100.0), ResetsAt: new(time.Now().Add(time.Hour))})
		p.failWith(protocol.CodeRateLimited)
	}
	assert.Contains(t, r.run(protocol.RunParams{}, "stopped/budget").Message, "max_runtime_seconds is used up before")
	assert.Zero(t, r.tasks()[0].Tries)
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings string
		params   protocol.RunParams
		turns    int
	}{
		"dollars":      {"[loop]\nbudget_usd = 100", protocol.RunParams{BudgetUSD: new(2.5)}, 3},
		"tokens":       {"[loop]\nbudget_tokens = 150", protocol.RunParams{}, 2},
		"with a judge": {"[loop]\nbudget_usd = 2.5\n[gates.llm_judge]\nenabled = true\nagent = 'j'", protocol.RunParams{}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, todo("one", "two", "three", "four"), c.settings)
			r.plays["j"] = func(p *play) { p.spend(100, 1); p.outcome.Text = "JUDGE_SIGNAL: true" }
			r.plays["a"] = func(p *play) {
				p.finish()
				if p.spend(100, 1); len(r.prompts) == c.turns {
					p.hang() // only the budget ends this turn
				}
			}
			r.run(c.params, "stopped/budget")
			assert.Len(t, r.prompts, c.turns)
			assert.Equal(t, float64(c.turns), *r.report().Report.CostUSD)
			assert.Zero(t, r.tasks()[r.status().Done].Tries)
			assert.Equal(t, name != "tokens", strings.Contains(r.notices(), "no price is known for a"))
		})
	}
	t.Run("across workers", func(t *testing.T) {
		r := newRig(t, todo("one", "two", "three"), "[loop]\nbudget_usd = 3")
		r.plays["a"] = func(p *play) { p.spend(1, 1); p.hang() }
		r.run(protocol.RunParams{Workers: 3}, "stopped/budget")
	})
	t.Run("time", func(t *testing.T) {
		r := newRig(t, todo("one"), "[loop]\nmax_runtime_seconds = 0.2")
		r.plays["a"] = (*play).hang
		r.run(protocol.RunParams{}, "stopped/budget")
	})
}

func TestPacing(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two", "three"), "[loop]\nrate_limit_per_hour = 3\nsleep_seconds_between_iters = 0.3")
	r.write(".ralph/state.json", fmt.Sprintf(`{"invocations": [1.5, %d]}`, time.Now().Unix()-60))
	var started []time.Time
	r.plays["a"] = func(p *play) { started = append(started, time.Now()); p.finish() }
	run, wait := r.start(protocol.RunParams{})
	r.await(func() bool { return strings.Contains(r.notices(), "than 3 an hour; waiting until") })
	run.Dismiss()
	wait()
	assert.True(t, slices.ContainsFunc(eventsOf[protocol.Notice](r), func(n protocol.Notice) bool { return n.Until.After(time.Now()) }))
	require.Len(t, started, 2)
	assert.GreaterOrEqual(t, started[1].Sub(started[0]), 300*time.Millisecond)
}

func TestJudgeAndReview(t *testing.T) {
	t.Parallel()
	const settings = commits + "[gates.llm_judge]\nenabled = true\nagent = 'j'\n[gates.review]\nenabled = true\nagent = 'r'\n"
	yes, ship := says("Fine.\n**JUDGE_SIGNAL: true**\n"), says("SHIP")
	for name, c := range map[string]struct {
		judge, review func(*play)
		verdicts      string
	}{
		"both agree":        {yes, ship, "[true,true]"},
		"the judge says no": {says("JUDGE_SIGNAL: true would be wrong\nJUDGE_SIGNAL: false"), ship, "[false,null]"},
		"no clear verdict":  {yes, says("I would not SHIP"), "[true,false]"},
		"a failed turn":     {yes, func(p *play) { ship(p); p.failWith(protocol.CodeUnclassified) }, "[true,false]"},
		"it wrote":          {yes, func(p *play) { ship(p); p.sh("echo mine > one.txt; touch extra") }, "[true,false]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, todo("one"), settings)
			r.plays["r"] = c.review
			r.plays["j"] = func(p *play) {
				assert.Equal(t, protocol.ModePlan, p.PermissionMode)
				assert.Contains(t, p.prompt, "+++ b/one.txt")
				c.judge(p)
			}
			result := r.step()
			verdicts, _ := json.Marshal([]*bool{result.JudgeOK, result.ReviewOK})
			assert.Equal(t, c.verdicts, string(verdicts))
			assert.Equal(t, name == "both agree", result.TaskDone)
			assert.Equal(t, "a\n", r.read("one.txt"))
			assert.NoFileExists(t, filepath.Join(r.dir, "extra"))
		})
	}
	t.Run("a judge's limit is waited out", func(t *testing.T) {
		r := newRig(t, todo("one"), settings)
		var asked atomic.Int32
		r.plays["r"], r.plays["j"] = ship, func(p *play) {
			if yes(p); asked.Add(1) == 1 {
				p.failWith(protocol.CodeRateLimited, 0)
			}
		}
		r.run(protocol.RunParams{}, "complete")
		assert.Equal(t, "a\n", r.read("one.txt"))
	})
}

func TestAGateThatCannotRunIsNeverSkipped(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"[gates.review]\nenabled = true\nbackend = 'repoprompt'":     `set backend = "runner"`,
		"[gates.llm_judge]\nenabled = true\nagent = 'nobody'":        "nobody",
		"[gates.prek]\nenabled = true\nargv = ['no-such-prek-here']": "no-such-prek-here",
	} {
		r := newRig(t, todo("one"), settings)
		assert.Contains(t, r.run(protocol.RunParams{}, "error/gate").Message, want)
		assert.Equal(t, todo("one"), r.read("TODO.md"))
	}
}

func TestAProjectLetsGoOfAnIterationThatHasEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	r.plays["a"] = func(p *play) {
		r.tasks()
		assert.NotNil(t, r.project.underWay.value)
		p.finish()
	}
	r.step()
	r.tasks()
	assert.Nil(t, r.project.underWay.value)
}

func TestARunWarnsOfAMisspeltSetting(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[gates]\nprotekt = ['tests']")
	r.run(protocol.RunParams{}, "complete")
	assert.Regexp(t, "nothing acts on these settings.*: gates.protekt", r.notices())
	assert.Regexp(t, "Needs your attention\n\n- nothing acts on these settings.*protekt", r.report().Markdown)
}

func TestAMisspeltCheckIsNamedInTheReportAndNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] one\n  - Verfiy: `touch ran`\n  - Note: it is small\n", "")
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, 1, strings.Count(r.notices(), `nothing acts on "Verfiy" in task 1`))
	assert.Len(t, r.report().Report.Warnings, 1)
	assert.NoFileExists(t, r.project.Path("ran"))
}

func TestTheReportSaysWhereTheWorkOfAWaitingTaskIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	r.plays["a"] = func(p *play) {
		p.sh("echo half > draft")
		p.outcome.Text = "QUESTION: Which colour?"
	}
	r.run(protocol.RunParams{}, "no_progress/waiting")
	assert.Regexp(t, `taken out of the tree, and saved in \S+/blocked.patch: draft`, r.report().Markdown)
}

func TestBranchStrategies(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Branch: feature/x\n\n"+todo("one", "two"), commits+"branch_strategy = 'per_prd'\nbase_branch = 'main'")
	r.sh("git switch -qc side && git commit -q --allow-empty -m aside")
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, "feature/x", r.sh("git branch --show-current"))
	assert.Equal(t, []string{"ralph: 1 one", "ralph: 2 two"}, r.subjects())

	for _, workers := range []int{1, 2} {
		r = newRig(t, "- [ ] one\n- [ ] two\n  Depends on: 1\n", commits+"branch_strategy = 'task'\nbranch_prefix = 'bot/'")
		r.run(protocol.RunParams{Workers: workers}, "complete")
		assert.Equal(t, "bot/1-one ralph: 1 one\nbot/2-two ralph: 2 two", r.sh("git branch --list 'bot/*' --format='%(refname:short) %(subject)'"))
		assert.Equal(t, "a", r.sh("git show bot/2-two:one.txt"))
	}
}

func TestAnAgentThatFailsTheSameWayBeforeAnyWorkIsOut(t *testing.T) {
	t.Parallel()
	broken := func(p *play) {
		p.outcome.Failure, p.outcome.ExitCode = protocol.NewFailure(protocol.CodeInvalidRequest, fmt.Sprint("no such flag, request ", len(p.rig.prompts))), 2
	}
	r := newRig(t, todo("one", "two"), "[loop]\nmax_attempts_per_task = 1\nfallback_agents = ['b']")
	r.plays["a"], r.plays["b"] = broken, (*play).finish
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, []any{[]string{"b", "b"}, 4}, []any{agentsOf(r), len(r.prompts)})

	r = newRig(t, todo("one", "two"), "")
	r.plays["a"] = broken
	_, wait := r.start(protocol.RunParams{})
	assert.Contains(t, wait().Message, "a: it failed twice in the same way, before any work: no such flag")
	assert.Equal(t, []int{2, 0}, []int{len(r.prompts), r.tasks()[0].Tries})
}

func TestWhatAnAgentWasDeniedIsInTheReport(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "")
	r.plays["a"] = func(p *play) {
		p.host.AskPermission(p.ctx, protocol.ToolStarted{Name: "WebSearch"})
		p.finish()
	}
	r.run(protocol.RunParams{}, "complete")
	assert.Contains(t, r.report().Markdown, "Task 1 (one) was denied: WebSearch. ")
}

// This is for the race detector: a client may still be speaking when the run ends.
func TestTheUserMaySpeakWhileTheReportIsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "")
	run, err := r.project.BeginRun(t.Context(), r.host, protocol.RunParams{})
	require.NoError(t, err)
	defer run.leave(false)
	told := make(chan error)
	go func() { told <- run.Tell("be brief") }()
	assert.FileExists(t, run.writeReport(records.Ending{}))
	require.NoError(t, <-told)
}
