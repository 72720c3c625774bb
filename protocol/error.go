package protocol

import "fmt"

// An ErrorCode is the JSON-RPC code of an [Error]. It is an error itself, so that
// errors.Is(err, ErrBusy) finds a refusal by its code.
type ErrorCode int

func (c ErrorCode) Error() string { return fmt.Sprintf("JSON-RPC error %d", int(c)) }

// The codes of refusal.
const (
	ErrParse            ErrorCode = -32700
	ErrInvalidRequest   ErrorCode = -32600
	ErrMethodNotFound   ErrorCode = -32601
	ErrInvalidParams    ErrorCode = -32602
	ErrInternal         ErrorCode = -32603
	ErrBusy             ErrorCode = -32000 // the session already has a step or a run
	ErrRateLimited      ErrorCode = -32001
	ErrNoSession        ErrorCode = -32002
	ErrProject          ErrorCode = -32003 // the project can't be used; Data.Reason says why
	ErrAgentUnavailable ErrorCode = -32004 // the agent can't be started
)

// An Error is a request that was refused. An agent that ran and failed is a [Failure].
type Error struct {
	Code    ErrorCode  `json:"code"`
	Message string     `json:"message"`
	Data    *ErrorData `json:"data,omitempty"`
}

// ErrorData is the part of an [Error] that a program can act on.
type ErrorData struct {
	Reason            string  `json:"reason,omitempty"`
	RetryAfterSeconds float64 `json:"retryAfterSeconds,omitempty"`
}

// Errorf returns an [Error] with the given code.
func Errorf(code ErrorCode, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is e's code.
func (e *Error) Is(target error) bool { return target == e.Code }
