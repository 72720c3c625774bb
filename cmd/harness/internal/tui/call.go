package tui

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const (
	outputLinesShown = 5
	diffLinesShown   = 12
	outputKept       = 32 << 10
)

// A call is a use of a tool, as the transcript shows it.
type call struct {
	protocol.ToolStarted
	block    *block
	parent   *call      // that started the sub-agent whose call this is
	end      *block     // the last of its own and its sub-agent's
	request  *block     // which spells it out, while it waits for approval
	output   *proc.Tail // so far
	finished *protocol.ToolFinished
}

// call returns the one under way with that id, which it adds if need be.
func (s *story) call(started protocol.ToolStarted, parentID string) *call {
	if c := s.calls[started.ToolID]; c == nil || c.finished != nil {
		s.calls[started.ToolID] = s.addCall(started, s.calls[parentID])
	}
	return s.calls[started.ToolID]
}

// addCall puts a sub-agent's call under its parent's, however many others are at work.
func (s *story) addCall(started protocol.ToolStarted, parent *call) *call {
	c := &call{ToolStarted: started, parent: parent}
	draw := func(l look) []string { return c.draw(s.dir, l) }
	if parent == nil {
		before := s.lastCall
		afterOneLine := before != nil && s.last() == before.block && before.Kind != protocol.ToolExecute && len(before.Changes) == 0
		c.block, s.lastCall = s.add(draw), c
		c.block.tight, c.end = afterOneLine, c.block
		return c
	}
	before := parent.end
	c.block = s.insertAfter(before, draw)
	c.block.tight, c.end = true, c.block
	for above := parent; above != nil && above.end == before; above = above.parent {
		above.end = c.block
	}
	return c
}

// ask spells a call out at the end of the transcript, next to the question about it.
func (s *story) ask(request protocol.PermissionRequested, parentID string) {
	c := s.call(request.ToolStarted, parentID)
	s.foldCall(request.ToolID) // it may be asked about twice
	lines := slices.Concat(show.Caveats(request), show.Request(s.dir, request.ToolStarted))
	if c.parent != nil {
		lines = slices.Insert(lines, 0, show.Dim("For "+show.Tool(s.dir, c.parent.ToolStarted)+":"))
	}
	c.ToolStarted, s.asked[request.PermissionID] = request.ToolStarted, c
	c.request = s.add(func(l look) []string { return indent(show.Warn("? "), "  ", wrap(lines, l.width-2)) })
	c.block.changed()
}

// resolve shows a call as it was allowed, which the user may have edited.
func (s *story) resolve(resolved protocol.PermissionResolved) {
	c := s.asked[resolved.PermissionID]
	if c == nil {
		return
	}
	delete(s.asked, resolved.PermissionID)
	c.fold()
	if resolved.Input == nil {
		return
	}
	c.Changes, c.Title = nil, c.Title+" (as you edited it)"
	if c.Command != nil {
		c.Command = new(editable(*resolved.Input))
	}
}

// foldCall shows a call briefly again, once it no longer waits for approval.
func (s *story) foldCall(toolID string) {
	if c := s.calls[toolID]; c != nil {
		c.fold()
	}
}

func (c *call) fold() {
	if c.request != nil {
		c.request.erase()
	}
	c.request = nil
	c.block.changed()
}

func (c *call) print(text string) {
	if c.output == nil {
		c.output = proc.NewTail(outputKept)
	}
	_, _ = io.WriteString(c.output, text) // a tail takes anything
	c.block.changed()
}

func (c *call) finish(result protocol.ToolFinished) {
	result.Output = strings.Clone(quote.CutMiddle(result.Output, outputKept))
	c.finished, c.output = &result, nil
	c.fold()
}

func (c *call) draw(dir string, l look) []string {
	if c.request != nil {
		return nil
	}
	margin := ""
	for above := c.parent; above != nil && len(margin) < l.width/2; above = above.parent {
		margin += "  "
	}
	l.width -= len(margin) + 2
	mark, title := show.Warn("●"), show.Tool(dir, c.ToolStarted)
	if c.finished != nil {
		mark = show.Mark(c.finished.OK)
	}
	count, details := c.details(dir, l)
	lines := []string{show.Cut(title, l.width-lipgloss.Width(count)) + count}
	if l.detailed {
		lines, details = wrap([]string{title + count}, l.width), wrap(details, l.width-2)
	}
	for _, line := range details {
		lines = append(lines, show.Dim("│ ")+show.Cut(line, l.width-2))
	}
	return indent(margin+mark+" ", margin+"  ", lines)
}

// details returns what follows a call's title on its line, and the lines under it.
func (c *call) details(dir string, l look) (string, []string) {
	done := protocol.OrZero(c.finished)
	failed := c.finished != nil && !done.OK
	switch {
	case len(c.Changes) == 1 && !failed:
		diff, count := show.Diff(c.Changes[0])
		return " " + count, abridged(l, diff, diffLinesShown)
	case len(c.Changes) > 1 && !failed:
		return "", abridged(l, show.Changes(dir, c.Changes), diffLinesShown)
	case !failed && !l.detailed && c.Kind != protocol.ToolExecute:
		return "", nil
	case c.output != nil:
		done.Output = c.output.String()
	}
	code, lines := "", show.Lines(show.Output(done.Output))
	if protocol.OrZero(done.ExitCode) != 0 {
		code = show.Bad(fmt.Sprintf(" exit %d", *done.ExitCode))
	}
	if c.Kind != protocol.ToolExecute {
		return code, abridged(l, styled(show.Dim, lines), outputLinesShown)
	}
	if hidden := len(lines) - outputLinesShown; !l.detailed && hidden > 1 { // a command's result is at its end
		lines = append([]string{"… " + show.Plural(hidden, "earlier line") + " (ctrl+o)"}, lines[hidden:]...)
	}
	return code, styled(show.Dim, lines)
}
