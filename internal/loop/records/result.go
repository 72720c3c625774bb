package records

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// A Result is what became of one attempt: how its agent's turn ended, what it changed, and the verdict.
type Result struct {
	Agent      string            `json:"agent"`            // that took the last turn at the task
	Agents     []string          `json:"agents,omitempty"` // all that took a turn, judges too
	Outcome    protocol.Outcome  `json:"outcome"`
	ReturnCode int               `json:"returnCode"`
	Denied     []protocol.Denial `json:"denied,omitempty"` // in any turn, since nobody was there to allow it
	Spend      Spend             `json:"spend"`

	Seen      bool     `json:"seen,omitempty"`      // the changes are known
	End       Files    `json:"end"`                 // when the agent had finished, and the guards had put things back
	Changed   []string `json:"changed,omitempty"`   // without the task list and the progress file
	Outside   []string `json:"outside,omitempty"`   // changed, and out of a commit's reach
	Ignored   []string `json:"ignored,omitempty"`   // new files that git ignores, made by any of the task's attempts
	Edited    []string `json:"edited,omitempty"`    // ignored files that were there, and were changed
	Restored  []string `json:"restored,omitempty"`  // put back by the guards
	Commits   []string `json:"commits,omitempty"`   // the agent's, and then the loop's
	Committed bool     `json:"committed,omitempty"` // the agent made commits
	Vanished  []string `json:"vanished,omitempty"`  // the titles of tasks that left the list

	RescuePatch string `json:"rescuePatch,omitempty"` // restores the user's uncommitted changes that the agent removed

	Gates      []protocol.GateReport `json:"gates,omitempty"`
	GatesOK    *bool                 `json:"gatesOk,omitempty"`
	JudgeOK    *bool                 `json:"judgeOk,omitempty"`
	ReviewOK   *bool                 `json:"reviewOk,omitempty"`
	Claimed    bool                  `json:"claimed,omitempty"`
	Reason     string                `json:"reason,omitempty"`     // why the work doesn't stand, in a line; empty while it does
	Evidence   string                `json:"evidence,omitempty"`   // the same in full, for the next attempt
	Uncharged  bool                  `json:"uncharged,omitempty"`  // the cause is not the task's, so it costs no attempt
	GaveUp     bool                  `json:"gaveUp,omitempty"`     // no further attempt can help
	LeftBranch bool                  `json:"leftBranch,omitempty"` // or left a merge unfinished
	Overtaken  bool                  `json:"overtaken,omitempty"`  // someone else's commit finished or removed the task
	SentBack   bool                  `json:"sentBack,omitempty"`   // it passed, and then could not be merged
	Halt       *Ending               `json:"halt,omitempty"`       // every later attempt would meet the same
	Question   string                `json:"question,omitempty"`   // the agent needs this answered before it can go on

	Verification protocol.Verification `json:"verification,omitzero"` // its level only counts while the work stands
}

// A Finding is a fault in an attempt's work. It is an error so that a site can return one.
type Finding struct {
	Gate   string // if set, clients see the finding as a failed gate of that name
	Reason string
	Output string
	Final  bool // no further attempt can help
}

func (f Finding) Error() string { return f.Reason }

// Stands reports whether nothing has been found against the work.
func (r *Result) Stands() bool { return r.Reason == "" }

// Fail records a fault of the work. The first gives the reason, and all give evidence.
func (r *Result) Fail(reason, output string) {
	const keptOutput = 8000
	r.Reason = cmp.Or(r.Reason, quote.Line(reason, 500))
	r.Evidence += reason + "\n\n"
	if output = strings.TrimSpace(output); output != "" {
		r.Evidence += quote.Fence(quote.Tail(output, keptOutput)) + "\n\n"
	}
}

// SetVerification records the level and the findings, without secrets.
func (r *Result) SetVerification(v protocol.Verification, secrets redact.Secrets) {
	r.Verification = protocol.Verification{Level: v.Level}
	for _, name := range v.ProvedBy {
		r.Verification.ProvedBy = append(r.Verification.ProvedBy, secrets.String(name))
	}
	for _, finding := range v.Findings {
		finding.Message, finding.Test, finding.Diff = secrets.String(finding.Message), secrets.String(finding.Test), secrets.String(finding.Diff)
		r.Verification.Findings = append(r.Verification.Findings, finding)
	}
}

// Level returns the level that the work was given, or "".
func (r *Result) Level() string { return string(protocol.OrZero(r.Verification.Level)) }

// Shown returns a verification as clients get it: its lists are never null, and only a task that is done has a level.
func Shown(v protocol.Verification, done bool) *protocol.Verification {
	shown := protocol.Verification{ProvedBy: []string{}, Findings: append([]protocol.Finding{}, v.Findings...)}
	if done {
		shown.Level, shown.ProvedBy = v.Level, append(shown.ProvedBy, v.ProvedBy...)
	}
	return &shown
}

// withoutDiffs returns a verification as state.json keeps it. The diffs are left to the report.
func withoutDiffs(v protocol.Verification) protocol.Verification {
	v.Findings = slices.Clone(v.Findings)
	for i := range v.Findings {
		v.Findings[i].Diff = ""
	}
	return v
}

// Excuse ends the attempt for a cause that is not the task's, unless the work has already failed.
func (r *Result) Excuse(reason string) {
	if r.Stands() {
		r.Reason, r.Uncharged = quote.Line(reason, 500), true
	}
}

// Interrupt ends the attempt for a stop or a crash.
func (r *Result) Interrupt() {
	if r.Stands() && r.Outcome.Status != protocol.StatusCancelled {
		r.EndTurn(protocol.CodeCancelled, "the iteration was stopped")
	}
	r.Excuse("it was stopped before its work was verified")
}

// EndTurn gives the attempt's turn a failure of the loop's own.
func (r *Result) EndTurn(code protocol.FailureCode, message string) {
	const exitInterrupted = 130
	r.Outcome.Status, r.ReturnCode = protocol.StatusFailed, 1
	if code == protocol.CodeCancelled {
		r.Outcome.Status, r.ReturnCode = protocol.StatusCancelled, exitInterrupted
	}
	r.Outcome.Error = protocol.NewFailure(code, message)
}
