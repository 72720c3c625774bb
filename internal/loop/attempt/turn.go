package attempt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// work gives the task to the agent and, each time that one meets a limit, to the next that is free.
func (a *attempt) work(ctx context.Context) {
	t, spec := a.Site.Tree(), a.spec
	job := prompt.Job{
		Task: *spec.Task(), ListPath: cmp.Or(paths.Inside(t.Dir, t.ListFile), t.ListFile), Format: spec.Format,
		Commits: spec.Commits, LastFailure: spec.LastFailure, Answer: spec.Answer, Handover: cmp.Or(t.Handover, spec.Handover),
	}
	var limit *protocol.Failure
	for tried := []string{a.Agent}; ; tried = append(tried, a.Agent) {
		text := spec.Prompts.ForTask(spec.Settings, job)
		limit = a.takeTask(ctx, Turn{Agent: a.Agent, Model: spec.Models[a.Agent], Prompt: text, Attachments: spec.Attachments})
		if limit == nil || ctx.Err() != nil {
			break
		}
		next := a.turns.StandIn(tried, limit)
		if next == "" {
			break
		}
		a.checks.GuardSettings(ctx, &a.Candidate)
		if !a.Stands() {
			break
		}
		t.Receipts.Emit(protocol.FallbackSelected{From: a.Agent, To: next, Error: limit})
		now, _ := t.Now(ctx) // the note is only a help
		change, _ := t.Between(t.Record.Start, now)
		job.Handover, a.Agent = Handover(t, a.Result, change.Paths), next
	}
	a.weighTurn(ctx, limit)
}

// takeTask has the agent take its turn, and returns the limit that it met, if any.
// To fail twice in the same way before doing any work counts as one that waiting won't help.
func (a *attempt) takeTask(ctx context.Context, turn Turn) *protocol.Failure {
	var first *protocol.Failure
	for {
		reply := a.take(ctx, "runner", turn)
		a.Outcome, a.ReturnCode, a.asked = reply.Outcome, reply.ReturnCode, reply.Question
		switch failure := reply.Error; {
		case IsLimit(reply.Outcome):
			return failure
		case !a.spec.Patient || !a.failedBeforeWork(ctx, reply):
			return nil
		case first == nil:
			first = failure
		case first.Code == failure.Code && withoutIDs(first.Message) == withoutIDs(failure.Message):
			out := *failure
			out.Retryable, out.Message = false, "it failed twice in the same way, before any work: "+failure.Message
			return &out
		default:
			return nil
		}
	}
}

// failedBeforeWork is false for a prompt that is too long, which is the task's own trouble.
func (a *attempt) failedBeforeWork(ctx context.Context, reply Reply) bool {
	wrote := protocol.OrZero(protocol.OrZero(reply.Usage).OutputTokens) > 0
	if reply.Status != protocol.StatusFailed || reply.Error == nil || reply.Error.Code == protocol.CodeContextLengthExceeded || wrote {
		return false
	}
	t := a.Site.Tree()
	now, err := t.Now(ctx)
	change, _ := t.Between(t.Record.Start, now)
	return err == nil && len(change.Paths)+len(change.Outside) == 0 && len(t.ChangedSettings(ctx)) == 0
}

var wordWithDigit = pattern.New(`\w*\d\w*`)

// withoutIDs leaves out of a message the times and the ids of requests, which differ each time.
func withoutIDs(message string) string { return wordWithDigit().ReplaceAllString(message, "") }

// IsLimit reports whether a turn failed for a cause that says nothing about the task.
func IsLimit(outcome protocol.Outcome) bool {
	return outcome.Status == protocol.StatusFailed && outcome.Error != nil && slices.Contains([]protocol.Category{
		protocol.CategoryTransient, protocol.CategoryAuthentication, protocol.CategoryAuthorization,
		protocol.CategoryBilling, protocol.CategoryConfiguration,
	}, outcome.Error.Category)
}

func (a *attempt) weighTurn(ctx context.Context, limit *protocol.Failure) {
	why := a.Site.Tree().Receipts.Secrets.String(protocol.OrZero(cmp.Or(limit, a.Outcome.Error)).Message)
	switch {
	case a.Outcome.Status == protocol.StatusCancelled || ctx.Err() != nil:
		a.Interrupt()
	case limit != nil:
		a.Excuse(fmt.Sprintf("%s could not go on: %s", a.Agent, why))
	case a.Outcome.Status == protocol.StatusTimedOut:
		a.Fail(fmt.Sprintf("%s ran out of time, after %s", a.Agent, a.spec.Timeout), a.Outcome.Text)
	case a.Outcome.Status != protocol.StatusSucceeded:
		a.Fail(fmt.Sprintf("%s failed: %s", a.Agent, quote.Line(why, 2000)), a.Outcome.Text)
	}
}

// Handover tells whoever goes on what an attempt's agent had done when it had to stop.
func Handover(t *site.Tree, result *Result, changed []string) string {
	note := fmt.Sprintf("%s began this task and had to stop, through no fault of its work. ", result.Agent)
	if changed = paths.Union(t.Record.Earlier, changed); len(changed) == 0 {
		note += "It changed no file."
	} else {
		note += "Its changes are in the tree; check them, and go on from there: " + quote.List(t.InProject(changed))
	}
	if text := strings.TrimSpace(result.Outcome.Text); text != "" {
		note += "\n\nIts last message:\n\n" + quote.Fence(quote.Tail(text, 2000))
	}
	return note
}

// A turnReceipt is the record of one turn of an agent.
type turnReceipt struct {
	Version  int      `json:"version"`
	Agent    string   `json:"agent"`
	Command  []string `json:"command"`
	ExitCode int      `json:"exitCode"`
	Output   string   `json:"output"` // its tail; the log has it all
	Seconds  float64  `json:"durationSeconds"`
	protocol.Outcome
}

// take runs an agent once in a role, and keeps its prompt, its log and its receipt.
func (a *attempt) take(ctx context.Context, role string, turn Turn) Reply {
	t := a.Site.Tree()
	a.taken[role]++
	if a.taken[role] > 1 {
		role += fmt.Sprint("-", a.taken[role])
	}
	turn.Prompt = prompt.WithTold(turn.Prompt, a.turns.Told())
	log, err := t.Receipts.OpenLog(strings.Replace(role, "runner", "prompt", 1)+".md", turn.Prompt)
	if err != nil {
		a.Stop(ctx, records.ReasonRecords, err)
		return Reply{Outcome: a.Outcome, ReturnCode: a.ReturnCode}
	}
	defer log.Close()
	output, started := proc.NewTail(64<<10), time.Now()
	turn.Dir, turn.Env, turn.Timeout, turn.Log = t.Dir, t.WorkEnv(), a.spec.Timeout, io.MultiWriter(output, log)
	turn.Files = t.SharedFiles()
	reply := a.turns.Take(ctx, turn)
	reply.Text = t.Receipts.Secrets.String(reply.Text)
	a.Agents, a.Spend = append(a.Agents, turn.Agent), a.Spend.Plus(reply.Spend)
	a.Denied = append(a.Denied, protocol.OrZero(reply.Denials).Calls...)
	t.Receipts.Write(role+".json", turnReceipt{
		records.Version, turn.Agent, reply.Command, reply.ReturnCode, t.Receipts.Secrets.String(output.String()), time.Since(started).Seconds(), reply.Outcome,
	})
	return reply
}
