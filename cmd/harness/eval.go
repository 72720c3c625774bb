package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/eval"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings"
)

func evalCommand(a *app) *cobra.Command {
	cmd := a.jsonFlag(&cobra.Command{
		Use: "eval [TASKS...]", Short: "Compare agents on a set of tasks", SuggestFor: []string{"bench", "evaluate"},
		Long: `Run agents on tasks, each in a scratch copy, and tabulate pass rate, time, tokens and cost.
TASKS are Terminal-Bench folders, SWE-bench instances (.json, .jsonl) or .txtar files; with none, Harness-Bench.
The agents work unattended, on your account.`,
		Example: `  harness eval --agent claude,codex,harness:openai/gpt-5
  harness eval --agent claude --only 'go-*'
  harness eval --verify ./my-tasks`,
	})
	var options eval.Options
	flags := cmd.Flags()
	agents := flags.StringSliceP("agent", "a", nil, "the `agents` to compare, each NAME or NAME:MODEL")
	only := flags.StringSlice("only", nil, "only the tasks whose names match these `globs`")
	list := flags.Bool("list", false, "list the tasks, and run nothing")
	verify := flags.Bool("verify", false, "run no agent: show that each check fails before the reference fix, and passes after")
	out := flags.String("out", "", "the `folder` for results; by default a new one in ~/.harness/evals")
	var timeout time.Duration
	timeoutFlag(cmd, &timeout)
	flags.StringVar(&options.Engine, "engine", "docker", "the `program` that runs Terminal-Bench's containers, such as podman")
	flags.StringVar(&options.Remote, "remote", "https://github.com", "the `address` or folder under which SWE-bench's OWNER/REPO lie")
	complete(cmd, "agent", a.completeAgents)

	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		tasks, err := eval.Load(paths, *only, options)
		switch {
		case err != nil:
			return misuse("%v", err)
		case *list:
			return a.listEvalTasks(tasks)
		case *verify && len(*agents) > 0:
			return misuse("--verify runs no agent: leave out either it or --agent")
		case *verify:
			return a.verifyTasks(tasks)
		case len(*agents) == 0:
			return misuse("name the agents to run on the %s, as in --agent claude,codex; --list shows the tasks", show.Plural(len(tasks), "task"))
		}
		policy, err := a.evalSandbox()
		if err != nil {
			return err
		}
		if *out == "" {
			*out = filepath.Join(a.scope.Home, "evals", time.Now().Format("20060102-150405.000000"))
		}
		return a.evaluate(eval.Run{Service: a.service, Agents: *agents, Tasks: tasks, Out: *out, Timeout: timeout, Sandbox: policy})
	}
	return cmd
}

// evalSandbox returns nil if the sandbox is off. The tasks are set out in scratch folders, where no project's settings hold.
func (a *app) evalSandbox() (*sandbox.Policy, error) {
	scratch := a.scope
	scratch.Dir = os.TempDir()
	users, err := settings.Resolve(scratch).User()
	if err != nil {
		return nil, err
	}
	return a.sandboxPolicy(users), nil
}

func (a *app) listEvalTasks(tasks []eval.Task) error {
	if a.asJSON {
		return printList(a, "tasks", tasks)
	}
	table := a.table("TASK,PROMPT")
	for _, task := range tasks {
		table.Add(task.Name, show.Cut(show.Line(task.Prompt), 100))
	}
	a.print(table.String())
	return nil
}

func (a *app) verifyTasks(tasks []eval.Task) (err error) {
	for _, task := range tasks {
		result := eval.Verify(a.ctx, task)
		if a.ctx.Err() != nil {
			return a.ctx.Err()
		}
		a.printResult(result)
		if result.Verdict != eval.Passed {
			err = exitFailure
		}
	}
	return err
}

func (a *app) printResult(result eval.Result) {
	if a.asJSON {
		_ = a.printJSON(result) // it holds only strings and finite numbers
		return
	}
	mark := show.Mark(result.Verdict == eval.Passed)
	if result.Verdict == eval.Skipped || result.Verdict == eval.Predicted {
		mark = show.Dim("-")
	}
	reason, _, _ := strings.Cut(result.Reason, "\n")
	a.println(mark + " " + show.Line(show.Join(result.Task, result.Agent, string(result.Verdict), reason)))
}

func (a *app) evaluate(run eval.Run) error {
	results, err := run.Do(a.ctx, a.printResult)
	if len(results) == 0 || a.asJSON {
		return err
	}
	table := a.table("AGENT,PASSED,RATE,ERRORS,SKIPPED,TIME,TOKENS,COST", 1, 2, 3, 4, 5, 6, 7)
	var predictions []string
	for _, score := range eval.Scores(results) {
		passed, rate := show.Unknown, show.Unknown
		if graded := score.Count[eval.Passed] + score.Count[eval.Failed]; graded > 0 {
			passed = fmt.Sprintf("%d/%d", score.Count[eval.Passed], graded)
			rate = fmt.Sprintf("%.0f%%", 100*float64(score.Count[eval.Passed])/float64(graded))
		}
		table.Add(score.Agent, passed, rate, fmt.Sprint(score.Count[eval.Errored]), fmt.Sprint(score.Count[eval.Skipped]),
			show.Seconds(score.Seconds), show.Count(score.Tokens), show.Dollars(score.CostUSD, score.Unpriced))
		if score.Count[eval.Predicted] > 0 {
			predictions = append(predictions, "For SWE-bench to grade: "+show.Path(a.dir, run.PredictionsFile(score.Agent)))
		}
		if err == nil && score.Count[eval.Errored] > 0 {
			err = exitFailure
		}
	}
	a.print("\n" + table.String())
	a.println(append(predictions, "Results: "+show.Path(a.dir, run.ResultsFile()))...)
	return err
}
