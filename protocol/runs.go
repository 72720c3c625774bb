package protocol

import "time"

// A RunState says whether a run is getting on.
type RunState string

// The states of a run.
const (
	RunStateRunning  RunState = "running"
	RunStatePaused   RunState = "paused"   // it starts no further iteration
	RunStateWaiting  RunState = "waiting"  // for a limit to pass
	RunStateAsking   RunState = "asking"   // an approval or a question waits for a client's answer
	RunStateStopping RunState = "stopping" // it ends with the iterations under way
)

// A WorkPhase says how far an attempt at a task has come.
type WorkPhase string

// The phases of an attempt.
const (
	PhasePreparing WorkPhase = "preparing"
	PhaseWorking   WorkPhase = "working"   // the agent's turn
	PhaseVerifying WorkPhase = "verifying" // the gates
	PhaseReviewing WorkPhase = "reviewing" // the judge's or the reviewer's turn
	PhaseLanding   WorkPhase = "landing"   // the commit, with its hooks
)

// RunInfo says what a run is doing now.
type RunInfo struct {
	RunID     string `json:"runId"`
	Step      bool   `json:"step"` // it is a lone step, which ends with its one attempt
	Cwd       string `json:"cwd"`
	SessionID string `json:"sessionId"`
	// AfterSeq is what to give session/subscribe for the run's events from its start.
	AfterSeq   int64     `json:"afterSeq"`
	Agent      string    `json:"agent"`
	PID        int       `json:"pid"`
	StartedAt  time.Time `json:"startedAt"`
	State      RunState  `json:"state"`
	Iterations int       `json:"iterations"` // how many have ended
	Work       []RunWork `json:"work"`
	Wait       *RunWait  `json:"wait"`

	Usage         *Usage   `json:"usage"` // so far, with the turns under way
	CostUSD       *float64 `json:"costUsd"`
	UnpricedTurns int      `json:"unpricedTurns"` // those that CostUSD leaves out
	BudgetUSD     *float64 `json:"budgetUsd"`
}

// RunWork is an attempt that is under way.
type RunWork struct {
	Worker string    `json:"worker,omitempty"`
	TaskID string    `json:"taskId"`
	Title  string    `json:"title"`
	Agent  string    `json:"agent"`
	Phase  WorkPhase `json:"phase"`
	Since  time.Time `json:"since"`            // when the phase began
	Action string    `json:"action,omitempty"` // the latest tool call or gate in it

	Machine string `json:"machine,omitempty"` // the worker of a fleet that has it
}

// A RunWait is a time in which a run can't go on.
type RunWait struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// OtherRunStarted tells a host's client that another has begun a run or a task step in its folder. It belongs to no session.
type OtherRunStarted struct {
	RunID string `json:"runId"`
}

// RunListResult is the reply to run/list, oldest first.
type RunListResult struct {
	Runs     []RunInfo `json:"runs"`
	Problems []string  `json:"problems"` // one for each host that did not answer
}

// PauseParams are the params of pause and resume. RunID names a run of any client, in place of the session's.
type PauseParams struct {
	SessionParams
	RunID string `json:"runId,omitempty"`
}

// TellParams are the params of run/tell. RunID names a run of any client, in place of the session's.
type TellParams struct {
	SessionParams
	RunID string `json:"runId,omitempty"`
	Text  string `json:"text"`
}

// TellResult is the reply to run/tell. Every later prompt of the run has the text too.
type TellResult struct {
	RunID   string `json:"runId"`
	Steered int    `json:"steered"` // how many turns under way took it
}

// SubscribeParams are the params of session/subscribe.
type SubscribeParams struct {
	SessionParams
	AfterSeq int64 `json:"afterSeq,omitempty"`
}

// A PendingRequest is an approval, or some questions, that an agent waits for. One of Permission and Question is set.
type PendingRequest struct {
	SessionID  string               `json:"sessionId"`
	Cwd        string               `json:"cwd"`
	Since      time.Time            `json:"since"`
	Permission *PermissionRequested `json:"permission"`
	Question   *QuestionRequested   `json:"question"`
	Worker     string               `json:"worker,omitempty"` // of a run, as in its events
}

// PendingListResult is the reply to permission/list: what waits in this host's sessions, oldest first.
type PendingListResult struct {
	Requests []PendingRequest `json:"requests"`
}
