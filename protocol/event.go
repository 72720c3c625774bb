package protocol

// An Event is something that the daemon reports. It travels in an [Envelope].
type Event interface {
	// Type returns the event's name on the wire.
	Type() string
}

// Events returns the zero value of every type of event.
func Events() []Event {
	return []Event{
		BridgeStarted{}, BridgeStopped{}, RunStarted{}, RunPaused{}, RunResumed{},
		RunStopped{}, IterationStarted{}, IterationFinished{}, ErrorReported{}, UserMessage{},
		AgentStarted{}, TextDelta{}, ThinkingDelta{}, MessageAbandoned{}, ToolStarted{},
		ToolFinished{}, PermissionRequested{}, PermissionResolved{}, QuestionRequested{}, QuestionResolved{},
		PlanUpdated{}, UsageUpdated{}, Compacted{}, Notice{}, ScreenUpdated{},
		GateStarted{}, GateFinished{}, FallbackSelected{}, AttemptCompleted{}, Raw{},
		StdoutLine{}, StderrLine{}, TerminalOutput{}, MessageReturned{}, MessageQueued{},
		OtherRunStarted{}, SessionConfigured{}, ToolOutput{}, ContextUpdated{}, CommandsUpdated{},
		PlanProposed{}, TurnUndone{}, TurnRedone{}, SessionRewound{}, SessionRenamed{},
		ToolCallRequested{}, ToolCallResolved{},
	}
}

func (BridgeStarted) Type() string       { return "bridge_started" }
func (BridgeStopped) Type() string       { return "bridge_stopped" }
func (RunStarted) Type() string          { return "run_started" }
func (RunPaused) Type() string           { return "run_paused" }
func (RunResumed) Type() string          { return "run_resumed" }
func (RunStopped) Type() string          { return "run_stopped" }
func (IterationStarted) Type() string    { return "iteration_started" }
func (IterationFinished) Type() string   { return "iteration_finished" }
func (ErrorReported) Type() string       { return "error" }
func (UserMessage) Type() string         { return "user_message" }
func (MessageReturned) Type() string     { return "message_returned" }
func (MessageQueued) Type() string       { return "message_queued" }
func (OtherRunStarted) Type() string     { return "other_run_started" }
func (SessionConfigured) Type() string   { return "session_configured" }
func (AgentStarted) Type() string        { return "agent_started" }
func (TextDelta) Type() string           { return "text_delta" }
func (ThinkingDelta) Type() string       { return "thinking_delta" }
func (MessageAbandoned) Type() string    { return "message_abandoned" }
func (ToolStarted) Type() string         { return "tool_started" }
func (ToolFinished) Type() string        { return "tool_finished" }
func (PermissionRequested) Type() string { return "permission_requested" }
func (PermissionResolved) Type() string  { return "permission_resolved" }
func (QuestionRequested) Type() string   { return "question_requested" }
func (QuestionResolved) Type() string    { return "question_resolved" }
func (PlanUpdated) Type() string         { return "plan_updated" }
func (UsageUpdated) Type() string        { return "usage_updated" }
func (Compacted) Type() string           { return "compacted" }
func (Notice) Type() string              { return "notice" }
func (ScreenUpdated) Type() string       { return "screen_updated" }
func (GateStarted) Type() string         { return "gate_started" }
func (GateFinished) Type() string        { return "gate_finished" }
func (FallbackSelected) Type() string    { return "fallback_selected" }
func (AttemptCompleted) Type() string    { return "attempt_completed" }
func (ToolOutput) Type() string          { return "tool_output" }
func (ContextUpdated) Type() string      { return "context_updated" }
func (CommandsUpdated) Type() string     { return "commands_updated" }
func (PlanProposed) Type() string        { return "plan_proposed" }
func (TurnUndone) Type() string          { return "turn_undone" }
func (TurnRedone) Type() string          { return "turn_redone" }
func (SessionRewound) Type() string      { return "session_rewound" }
func (SessionRenamed) Type() string      { return "session_renamed" }
func (ToolCallRequested) Type() string   { return "tool_call_requested" }
func (ToolCallResolved) Type() string    { return "tool_call_resolved" }
func (Raw) Type() string                 { return "raw" }
func (StdoutLine) Type() string          { return "stdout_line" }
func (StderrLine) Type() string          { return "stderr_line" }
func (TerminalOutput) Type() string      { return "terminal_output" }

// A Tier is a group of events that a client can ask for.
type Tier string

// The tiers.
const (
	TierNeutral Tier = "neutral" // the same for every agent
	TierRaw     Tier = "raw"     // the agent's own JSON
	TierLines   Tier = "lines"   // the agent's output as text
)

// TierOf returns the tier of e, or "" for an event that is always sent.
func TierOf(e Event) Tier {
	switch e.(type) {
	case BridgeStarted, BridgeStopped, RunStarted, RunPaused, RunResumed, RunStopped,
		IterationStarted, IterationFinished, ErrorReported, OtherRunStarted:
		return ""
	case Raw:
		return TierRaw
	case StdoutLine, StderrLine, TerminalOutput:
		return TierLines
	default:
		return TierNeutral
	}
}
