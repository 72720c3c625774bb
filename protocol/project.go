package protocol

import "time"

// InitResult is the reply to project/init, which overwrites nothing.
type InitResult struct {
	Files []InitFile  `json:"files"`
	Gates []string    `json:"gates"` // the commands that were found to check the project
	Plans []FoundPlan `json:"plans"`
}

// An InitFile is one of a project's files of settings, instructions or tasks.
type InitFile struct {
	Path string `json:"path"`           // from the project, with slashes
	Kept string `json:"kept,omitempty"` // the file that was there already and does its job; empty if Path was written
}

// A FoundPlan is a file of another tool's that has tasks left to do. The setting files.prd makes it the task list.
type FoundPlan struct {
	Path  string `json:"path"` // from the project, with slashes
	Done  int    `json:"done"`
	Total int    `json:"total"`
}

// PlanParams are the params of project/plan.
type PlanParams struct {
	SessionParams
	Goal           string  `json:"goal,omitempty"` // beside what is in the project's specs
	Agent          string  `json:"agent,omitempty"`
	Model          string  `json:"model,omitempty"`
	TimeoutSeconds float64 `json:"timeoutSeconds,omitempty"`
}

// PlanResult is the reply to project/plan: the task list as it then stands, and how the agent's turn ended.
type PlanResult struct {
	Path    string `json:"path"`
	Done    int    `json:"done"`
	Total   int    `json:"total"`
	Changed bool   `json:"changed"` // if it is not, the text may be a question
	Outcome
}

// DoctorParams are the params of project/doctor.
type DoctorParams struct {
	SessionParams
	Agents []string `json:"agents,omitempty"` // check only these, and not the project
	Live   bool     `json:"live,omitempty"`   // also run each against a scripted model, which costs nothing
}

// DoctorResult is the reply to project/doctor.
type DoctorResult struct {
	OK     bool          `json:"ok"` // no check has found a problem
	Checks []DoctorCheck `json:"checks"`
}

// A DoctorCheck is the result of one check.
type DoctorCheck struct {
	Level   string `json:"level"` // ok, note, warning or problem
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// TrustParams are the params of project/trust. Without Trusted it only asks.
type TrustParams struct {
	SessionParams
	Trusted *bool `json:"trusted,omitempty"`
}

// TrustResult is the reply to project/trust. A project stays trusted if a folder above it is.
type TrustResult struct {
	Path    string `json:"path"`
	Trusted bool   `json:"trusted"`
}

// ProjectListResult is the reply to project/list: the daemon's own folder, then the others by their latest session.
type ProjectListResult struct {
	Projects []ProjectInfo `json:"projects"`
	Problems []string      `json:"problems"` // one for each host that did not answer
}

// ProjectInfo says where a folder's work stands, and what in it waits for a person.
type ProjectInfo struct {
	Cwd      string           `json:"cwd"`
	Done     int              `json:"done"`
	Total    int              `json:"total"`
	Tasks    []TaskInfo       `json:"tasks"` // those that are blocked or waiting, or that a run did and the user has not accepted
	Requests []PendingRequest `json:"requests"`
	Run      *RunInfo         `json:"run"`
	LastRun  *RunSummary      `json:"lastRun"`           // the latest that has a report
	Problem  string           `json:"problem,omitempty"` // why its tasks can't be read
}

// A RunSummary is the head of a run's report.
type RunSummary struct {
	RunID         string     `json:"runId"`
	FinishedAt    *time.Time `json:"finishedAt"` // nil for a run that crashed
	Reason        StopReason `json:"reason"`
	Message       string     `json:"message"`
	CostUSD       *float64   `json:"costUsd"`
	UnpricedTurns int        `json:"unpricedTurns"`
	BudgetUSD     *float64   `json:"budgetUsd"`
}
