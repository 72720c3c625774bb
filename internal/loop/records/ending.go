package records

import (
	"errors"
	"fmt"

	"github.com/harnessd/harness/protocol"
)

// The reasons for which a project can't be used, as data.reason gives them. A run that meets one has it as its detail.
const (
	ReasonBadConfig       = "bad_config"
	ReasonNoTaskList      = "no_task_list"
	ReasonBadTaskList     = "bad_task_list"
	ReasonBadState        = "bad_state"
	ReasonTracker         = "tracker"
	ReasonNothingToDo     = "nothing_to_do"
	ReasonNothingToResume = "nothing_to_resume"
	ReasonNoReport        = "no_report"
	ReasonNotDone         = "not_done"
	ReasonNoCommit        = "no_commit"
	ReasonConflict        = "conflict"
	ReasonForge           = "forge"
	ReasonLocked          = "locked"
	ReasonNoSandbox       = "no_sandbox"
	ReasonGit             = "git"
	ReasonRecords         = "records"
)

// The other details of a run's end.
const (
	DetailBudget      = "budget"
	DetailInterrupted = "interrupted"
	DetailGate        = "gate"
	DetailBaseline    = "baseline"
	DetailSetup       = "setup"
	DetailInternal    = "internal"
)

// Refuse returns err as the refusal of a request, unless it is nil or a refusal already.
func Refuse(reason string, err error) error {
	if _, ok := errors.AsType[*protocol.Error](err); ok || err == nil {
		return err
	}
	return &protocol.Error{Code: protocol.ErrProject, Message: err.Error(), Data: &protocol.ErrorData{Reason: reason}}
}

// An Ending is why a run is over.
type Ending struct {
	Reason  protocol.StopReason `json:"reason"`
	Detail  string              `json:"detail,omitempty"`
	Message string              `json:"message"`
}

// Failed returns the ending for an error. A refusal's own reason takes the place of detail.
func Failed(detail string, err error) *Ending {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Data != nil {
		detail = refusal.Data.Reason
	}
	return &Ending{protocol.ReasonError, detail, err.Error()}
}

// Stopped returns the ending of a run that nothing went wrong with.
func Stopped(detail, format string, args ...any) *Ending {
	return &Ending{protocol.ReasonStopped, detail, fmt.Sprintf(format, args...)}
}
