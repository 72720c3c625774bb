package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// A PlanRequest asks an agent to write the task list from the specs.
type PlanRequest struct {
	Agent, Model string
	Goal         string        // in the user's words; optional
	PromptFile   string        // in place of files.plan; optional
	Timeout      time.Duration // in place of loop.runner_timeout_seconds; optional
}

// Plan takes one turn of an agent with the plan prompt. If the agent fails,
// or leaves a list that can't be worked through, the old list is put back.
func (p *Project) Plan(ctx context.Context, host Host, request PlanRequest) (protocol.PlanResult, error) {
	settings, err := p.settings(host.Session.Env())
	if err != nil {
		return protocol.PlanResult{}, err
	}
	if settings.Tracker.IsRemote() {
		return protocol.PlanResult{}, records.Refuse(records.ReasonTracker, fmt.Errorf("the tasks are kept in %s; add them there", settings.Tracker.Kind))
	}
	if _, err := os.Stat(p.Path(request.PromptFile)); err != nil {
		return protocol.PlanResult{}, protocol.Errorf(protocol.ErrInvalidParams, "the prompt file can't be read: %v", err)
	}
	settings.Files.Plan = cmp.Or(request.PromptFile, settings.Files.Plan)
	job := sessions.Job{Model: request.Model, Timeout: cmp.Or(request.Timeout, settings.Loop.RunnerTimeout.Duration()), RunID: records.NewID()}
	if job.Agent, err = host.Agent(request.Agent); err != nil {
		return protocol.PlanResult{}, err
	}
	r, err := p.take(ctx, host)
	if err != nil {
		return protocol.PlanResult{}, err
	}
	defer r.release()

	path, format := p.listFile(settings)
	defer r.beginWriting(path).Close()
	old, err := tasks.ReadFile(path)
	existed := !errors.Is(err, fs.ErrNotExist)
	if err != nil && existed {
		return protocol.PlanResult{}, records.Refuse(records.ReasonBadTaskList, err)
	}
	if err := errors.Join(p.HideFrom(r.repo, settings), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return protocol.PlanResult{}, err
	}
	writer := prompt.Writer{Dir: p.Dir, Settings: settings, Notify: func(message string) { r.Warn("%s", message) }}
	job.Prompt = writer.Plan(cmp.Or(paths.Inside(p.Dir, path), path), format, request.Goal)
	result, err := host.Session.Work(ctx, r.confineJob(job, path))
	if err != nil {
		return protocol.PlanResult{}, err
	}
	plan := protocol.PlanResult{Path: path, Outcome: result.Outcome}
	list, err := p.readList(path, format)
	if result.Status != protocol.StatusSucceeded {
		err = fmt.Errorf("%s did not finish (%s): %s", job.Agent.Describe().Name, result.Status, protocol.OrZero(result.Error).Message)
	}
	if err != nil {
		return plan, errors.Join(err, r.rejectPlan(path, old, existed, job.RunID))
	}
	plan.Done, _ = schedule.Board{Settings: settings, List: list}.Count()
	plan.Total, plan.Changed = len(list.Tasks), !bytes.Equal(old, list.Source)
	return plan, nil
}

func (r *Run) rejectPlan(path string, old []byte, existed bool, id string) error {
	written, _ := tasks.ReadFile(path) // one that is gone, or past the limit, is not kept
	if bytes.Equal(written, old) {
		return nil
	}
	saved := r.project.Path(filepath.Join(".ralph", "receipts", "plan", id, filepath.Base(path)))
	if err := records.Replace(saved, written, records.Crash); err != nil {
		return err
	}
	r.Warn("the task list is as it was before; what the agent wrote is in %s", saved)
	if !existed {
		return os.Remove(path)
	}
	return records.Replace(path, old, records.PowerLoss)
}
