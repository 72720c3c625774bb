package tui

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

const userLinesShown = 8

// A story builds the transcript from a session's events.
type story struct {
	transcript
	dir      string
	typeset  typesetter
	typed    map[string]string // what the user typed, by the prompt that it stood for
	calls    map[string]*call  // the latest with each id; a sub-agent may outlast the call that started it
	asked    map[string]*call  // by the id of their request
	pieces   map[string][]*block
	writing  *stream
	lastCall *call
	turns    []turn
	rewinds  []turnID // which also drop turns that are read later
}

// A stream is the message or the thought that is being written.
type stream struct {
	id       string
	thinking bool
	piece    *piece
	block    *block
}

func newStory(dir string) *story {
	return &story{dir: dir, typed: map[string]string{}, calls: map[string]*call{}, asked: map[string]*call{}, pieces: map[string][]*block{}}
}

func (s *story) see(envelope protocol.Envelope) {
	if envelope.ParentToolID == "" {
		s.seeTurn(envelope)
	}
	switch e := envelope.Event.(type) {
	case protocol.ToolStarted:
		s.call(e, envelope.ParentToolID)
	case protocol.PermissionRequested:
		s.ask(e, envelope.ParentToolID)
	case protocol.PermissionResolved:
		s.resolve(e)
	case protocol.ToolOutput:
		if c := s.calls[e.ToolID]; c != nil && c.finished == nil {
			c.print(e.Text)
		}
	case protocol.ToolFinished:
		if c := s.calls[e.ToolID]; c != nil {
			c.finish(e)
		}
	default:
		if remark := show.Remark(e); remark != "" {
			s.say(remark)
		} else if envelope.ParentToolID == "" { // of a sub-agent only the calls are shown
			s.seeMain(e)
		}
	}
}

func (s *story) seeMain(event protocol.Event) {
	switch e := event.(type) {
	case protocol.UserMessage:
		s.user(e.Text, e.Attachments...)
	case protocol.TextDelta:
		s.write(e.MessageID, e.Text, false)
	case protocol.ThinkingDelta:
		s.write(e.MessageID, e.Text, true)
	case protocol.MessageAbandoned:
		for _, b := range s.pieces[e.MessageID] {
			b.erase()
		}
		s.writing = nil
	case protocol.PlanUpdated:
		s.say(planLines(e.Steps)...)
	case protocol.IterationFinished:
		clear(s.pieces)
		s.writing = nil
		if e.Status == protocol.StatusCancelled && strings.HasPrefix(protocol.OrZero(e.Error).Message, "The daemon ended") {
			s.say(show.Warn("Stopped by a crash, and may have changed files: /diff " + strconv.Itoa(e.Iteration) + " shows what has changed since."))
		} else if e.Status == protocol.StatusCancelled {
			s.say(show.Warn("Stopped."))
		} else if trouble := show.Trouble(e.Agent, e.Outcome); trouble != "" {
			s.say(show.Bad("✗ " + trouble))
		}
	}
}

func (s *story) asTyped(prompt string) string { return cmp.Or(s.typed[prompt], prompt) }

func (s *story) user(text string, attachments ...protocol.Attachment) {
	text = s.asTyped(text)
	attached := attachmentNames(s.dir, attachments)
	s.add(func(l look) []string {
		lines := abridged(l, styled(show.Bold, wrap(show.Lines(show.Text(text)), l.width-2)), userLinesShown)
		if attached != "" {
			lines = append(lines, show.Dim(show.Cut("with "+attached, l.width-2)))
		}
		return indent(show.Accent("❯ "), "  ", lines)
	})
}

func attachmentNames(dir string, attachments []protocol.Attachment) string {
	names := make([]string, len(attachments))
	for i, attachment := range attachments {
		names[i] = show.Line(cmp.Or(show.Path(dir, attachment.Path), string(attachment.Type)))
	}
	return strings.Join(names, ", ")
}

// write adds to a message, and leaves each finished paragraph as a block that is never drawn again.
func (s *story) write(id, text string, thinking bool) {
	if w := s.writing; w == nil || w.id != id || w.thinking != thinking || w.block != s.last() {
		s.begin(id, thinking, &piece{})
	}
	s.writing.piece.text += text
	s.writing.block.changed()
	for {
		p := s.writing.piece
		at, fence, forced := p.cut()
		if at == 0 {
			return
		}
		s.begin(id, thinking, &piece{fence: fence, text: p.text[at:]})
		p.text, s.writing.block.tight = p.text[:at], forced
	}
}

func (s *story) begin(id string, thinking bool, p *piece) {
	b := s.add(func(l look) []string {
		l.width -= 2
		if !thinking {
			return indent("  ", "  ", s.typeset.draw(*p, l))
		}
		lines := wrap(show.Lines(strings.TrimSpace(show.Text(p.text))), l.width)
		return indent(show.Dim("· "), "  ", abridged(l, styled(show.Dim, lines), 2))
	})
	s.writing, s.pieces[id] = &stream{id, thinking, p, b}, append(s.pieces[id], b)
}

func planLines(steps []protocol.PlanStep) []string {
	lines := make([]string, len(steps))
	for i, step := range steps {
		switch text := show.Line(step.Text); step.State {
		case protocol.PlanCompleted:
			lines[i] = show.Good("☑ ") + show.Dim(text)
		case protocol.PlanInProgress:
			lines[i] = show.Accent("☐ ") + show.Bold(text)
		default:
			lines[i] = "☐ " + text
		}
	}
	return lines
}
