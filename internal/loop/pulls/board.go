package pulls

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// TaskID returns the id of the task that stands for a pull request.
func TaskID(pull *records.Pull) string { return fmt.Sprint("pr-", pull.Number) }

type listed struct {
	ID          string      `json:"id"`
	Title       string      `json:"title"`
	Status      tasks.State `json:"status"`
	Description string      `json:"description,omitempty"`
	Acceptance  []string    `json:"acceptance,omitempty"`
}

// Board returns the pull requests as a task list, which is in no file. One that needs a round is an open task.
func Board(record *records.Pulls, settings *config.Config) (schedule.Board, error) {
	b := schedule.Board{Settings: forRounds(settings), Memory: map[string]records.Task{}}
	list := []listed{}
	for _, pull := range record.All {
		if pull.Number == 0 || pull.Elsewhere || pull.Rejected {
			continue
		}
		task, memory := listed{ID: TaskID(pull), Title: fmt.Sprint("Update pull request ", pull.Number), Status: tasks.Done}, pull.Memory
		switch {
		case pull.State != protocol.PullRequestOpen || pull.Verified != nil:
		case pull.Round != nil:
			task.Status, task.Description = tasks.Open, pull.Round.Asks
			for _, line := range pull.Verify {
				ticks := strings.Repeat("`", strings.Count(line, "`")+1)
				task.Acceptance = append(task.Acceptance, "Verify: "+ticks+" "+line+" "+ticks)
			}
			memory.Failures = pull.Failures
		case pull.Stuck != "":
			task.Status = tasks.Blocked
			memory.Block(pull.Stuck, "")
		}
		list, b.Memory[task.ID] = append(list, task), memory
	}
	source, err := json.MarshalIndent(map[string]any{"tasks": list}, "", "  ")
	if err == nil {
		b.List, err = tasks.Parse(".ralph/run/pull-requests.json", tasks.JSON, source)
	}
	return b, err
}

// forRounds keeps the user's verification, but asks for no proof: a review often wants a change that no test can tell.
func forRounds(settings *config.Config) *config.Config {
	own := *settings
	own.Tracker, own.Files.Progress, own.Loop.NoProgressLimit = config.Default().Tracker, "", 0
	own.Git.BranchStrategy, own.Parallel.Strategy = config.BranchNone, ""
	if own.Gates.Require == config.RequireProven {
		own.Gates.Require = config.RequireChecked
	}
	return &own
}
