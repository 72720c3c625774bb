package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// A printer writes a turn as it goes: the agent's words to stdout, and all else to stderr.
type printer struct {
	*app
	dir      string
	streams  bool // else stdout gets only the final message, so that it can be used as it is
	onlyJSON bool // an answer that does not fit its schema is not printed
	message  string
	midLine  bool
	plan     string // which is the answer, if the agent proposes one
	meter    show.Meter
	titles   map[string]string // of calls, by which their sub-agents' calls are told apart
}

func (p *printer) see(envelope protocol.Envelope) {
	if p.asJSON {
		_ = p.printJSON(envelope) // it was decoded from JSON a moment ago
		return
	}
	p.meter.See(envelope)
	switch e := envelope.Event.(type) {
	case protocol.TextDelta:
		if p.streams && envelope.ParentToolID == "" {
			p.write(e.MessageID, e.Text)
		}
	case protocol.MessageAbandoned:
		p.remark(show.Warn("! the connection was lost, so the agent starts that message again"))
	case protocol.ToolStarted:
		if p.titles == nil {
			p.titles = map[string]string{}
		}
		title := show.Cut(show.Tool(p.dir, e), 200)
		p.titles[e.ToolID] = title
		if parent := p.titles[envelope.ParentToolID]; envelope.ParentToolID != "" {
			title = show.Cut(parent, 40) + " › " + title
		}
		p.remark(show.Dim("● " + title))
	case protocol.ToolFinished:
		if !e.OK {
			p.remark(failedCall(e)...)
		}
	case protocol.PlanProposed:
		p.plan = e.Text
	case protocol.PermissionRequested, protocol.QuestionRequested:
		p.remark()
	default:
		if line := show.Remark(e); line != "" {
			p.remark(line)
		}
	}
}

// failedCall returns the first line of a tool's complaint, or the last lines of a command's, where its result is.
func failedCall(call protocol.ToolFinished) (lines []string) {
	const lastLines = 5
	output := append(show.Lines(strings.TrimSpace(show.Output(call.Output))), "")
	shown := output[:1]
	if call.ExitCode != nil && len(output) > 1 {
		shown = output[max(len(output)-1-lastLines, 0) : len(output)-1]
	}
	mark := show.Mark(false)
	for _, line := range shown {
		lines, mark = append(lines, "  "+mark+" "+show.Dim(show.Cut(line, 200))), " "
	}
	return lines
}

func (p *printer) write(message, text string) {
	if message != p.message {
		p.remark()
	}
	if text = show.Text(text); text != "" {
		p.print(text)
		p.message, p.midLine = message, !strings.HasSuffix(text, "\n")
	}
}

// remark ends the agent's line, and writes lines after it.
func (p *printer) remark(lines ...string) {
	if p.midLine {
		p.print("\n")
		p.midLine = false
	}
	p.note(lines...)
}

func (p *printer) finish(result protocol.StepResult, sessionID string) {
	if result.Output != nil {
		p.remark()
		p.write("output", show.JSON(*result.Output))
	} else if !p.streams && !p.onlyJSON {
		p.write("", cmp.Or(p.plan, result.Text))
	}
	p.remark()
	if trouble := show.Trouble(result.Agent, result.Outcome); trouble != "" {
		p.note(show.Bad("✗ " + trouble))
	}
	if isTerminal(os.Stderr) {
		p.note(show.Dim(show.Join(show.Line(result.Agent), p.meter.String(), sessionID)))
	}
}
