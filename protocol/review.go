package protocol

import "time"

// TaskParams are the params of tasks/diff, tasks/history and tasks/accept.
type TaskParams struct {
	SessionParams
	TaskID string `json:"taskId"`
	Title  string `json:"title,omitempty"` // if given, the request is refused unless that task has it
}

// A TaskDiff is the reply to tasks/diff: a finished task's own change, without the list and the progress file, and the evidence for it.
type TaskDiff struct {
	TaskID       string        `json:"taskId"`
	Title        string        `json:"title"`
	Commits      []string      `json:"commits"`
	Files        []FileDiff    `json:"files"` // the checks first
	Summary      string        `json:"summary"`
	Gates        []GateReport  `json:"gates"`
	Verification *Verification `json:"verification"`
}

// A TaskHistory is the reply to tasks/history: what a task asks for, and what has been tried.
type TaskHistory struct {
	Body     string        `json:"body"`     // its criteria and other fields, as Markdown
	Attempts []TaskAttempt `json:"attempts"` // those that have ended in this clone, oldest first
}

// A TaskAttempt is one iteration on a task. That of a lone step has no summary and no gates.
type TaskAttempt struct {
	RunID           string       `json:"runId"`
	Agent           string       `json:"agent"`
	StartedAt       time.Time    `json:"startedAt"`
	DurationSeconds float64      `json:"durationSeconds"`
	Done            bool         `json:"done"`
	Reason          string       `json:"reason,omitempty"` // why not
	Summary         string       `json:"summary,omitempty"`
	Gates           []GateReport `json:"gates"`
	CostUSD         *float64     `json:"costUsd"`
	UnpricedTurns   int          `json:"unpricedTurns"` // those that CostUSD leaves out
}

// A FileStat counts the lines that a task changed in a file. Both are 0 for one that is binary.
type FileStat struct {
	Path    string `json:"path"` // from the top of the repository
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

// A FileDiff is a task's change to one file.
type FileDiff struct {
	FileStat
	Check   bool   `json:"check"`   // by its name, it is a test, a fixture or a part of a gate
	Unified string `json:"unified"` // empty if it would take the diff past its limit
}

// RejectParams are the params of tasks/reject.
type RejectParams struct {
	TaskParams
	Message  string `json:"message,omitempty"`  // for the next attempt
	FollowUp bool   `json:"followUp,omitempty"` // leave the work, and add the message as a task of its own
}

// RejectResult is the reply to tasks/reject.
type RejectResult struct {
	Commit   string     `json:"commit"`  // that takes the work back; empty if that is only on a branch of its own
	BuiltOn  []TaskName `json:"builtOn"` // the finished tasks that depend on it, or changed its files since
	FollowUp *AddResult `json:"followUp"`

	PullRequest *PullRequest `json:"pullRequest,omitempty"` // one that is open, and still has the rejected work
}

// A TaskName names a task.
type TaskName struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}
