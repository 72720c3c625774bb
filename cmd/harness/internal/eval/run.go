package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// A Run is some agents on some tasks, one pair at a time.
type Run struct {
	Service *local.Service
	Agents  []string // each NAME or NAME:MODEL
	Tasks   []Task
	Out     string          // the folder for the results
	Timeout time.Duration   // in place of each task's own
	Sandbox *sandbox.Policy // of the checks, which run what an agent wrote; nil for none
}

func (r Run) policyIn(dir string) *sandbox.Policy {
	if r.Sandbox == nil {
		return nil
	}
	policy := *r.Sandbox
	policy.Dir = dir
	return &policy
}

// ResultsFile is where each [Result] is appended.
func (r Run) ResultsFile() string { return filepath.Join(r.Out, "results.jsonl") }

// PredictionsFile is where an agent's patches for SWE-bench are appended.
func (r Run) PredictionsFile(agent string) string {
	return filepath.Join(r.Out, "predictions-"+fileName(agent)+".jsonl")
}

func fileName(agent string) string {
	return strings.NewReplacer("/", "__", `\`, "__", ":", "__").Replace(agent)
}

// Do tells report of each result once it is saved. After an error it returns those that it has.
func (r Run) Do(ctx context.Context, report func(Result)) (results []Result, err error) {
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	hopeless := map[string]string{}
	for _, task := range r.Tasks {
		for _, agent := range r.Agents {
			result := Result{Version: resultVersion, Task: task.Name, Agent: agent, Verdict: Skipped, Reason: cmp.Or(hopeless[agent], task.obstacle())}
			if result.Reason == "" {
				result = r.try(ctx, task, result)
			}
			if ctx.Err() != nil {
				return results, ctx.Err()
			}
			if result.hopeless {
				hopeless[agent] = "after: " + result.Reason
			}
			if err := appendLine(r.ResultsFile(), result); err != nil {
				return results, err
			}
			results = append(results, result)
			report(result)
		}
	}
	return results, nil
}

// prepare finds what would stop the run before anything is paid for.
func (r Run) prepare(ctx context.Context) error {
	if exists(r.ResultsFile()) {
		return protocol.Errorf(protocol.ErrInvalidParams, "%s already holds results: name another folder", r.Out)
	}
	scratch, err := os.MkdirTemp("", "harness-eval-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for i, agent := range r.Agents {
		if name, _, _ := strings.Cut(agent, ":"); name == "" || slices.Contains(r.Agents[:i], agent) {
			return protocol.Errorf(protocol.ErrInvalidParams, "name each agent once, as NAME or NAME:MODEL")
		}
		session, err := r.open(ctx, agent, scratch)
		if err != nil {
			return err
		}
		if _, err := r.Service.Leave(ctx, session); err != nil {
			return err
		}
	}
	r.Service.Drain() // nobody is there to ask
	return os.MkdirAll(r.Out, 0o700)
}

func (r Run) open(ctx context.Context, agent, dir string) (protocol.SessionParams, error) {
	name, model, _ := strings.Cut(agent, ":")
	opened, err := r.Service.Open(ctx, protocol.OpenParams{Agent: name, Model: model, Cwd: dir, PermissionMode: protocol.ModeUnattended})
	return protocol.SessionParams{SessionID: opened.SessionID}, err
}

func (r Run) try(ctx context.Context, task Task, result Result) Result {
	err := task.inScratch(ctx, func(dir string, w workplace) error {
		if err := r.work(ctx, task, dir, task.Prompt+w.briefing, &result); err != nil {
			return err
		}
		judged, err := w.judge(ctx, r.policyIn(dir))
		switch {
		case err != nil:
			return fmt.Errorf("it could not be checked: %w", err)
		case task.predicts:
			result.Verdict = Predicted
			return appendLine(r.PredictionsFile(result.Agent), prediction{task.Name, fileName(result.Agent), judged.output})
		case judged.passed:
			result.Verdict = Passed
		default:
			result.Verdict, result.Output = Failed, judged.output
		}
		return nil
	})
	if err != nil {
		result.Verdict, result.Reason = Errored, err.Error()
	}
	secrets := redact.FromEnv(os.Environ())
	result.Reason, result.Output = secrets.String(result.Reason), secrets.String(result.Output)
	return result
}

// work gives the agent its turn. An error is a fault that says nothing of the agent's skill.
func (r Run) work(ctx context.Context, task Task, dir, prompt string, result *Result) error {
	session, err := r.open(ctx, result.Agent, dir)
	if err != nil {
		return err
	}
	began := time.Now()
	step, err := r.Service.Follow(ctx, protocol.StepParams{
		WorkParams: protocol.WorkParams{SessionParams: session, TimeoutSeconds: cmp.Or(r.Timeout, task.agentTime).Seconds()}, Prompt: &prompt,
	}, func(protocol.Envelope) {})
	result.SessionID, result.Seconds, result.Usage, result.CostUSD = session.SessionID, time.Since(began).Seconds(), step.Usage, step.CostUSD
	_, closeErr := r.Service.CloseSession(ctx, session) // nothing of the agent's may be running when the check is laid out
	if err := errors.Join(err, closeErr, ctx.Err()); err != nil {
		return err
	}
	if step.Status == protocol.StatusTimedOut {
		result.Reason = "the agent ran out of time"
	} else if step.Error != nil {
		result.Reason = step.Error.Message
		switch step.Error.Category {
		case protocol.CategoryAuthentication, protocol.CategoryAuthorization, protocol.CategoryBilling, protocol.CategoryConfiguration:
			result.hopeless = true
			return step.Error
		case protocol.CategoryTransient:
			return step.Error
		}
	}
	return nil
}

func appendLine(path string, value any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(value), file.Close())
}
