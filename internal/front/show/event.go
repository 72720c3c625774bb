package show

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/protocol"
)

const gateLinesShown = 15

// Tool names a call on one line, with paths as they are from dir.
func Tool(dir string, call protocol.ToolStarted) string {
	if call.Command != nil {
		return "$ " + Line(*call.Command)
	}
	return Line(strings.ReplaceAll(cmp.Or(call.Title, call.Name), dir+string(filepath.Separator), ""))
}

// Request returns all that a call would do, for the user to approve. Nothing is cut or hidden.
func Request(dir string, call protocol.ToolStarted) []string {
	var lines []string
	if call.Command != nil {
		lines = Lines("$ " + Exact(*call.Command))
	}
	if lines = append(lines, Changes(dir, call.Changes)...); len(lines) > 0 {
		return lines
	}
	if input := string(call.Input); input != "" && input != "null" && input != "{}" {
		lines = Lines(Exact(input))
	}
	return append([]string{Tool(dir, call)}, lines...)
}

// Asked says in one line what an approval or a question is about.
func Asked(dir string, request protocol.Event) string {
	switch e := request.(type) {
	case protocol.PermissionRequested:
		return Tool(dir, e.ToolStarted)
	case protocol.QuestionRequested:
		if len(e.Questions) > 0 {
			return Line(e.Questions[0].Text)
		}
	}
	return ""
}

// Caveats returns what a user must know of a request beside the call itself.
// They go above the call, so that a long reason can't push it off the screen.
func Caveats(request protocol.PermissionRequested) (lines []string) {
	if request.Unsandboxed {
		lines = append(lines, Bad("This would run outside the agent's sandbox."))
	}
	if request.Reason != "" {
		lines = append(lines, "The agent's reason: "+Line(request.Reason))
	}
	return lines
}

// Remark returns the line for an event that is about the work but is not part of it, or "".
func Remark(event protocol.Event) string {
	switch e := event.(type) {
	case protocol.Notice:
		return notice(e)
	case protocol.ErrorReported:
		return notice(protocol.Notice{Level: protocol.LevelError, Message: e.Message})
	case protocol.MessageReturned:
		return notice(protocol.Notice{Level: protocol.LevelWarning, Message: "This never reached the model: " + e.Text})
	case protocol.Compacted:
		if e.TokensBefore == nil || e.TokensAfter == nil {
			return Dim("The context was compacted.")
		}
		return Dim(fmt.Sprintf("The context was compacted from %s tokens to %s.", Count(e.TokensBefore), Count(e.TokensAfter)))
	case protocol.FallbackSelected:
		text := fmt.Sprintf("%s takes over from %s", e.To, e.From)
		if e.Error != nil {
			text += ": " + e.Error.Message
		}
		return notice(protocol.Notice{Level: protocol.LevelWarning, Message: text})
	}
	return ""
}

func notice(n protocol.Notice) string {
	switch n.Level {
	case protocol.LevelError:
		return Bad("✗ " + Line(n.Message))
	case protocol.LevelWarning:
		return Warn("! " + Line(n.Message))
	}
	return Dim(Line(n.Message))
}

// Trouble says why an agent's turn did not succeed, and what may help. It is empty if it did.
func Trouble(agent string, outcome protocol.Outcome) string {
	switch outcome.Status {
	case protocol.StatusSucceeded:
		return ""
	case protocol.StatusCancelled:
		return "stopped"
	case protocol.StatusTimedOut:
		return "timed out"
	}
	failure := protocol.OrZero(outcome.Error)
	text := Line(agent + " failed: " + cmp.Or(failure.Message, "it gave no reason"))
	if failure.Category == protocol.CategoryAuthentication && agent != "harness" {
		text += " (to log in: harness login " + Line(agent) + ")"
	}
	return text
}

// Progress returns the lines that a log of a run has for an event.
func Progress(envelope protocol.Envelope) []string {
	var lines []string
	switch e := envelope.Event.(type) {
	case protocol.RunStarted:
		lines = []string{Line(fmt.Sprintf("Run %s started with %s", e.RunID, e.Agent))}
	case protocol.RunPaused:
		lines = []string{Warn("The run will pause after this iteration")}
	case protocol.RunResumed:
		lines = []string{"The run goes on"}
	case protocol.IterationStarted:
		lines = []string{Accent("▸ ") + Bold(taskName(e.IterationRef)+": "+Line(protocol.OrZero(e.Title))) +
			" " + Dim(Line(fmt.Sprintf("(iteration %d, %s)", e.Iteration, e.Agent)))}
	case protocol.SessionConfigured:
		lines = []string{Warn("The permission mode is " + Line(string(e.PermissionMode)))}
	case protocol.GateFinished:
		lines = gate(e)
	case protocol.IterationFinished:
		lines = []string{verdict(e)}
		for _, finding := range ToReview(e.Verification) {
			lines = append(lines, "  "+Warn("look: ")+finding)
		}
	default:
		if remark := Remark(e); remark != "" {
			lines = []string{remark}
		}
	}
	if envelope.Worker != "" {
		for i, line := range lines {
			lines[i] = Dim("["+Line(envelope.Worker)+"] ") + line
		}
	}
	return lines
}

func taskName(ref protocol.IterationRef) string { return Line("Task " + protocol.OrZero(ref.TaskID)) }

func gate(e protocol.GateFinished) []string {
	lines := []string{"  " + Mark(e.OK) + " gate " + Line(e.Command)}
	if !e.OK {
		output := Lines(Text(e.Output))
		for _, line := range output[max(len(output)-gateLinesShown, 0):] {
			lines = append(lines, Dim("    "+line))
		}
	}
	return lines
}

func verdict(e protocol.IterationFinished) string {
	const shortCommit = 7
	text := " done"
	if e.TaskCaveat != "" {
		text += ", but " + Line(e.TaskCaveat)
	}
	if !e.TaskDone {
		text = " not done"
		if e.Blocked {
			text = " blocked"
		}
		reason, _, _ := strings.Cut(strings.TrimSpace(e.TaskReason), "\n")
		if reason = cmp.Or(Line(reason), Trouble(e.Agent, e.Outcome)); reason != "" {
			text += ": " + reason
		}
	}
	figures := Join(Level(e.Verification), Line(e.Commit[:min(len(e.Commit), shortCommit)]), Seconds(e.DurationSeconds), Spent(e.Usage, e.CostUSD, false))
	return Mark(e.TaskDone) + " " + taskName(e.IterationRef) + text + " " + Dim("("+figures+")")
}
