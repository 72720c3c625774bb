// Package attempt has an agent work on one task at one site, and judges the result.
//
// An attempt is a function from a [Spec] to a [Result], both plain data. It writes nothing outside its
// site and its receipts, and knows no lock, run or tracker, so any number can run at once, on any machine.
package attempt

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A Spec is all that an attempt is told.
type Spec struct {
	records.Job
	Agent       string                `json:"agent"`
	Models      map[string]string     `json:"models,omitempty"`  // by agent
	Timeout     time.Duration         `json:"timeout"`           // for each turn
	Patient     bool                  `json:"patient,omitempty"` // nobody is waiting for the result, so an agent that fails at once is asked again
	Prompts     prompt.Openings       `json:"prompts"`
	Attachments []protocol.Attachment `json:"attachments,omitempty"`
	LastFailure string                `json:"lastFailure,omitempty"`
	Handover    string                `json:"handover,omitempty"`   // what an agent that had to stop had done
	Answer      string                `json:"answer,omitempty"`     // what the user said when they reopened the task
	LastChance  bool                  `json:"lastChance,omitempty"` // a failure blocks the task, and there is a run that can stop instead
}

// A Result is the verdict, the change and the spending. It is stored with the iteration.
type Result = records.Result

// A Turn is one run of an agent.
type Turn struct {
	Agent, Model, Dir, Prompt string
	Env                       []string                // added to the run's own
	Mode                      protocol.PermissionMode // empty for the run's own
	Files                     []string                // that the agent edits for the loop
	Attachments               []protocol.Attachment
	Timeout                   time.Duration
	Log                       io.Writer
}

// A Reply is how a turn ended.
type Reply struct {
	protocol.Outcome
	ReturnCode int
	Command    []string // a runner's argv, or the name of a built-in agent
	Spend      records.Spend
	Question   string // what it asked with a tool of its own, while nobody was there
}

// Turns are the agents of whoever asked for the attempt, within its budget.
type Turns interface {
	// Take runs an agent to the end of its turn. One that can't be started has failed.
	Take(ctx context.Context, turn Turn) Reply
	// StandIn notes that the last of tried has met a limit, and returns another agent that is free, or "".
	StandIn(tried []string, limit *protocol.Failure) string
	// Await waits until an agent's limit is over, and reports whether another turn is worth asking for.
	Await(ctx context.Context, role, agent string, limit *protocol.Failure) bool
	// Told returns what the user has said to all the agents so far.
	Told() []string
	// ClosedElsewhere reports whether the agent claimed its task through a tracker's own CLI, and takes that back.
	ClosedElsewhere(ctx context.Context) (bool, error)
}

type attempt struct {
	verify.Candidate
	spec   Spec
	checks verify.Checks
	turns  Turns
	taken  map[string]int // turns, by role
	asked  string         // by the tool of the agent that took the last turn at the task
}

func newAttempt(spec Spec, at site.Workplace, turns Turns) *attempt {
	candidate := verify.Candidate{Result: &Result{Agent: spec.Agent}, Site: at, LastChance: spec.LastChance}
	return &attempt{Candidate: candidate, spec: spec, turns: turns, taken: map[string]int{}}
}

// Run prepares the site, has the agent work, and judges the result.
func Run(ctx context.Context, spec Spec, at site.Workplace, turns Turns) Result {
	defer proc.Expect()() // a runner's keeper starts up while the tree is prepared
	err := spec.Parse()
	a := newAttempt(spec, at, turns)
	if err == nil {
		a.checks = verify.Freeze(spec.Settings, spec.Task())
		var beside sync.WaitGroup
		beside.Go(at.Tree().Receipts.MakeFolders)
		err = at.Prepare(ctx)
		beside.Wait()
	}
	if err != nil {
		a.Stop(ctx, records.DetailSetup, err)
		return *a.Result
	}
	a.work(ctx)
	defer proc.Expect()() // and so does the first gate's
	a.inspect(ctx)
	a.listen()
	if spec.Settings.Gates.PRDUpdate.AllowAutoMark && len(a.Changed) > 0 {
		a.Claimed = true
	}
	if a.Stands() {
		a.checks.Verify(ctx, &a.Candidate)
	}
	if a.Stands() && !a.Claimed {
		a.Fail("the agent did not mark the task done", a.Outcome.Text)
	}
	a.seekOpinions(ctx)
	return *a.Result
}

// Salvage returns the result of an attempt that a crash cut short. It starts no agent and no gate.
func Salvage(ctx context.Context, spec Spec, at site.Workplace, turns Turns) Result {
	a := newAttempt(spec, at, turns)
	a.checks = verify.Freeze(spec.Settings, spec.Task())
	a.Interrupt()
	if at.Tree().Record.Ready {
		a.inspect(ctx)
	}
	return *a.Result
}

func (a *attempt) inspect(ctx context.Context) {
	a.checks.Inspect(ctx, &a.Candidate)
	calm := context.WithoutCancel(ctx)
	closed, err := a.turns.ClosedElsewhere(calm)
	a.Claimed = a.Claimed || closed
	a.Stop(calm, records.ReasonRecords, err)
}

// listen takes the agent at its word if it says that it can't do the task, or needs an answer first. That goes before any tick.
func (a *attempt) listen() {
	const longest = 2000
	why := prompt.Said(a.Outcome.Text, prompt.CannotDo)
	question := cmp.Or(prompt.Said(a.Outcome.Text, prompt.Question), a.asked)
	switch {
	case !a.Stands():
	case why != "":
		a.Find(records.Finding{Final: true, Reason: "the agent can't do it: " + why})
	case question != "":
		a.Question = quote.Line(a.Site.Tree().Receipts.Secrets.String(question), longest)
		a.Excuse("the agent has a question: " + a.Question)
	}
}
