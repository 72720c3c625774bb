package loop

import (
	"context"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// News is something that needs the user, who may not be watching.
type News struct {
	Kind, Message        string
	RunID, TaskID, Title string
	Confined             bool // its run is in the sandbox, whatever the session is
}

// The kinds of news.
const (
	NewsBlocked     = "blocked"
	NewsQuestion    = "question"
	NewsNeedsReview = "needs_review"
	NewsWait        = "wait"
	NewsApproval    = "approval"
)

// longWait is the shortest wait that is news.
const longWait = 5 * time.Minute

// isLongWait goes by when a wait began, since the news of a worker's takes a while to come. One that is over is no news.
func isLongWait(began, until time.Time) bool {
	return until.Sub(began) >= longWait && time.Now().Before(until)
}

// Announce runs line, which is loop.on_event, for some news of a session's.
func (p *Project) Announce(ctx context.Context, session *sessions.Session, line string, news News) {
	p.call(ctx, session, news.Confined, "loop.on_event", line, map[string]string{
		"HARNESS_EVENT": news.Kind, "HARNESS_MESSAGE": news.Message, "HARNESS_PROJECT": p.Dir, "HARNESS_SESSION_ID": session.ID(),
		"HARNESS_RUN_ID": news.RunID, "HARNESS_TASK_ID": news.TaskID, "HARNESS_TASK_TITLE": news.Title,
	})
}

// call runs one of the user's commands. What it needs to know is in its environment, where text stays text.
func (p *Project) call(ctx context.Context, session *sessions.Session, confined bool, setting, line string, values map[string]string) {
	if line == "" {
		return
	}
	// It runs after a stop too, but a stop, or an editor that is closing, waits only a moment for it.
	const limit, afterStop = time.Minute, 1500 * time.Millisecond
	grace, cancel := proc.WithGrace(ctx, afterStop)
	defer cancel()
	teller := records.Teller{Emit: session.Emit, Secrets: session.Secrets()}
	for _, name := range []string{"HARNESS_MESSAGE", "HARNESS_TASK_TITLE"} {
		if text, given := values[name]; given {
			values[name] = quote.Line(teller.Secrets.String(text), 2000)
		}
	}
	policy, err := p.policy(session)
	if err != nil {
		teller.Warn("%s was not run: %v", setting, err)
		return
	}
	run := proc.Run
	if policy.On || confined {
		run = new(git.Find(p.Dir).With(policy.Env, 0).Guard(*policy)).Run
	}
	if result, _ := gates.Execute(grace, run, line, proc.Shell(line, p.Dir, proc.MergeEnv(session.Env(), values)), limit); !result.OK {
		teller.Warn("%s failed with exit code %d: %s", setting, result.ExitCode, quote.Line(result.Output, 500))
	}
}

// OnEvent returns loop.on_event as it was when the run began. The file may hold an agent's edit at any later time.
func (r *Run) OnEvent() string { return r.opening.Settings.Loop.OnEvent }

// Confined reports whether the run is in the sandbox.
func (r *Run) Confined() bool { return r.sandbox != nil }

// announce holds up no work.
func (r *Run) announce(ctx context.Context, news News) {
	news.RunID, news.Message, news.Confined = r.ID(), r.Secrets.String(news.Message), r.Confined()
	if line := r.OnEvent(); line != "" {
		r.telling.Go(func() { r.project.Announce(ctx, r.host.Session, line, news) })
	}
}

func (r *Run) announceOutcome(ctx context.Context, it *iteration) {
	e := it.Entry
	news := News{TaskID: e.TaskID, Title: e.Title}
	switch {
	case e.Blocked:
		news.Kind, news.Message = NewsBlocked, e.Reason
	case it.Result.Question != "":
		news.Kind, news.Message = NewsQuestion, it.Result.Question
	case e.Done && protocol.OrZero(e.Verification.Level) == protocol.VerificationNeedsReview:
		var found []string
		for _, finding := range e.Verification.Findings {
			found = append(found, finding.Message)
		}
		news.Kind, news.Message = NewsNeedsReview, strings.Join(found, "; ")
	default:
		return
	}
	r.announce(ctx, news)
}

// noteWait says, once, that the run can't go on for a time.
func (r *Run) noteWait(ctx context.Context, wait protocol.RunWait) {
	wait.Reason = r.Secrets.String(wait.Reason)
	r.mu.Lock()
	r.now.wait = wait
	r.mu.Unlock()
	message := wait.Reason + "; waiting until " + wait.Until.Format(time.RFC3339)
	if _, told := r.Told.LoadOrStore(message, true); told {
		return
	}
	r.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: message, Until: wait.Until})
	if isLongWait(time.Now(), wait.Until) {
		r.announce(ctx, News{Kind: NewsWait, Message: message})
	}
}

func (r *Run) callOnFinish(ctx context.Context, stopped protocol.RunStopped) {
	line := r.opening.Settings.Loop.OnFinish
	if settings, err := r.project.settings(r.env); err == nil {
		line = settings.Loop.OnFinish
	}
	r.project.call(ctx, r.host.Session, r.sandbox != nil, "loop.on_finish", line, map[string]string{
		"HARNESS_RUN_ID": stopped.RunID, "HARNESS_REASON": string(stopped.Reason), "HARNESS_DETAIL": stopped.Detail,
		"HARNESS_MESSAGE": stopped.Message, "HARNESS_REPORT": stopped.ReportPath, "HARNESS_REPORT_JSON": r.project.ReportFiles(r.ID()).JSON,
	})
}
