package spans

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// The GenAI conventions are still changing, so all their names are in this file.
const (
	operation    = "gen_ai.operation.name"
	conversation = "gen_ai.conversation.id"
	agentName    = "gen_ai.agent.name"
	requestModel = "gen_ai.request.model"
)

// These let through what is plainly a name. Anything else may be somebody's words, or hold a key.
var (
	toolName    = pattern.New(`^[\w.:-]{1,128}$`)
	gateProgram = pattern.New(`^[\w./-]+( [a-z]+)?( |$)`)
)

// Run starts the span of a run.
func Run(ctx context.Context, runID, sessionID string) *Span {
	return start(ctx, "invoke_workflow run", texts(operation, "invoke_workflow", "gen_ai.workflow.name", "run", conversation, sessionID, "harness.run.id", runID))
}

// EndRun ends it.
func (s *Span) EndRun(stopped protocol.RunStopped) {
	failure := ""
	if stopped.Reason == protocol.ReasonError {
		failure = cmp.Or(stopped.Detail, "error")
	}
	s.end(failure, texts("harness.run.reason", string(stopped.Reason)))
}

// Attempt starts the span of an attempt at a task.
func Attempt(ctx context.Context, ref protocol.IterationRef) *Span {
	attributes := texts("harness.run.id", ref.RunID, "harness.task.id", protocol.OrZero(ref.TaskID), agentName, ref.Agent)
	return start(ctx, "attempt", append(attributes, attribute.Int("harness.iteration", ref.Iteration)))
}

// EndAttempt ends it.
func (s *Span) EndAttempt(outcome protocol.StepResult) {
	failure, level := "", protocol.OrZero(protocol.OrZero(outcome.Verification).Level)
	if !outcome.TaskDone {
		failure = cmp.Or(failureOf(outcome.Error), "not_done")
	}
	s.end(failure, append(texts("harness.verification.level", string(level)), spending(outcome.Usage, outcome.CostUSD)...))
}

// Turn starts the span of an agent's turn.
func Turn(ctx context.Context, agent, model, sessionID string) *Span {
	return start(ctx, "invoke_agent "+agent, texts(operation, "invoke_agent", agentName, agent, requestModel, model, conversation, sessionID))
}

// EndTurn ends it.
func (s *Span) EndTurn(outcome protocol.Outcome) {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.recordInferred()
	s.mu.Unlock()
	s.end(failureOf(outcome.Error), spending(outcome.Usage, outcome.CostUSD))
}

// Call records a call of a model that has ended.
func Call(ctx context.Context, call protocol.Attempt) {
	if !Traced(ctx) {
		return
	}
	var cost *float64
	if call.Cost != nil {
		cost = &call.Cost.Total
	}
	attributes := texts(operation, "chat", "gen_ai.provider.name", call.Provider, requestModel, call.Model)
	span := start(ctx, strings.TrimSpace("chat "+call.Model), attributes, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(call.StartedAt))
	span.end(failureOf(call.Error), spending(call.Usage, cost), trace.WithTimestamp(call.FinishedAt))
}

// Tool starts the span of a tool's call in a turn.
func (s *Span) Tool(call protocol.ToolStarted) {
	if s != nil {
		name := cmp.Or(toolName().FindString(call.Name), string(call.Kind))
		s.beginPart(call.ToolID, "execute_tool "+name, texts(operation, "execute_tool", "gen_ai.tool.name", name, "gen_ai.tool.call.id", call.ToolID))
	}
}

// Gate starts the span of a gate in an attempt. The key tells it from the same gate of another racer's.
func (s *Span) Gate(key, command string) {
	if s != nil {
		s.beginPart(key, strings.TrimSpace("gate "+gateProgram().FindString(command)), nil)
	}
}

func failureOf(failure *protocol.Failure) string { return string(protocol.OrZero(failure).Code) }

// spending counts cached tokens as input, as the conventions do.
func spending(usage *protocol.Usage, costUSD *float64) (attributes []attribute.KeyValue) {
	u := protocol.OrZero(usage)
	for name, count := range map[string]*int64{
		"gen_ai.usage.input_tokens": protocol.Sum(u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens), "gen_ai.usage.output_tokens": u.OutputTokens,
		"gen_ai.usage.cache_read.input_tokens": u.CacheReadTokens, "gen_ai.usage.cache_creation.input_tokens": u.CacheWriteTokens,
	} {
		if count != nil {
			attributes = append(attributes, attribute.Int64(name, *count))
		}
	}
	if costUSD != nil {
		attributes = append(attributes, attribute.Float64("harness.cost.usd", *costUSD))
	}
	return attributes
}

// texts takes names and values in turn, and leaves out the values that are empty.
func texts(pairs ...string) (attributes []attribute.KeyValue) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			attributes = append(attributes, attribute.String(pair[0], strings.ToValidUTF8(pair[1], "?")))
		}
	}
	return attributes
}
