package protocol

import (
	"encoding/json"
	"time"
)

// SessionParams names the session that a request is for. Empty means the daemon's default session.
type SessionParams struct {
	SessionID string `json:"sessionId,omitempty"`
}

// OKResult is the reply of a method that has nothing more to say.
type OKResult struct {
	OK bool `json:"ok"`
}

// PingResult is the reply to ping.
type PingResult struct {
	OK      bool      `json:"ok"`
	Version string    `json:"version"`
	Cwd     string    `json:"cwd"`
	Time    time.Time `json:"time"`
	Methods []string  `json:"methods"`
}

// StatusResult is the reply to status.
type StatusResult struct {
	Version        string         `json:"version"`
	Cwd            string         `json:"cwd"`
	PRD            string         `json:"prd"`
	Progress       string         `json:"progress"`
	Prompt         string         `json:"prompt"`
	Agents         []string       `json:"agents"`
	Done           int            `json:"done"`
	Total          int            `json:"total"`
	Next           *NextTask      `json:"next"`
	Running        bool           `json:"running"`
	Paused         bool           `json:"paused"`
	ActiveRunID    *string        `json:"activeRunId"`
	Last           *LastIteration `json:"last"`
	Problems       []string       `json:"problems"`
	SessionID      string         `json:"sessionId"`
	OtherRun       *RunRef        `json:"otherRun"`       // another daemon's run in this project
	InterruptedRun *RunRef        `json:"interruptedRun"` // what run with resume would carry on
	Quotas         []Quota        `json:"quotas"`
	Run            *RunInfo       `json:"run"` // what the project's run is doing now, whoever started it
}

// NextTask is the task that the next iteration would take.
type NextTask struct {
	TaskID string `json:"task_id"`
	ID     string `json:"id"` // TaskID, as ralph-gold spells it
	Title  string `json:"title"`
	Kind   string `json:"kind"` // md, json or yaml, or the tracker's name
}

// LastIteration is the project's most recent iteration.
type LastIteration struct {
	IterationID string `json:"iteration_id"`
	TaskID      string `json:"task_id"`
	Status      Status `json:"status"`
	ExitCode    int    `json:"exit_code"`
	StartedAt   string `json:"started_at"`
	FinishedAt  string `json:"finished_at"`
}

// A RunRef describes a run that this session is not driving.
type RunRef struct {
	RunID      string    `json:"runId"`
	Agent      string    `json:"agent"`
	PID        int       `json:"pid"`
	StartedAt  time.Time `json:"startedAt"`
	Iterations int       `json:"iterations"`        // how many it has made
	OnFleet    int       `json:"onFleet,omitempty"` // how many more an interrupted run has left with its workers; stop with its runId ends them
	// SessionID is the opened session that it ran in, if any. Resume or fork that to keep its permission mode.
	SessionID string `json:"sessionId,omitempty"`
}

// WorkParams are what step and run have in common.
type WorkParams struct {
	SessionParams
	Agent          string   `json:"agent,omitempty"`
	Model          string   `json:"model,omitempty"`
	TimeoutSeconds float64  `json:"timeoutSeconds,omitempty"` // for each turn of the agent
	Events         []Tier   `json:"events,omitzero"`
	Race           []string `json:"race,omitempty"`        // agents that each try the task; the first to pass lands
	Traceparent    string   `json:"traceparent,omitempty"` // the span of which this work is a part
}

// StepParams ask for a turn of conversation if Prompt is set, else for an iteration on a task.
type StepParams struct {
	WorkParams
	Prompt      *string      `json:"prompt,omitempty"`
	TaskID      string       `json:"taskId,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// OutputSchema is a JSON Schema that the answer to Prompt must fit.
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

// Outcome is how the agent's part of a step ended.
type Outcome struct {
	Status  Status   `json:"status"`
	Text    string   `json:"text"` // the agent's final message, or its last 1 MiB
	Usage   *Usage   `json:"usage"`
	CostUSD *float64 `json:"costUsd"`
	Error   *Failure `json:"error"`
	// FilesChanged counts what session/diff would list. It is left out if that is nothing.
	FilesChanged int `json:"filesChanged,omitempty"`
	// Denials are the calls that were refused while nobody watched. It is left out if there were none.
	Denials *Denials `json:"denials,omitempty"`
	// Output is the answer of a step that has an outputSchema and has succeeded. It fits that schema.
	Output *json.RawMessage `json:"output,omitempty"`
}

// StepResult is the reply to step.
type StepResult struct {
	Iteration        int     `json:"iteration"`
	Agent            string  `json:"agent"`
	TaskID           *string `json:"task_id"`
	StoryID          *string `json:"story_id"` // TaskID, as ralph-gold spells it
	TaskTitle        *string `json:"task_title"`
	ExitSignal       bool    `json:"exit_signal"`
	ReturnCode       int     `json:"return_code"`
	LogPath          string  `json:"log_path"`
	ProgressMade     bool    `json:"progress_made"`
	NoProgressStreak int     `json:"no_progress_streak"`
	GatesOK          *bool   `json:"gates_ok"`
	RepoClean        bool    `json:"repo_clean"`
	JudgeOK          *bool   `json:"judge_ok"`
	ReviewOK         *bool   `json:"review_ok"`
	Blocked          bool    `json:"blocked"`
	AttemptID        *string `json:"attempt_id"`
	ReceiptsDir      *string `json:"receipts_dir"`
	ContextDir       *string `json:"context_dir"`
	Outcome
	TaskOutcome
}

// TaskOutcome is what became of a step's task. It is empty for a turn of conversation.
type TaskOutcome struct {
	TaskDone   bool   `json:"taskDone"`             // claimed and verified
	TaskReason string `json:"taskReason,omitempty"` // why not
	Commit     string `json:"commit,omitempty"`
	TaskCaveat string `json:"taskCaveat,omitempty"` // what the commit of a task that is done lacks

	Verification *Verification `json:"verification,omitempty"`
}

// RunParams ask for iterations until the task list is done.
type RunParams struct {
	WorkParams
	MaxIterations *int     `json:"maxIterations,omitempty"`
	BudgetUSD     *float64 `json:"budgetUsd,omitempty"`
	Workers       int      `json:"workers,omitempty"`
	Resume        bool     `json:"resume,omitempty"`  // carry on the interrupted run
	Publish       bool     `json:"publish,omitempty"` // open a pull request for each task that it finishes
	Follow        bool     `json:"follow,omitempty"`  // in place of the list, work on what the open pull requests need, until none is open
	Fleet         bool     `json:"fleet,omitempty"`   // have the work done by the workers of [fleet] in ralph.toml
}

// RunResult is the reply to run.
type RunResult struct {
	RunID string `json:"runId"`
}

// StopParams are the params of stop.
type StopParams struct {
	SessionParams
	AfterIteration bool   `json:"afterIteration,omitempty"`
	RunID          string `json:"runId,omitempty"` // names a run of any client, in place of the session
}

// StopResult is the reply to stop.
type StopResult struct {
	OK      bool `json:"ok"`
	Stopped bool `json:"stopped"` // whether anything was running
}

// PauseResult is the reply to pause and to resume.
type PauseResult struct {
	OK     bool    `json:"ok"`
	RunID  *string `json:"runId"`
	Paused bool    `json:"paused"`
}
