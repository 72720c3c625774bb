package protocol

import "time"

// A TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskOpen    TaskState = "open"
	TaskDone    TaskState = "done"
	TaskBlocked TaskState = "blocked"
	TaskHeld    TaskState = "held"    // it depends on a task that is not done, or an earlier stage is not
	TaskWaiting TaskState = "waiting" // its agent asked a question, which is the reason
)

// TaskInfo describes one task of the project's list.
type TaskInfo struct {
	ID     string       `json:"id"`
	Title  string       `json:"title"`
	State  TaskState    `json:"state"`
	Tries  int          `json:"tries"`           // attempts that failed
	Reason *string      `json:"reason"`          // why it is blocked or held, or why its last attempt failed
	Gates  []GateReport `json:"gates,omitempty"` // those that its last attempt failed

	DependsOn    []string      `json:"dependsOn,omitempty"`    // ids
	Accepted     bool          `json:"accepted,omitempty"`     // the user has reviewed its work, and keeps it
	Verification *Verification `json:"verification,omitempty"` // of its last attempt
	PullRequest  *PullRequest  `json:"pullRequest,omitempty"`  // the latest that was opened for it
}

// TasksResult is the reply to tasks/list.
type TasksResult struct {
	Tasks []TaskInfo `json:"tasks"`
}

// UnblockParams are the params of tasks/unblock.
type UnblockParams struct {
	SessionParams
	TaskID  string `json:"taskId"`
	Message string `json:"message,omitempty"` // for the next attempt, such as the answer to its question
	Title   string `json:"title,omitempty"`   // as in [TaskParams]
}

// AddParams are the params of tasks/add.
type AddParams struct {
	SessionParams
	Title    string   `json:"title"`
	Criteria []string `json:"criteria,omitempty"` // lines under it, which may be "Verify: COMMAND" or "Depends on: 2"
}

// AddResult is the reply to tasks/add.
type AddResult struct {
	TaskID *string `json:"taskId"` // nil if it is written only once the attempt under way has ended
	Path   string  `json:"path"`
}

// ReportParams are the params of run/report. An empty RunID asks for the project's latest run.
type ReportParams struct {
	SessionParams
	RunID string `json:"runId,omitempty"`
}

// ReportResult is the reply to run/report.
type ReportResult struct {
	Report   Report `json:"report"`
	Markdown string `json:"markdown"`
}

// A Report is what a run did.
type Report struct {
	Version       int          `json:"version"`
	RunID         string       `json:"runId"`
	Agent         string       `json:"agent"`
	StartedAt     time.Time    `json:"startedAt"`
	FinishedAt    *time.Time   `json:"finishedAt"` // nil for a run that is under way, or crashed
	Reason        StopReason   `json:"reason"`
	Detail        string       `json:"detail"`
	Message       string       `json:"message"`
	Iterations    int          `json:"iterations"`
	Done          int          `json:"done"` // of the whole list
	Total         int          `json:"total"`
	Usage         *Usage       `json:"usage"`
	CostUSD       *float64     `json:"costUsd"`
	UnpricedTurns int          `json:"unpricedTurns"`       // turns, each of one or more attempts, whose cost is unknown, and so is not in CostUSD
	Tasks         []TaskReport `json:"tasks"`               // those that the run worked on, then the others that are blocked, waiting or held
	Vanished      []string     `json:"vanished"`            // titles that left the list during an iteration
	Unreached     []TaskName   `json:"unreached,omitempty"` // open, and never tried in this run
	SessionID     string       `json:"sessionId,omitempty"` // has its events, since it was last resumed
	BudgetUSD     *float64     `json:"budgetUsd,omitempty"` // of a run that has ended

	RefusedHosts []string `json:"refusedHosts,omitempty"` // by the sandbox, as sandbox.allow_hosts would name them
	Warnings     []string `json:"warnings,omitempty"`     // about settings, and lines of the task list, that had no effect
}

// A TaskReport is what a run did for one task.
type TaskReport struct {
	ID              string       `json:"id"`
	Title           string       `json:"title"`
	State           TaskState    `json:"state"`
	Reason          *string      `json:"reason"`
	Agent           string       `json:"agent"`             // of the last attempt
	Agents          []string     `json:"agents"`            // all that took a turn, judges too
	Machine         string       `json:"machine,omitempty"` // of a fleet, that made the last attempt
	Attempts        int          `json:"attempts"`
	DurationSeconds float64      `json:"durationSeconds"`
	Usage           *Usage       `json:"usage"`
	CostUSD         *float64     `json:"costUsd"`
	Gates           []GateReport `json:"gates"` // of the last attempt
	Commits         []string     `json:"commits"`
	Branch          string       `json:"branch"`           // one that holds work which is not merged
	LeftOut         []string     `json:"leftOut"`          // changed, and not in the commit
	Denied          []Denial     `json:"denied,omitempty"` // the calls that were refused since nobody was there to allow them
	ReceiptsDir     string       `json:"receiptsDir"`
	Files           []FileStat   `json:"files,omitempty"`         // that its commits change, but for the list and the progress file
	Summary         string       `json:"summary,omitempty"`       // the agent's last closing message
	Failures        []string     `json:"failures,omitempty"`      // why each attempt that did not finish it failed
	SetAside        []string     `json:"setAside,omitempty"`      // the files whose changes were moved from the tree to blocked.patch in receiptsDir
	RescuePatches   []string     `json:"rescuePatches,omitempty"` // these restore uncommitted changes of yours that its attempts removed

	Verification *Verification `json:"verification,omitempty"` // of the last attempt
	PullRequest  *PullRequest  `json:"pullRequest,omitempty"`
}

// A GateReport is the evidence of one gate.
type GateReport struct {
	Command         string  `json:"command"`
	OK              bool    `json:"ok"`
	ExitCode        int     `json:"exitCode"`
	Output          string  `json:"output"` // its tail
	Tries           int     `json:"tries"`  // more than 1 if it was run again after a failure
	DurationSeconds float64 `json:"durationSeconds"`
}
