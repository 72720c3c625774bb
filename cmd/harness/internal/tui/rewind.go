package tui

import (
	"fmt"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// earlierTurns is the value of the picker's item that reads more of them.
const earlierTurns = "earlier"

type turnID struct {
	sessionID string
	iteration int
}

// A turn is a place in the transcript that the conversation can go back to.
type turn struct {
	turnID
	before       *block // the last of what came before it
	prompt       string
	filesChanged int
	inherited    bool // from the session that this one is a fork of, which alone can rewind it
}

func (s *story) seeTurn(envelope protocol.Envelope) {
	if e, ok := envelope.Event.(protocol.IterationStarted); ok {
		s.turns = append(s.turns, turn{turnID: turnID{envelope.SessionID, e.Iteration}, before: s.last(), inherited: envelope.Seq == 0})
	}
	if e, ok := envelope.Event.(protocol.SessionRewound); ok {
		cut := turnID{envelope.SessionID, e.Iteration}
		s.dropFrom(cut)
		s.rewinds, s.scrolled = append(s.rewinds, cut), false
		s.say(show.Dim("The conversation went back to here."))
	}
	if len(s.turns) == 0 {
		return
	}
	last := &s.turns[len(s.turns)-1]
	switch e := envelope.Event.(type) {
	case protocol.UserMessage:
		if last.prompt == "" {
			last.prompt = s.asTyped(e.Text)
		}
	case protocol.IterationFinished:
		last.filesChanged = e.FilesChanged
	}
}

// dropFrom takes out a turn and all that came after it. The turn itself may not have been read yet.
func (s *story) dropFrom(cut turnID) {
	if i := slices.IndexFunc(s.turns, func(t turn) bool { return t.sessionID == cut.sessionID && t.iteration >= cut.iteration }); i >= 0 {
		s.blocks, s.turns = s.blocks[:slices.Index(s.blocks, s.turns[i].before)+1], s.turns[:i]
	}
}

func (c *chat) pickTurn(string) tea.Cmd {
	var items []item
	for _, t := range slices.Backward(c.story.turns) {
		if t.inherited || t.prompt == "" {
			continue
		}
		about := fmt.Sprint("turn ", t.iteration)
		if t.filesChanged > 0 {
			about = show.Join(show.Plural(t.filesChanged, "file"), about)
		}
		items = append(items, item{value: strconv.Itoa(t.iteration), label: show.Line(t.prompt), about: about})
	}
	if c.hasEarlier() && !slices.ContainsFunc(c.story.turns, func(t turn) bool { return t.inherited }) {
		items = append(items, item{value: earlierTurns, label: "Earlier turns…"})
	}
	if len(items) == 0 {
		return c.complain("this conversation has no turn of its own to take back")
	}
	c.picker = newPicker("Go back to before", items, func(number string) tea.Cmd {
		if number == earlierTurns {
			c.showEarlier()
			cmd := c.pickTurn("")
			c.picker.cursor = len(items) - 1
			return cmd
		}
		iteration, _ := strconv.Atoi(number)
		c.picker = newPicker("Take back", []item{
			{value: "files", label: "the conversation and the files"}, {label: "the conversation only"},
		}, func(what string) tea.Cmd { return c.rewind(iteration, what == "files") })
		return nil
	})
	return nil
}

func (c *chat) rewind(iteration int, files bool) tea.Cmd {
	params := protocol.RewindParams{SessionParams: c.session(), Iteration: iteration, Files: &files}
	return request(c, c.Service.Rewind, params, func(result protocol.RewindResult) tea.Cmd {
		c.input.giveBack(c.story.asTyped(result.Prompt))
		taken := show.Plural(len(result.Changes), "file") + " taken back"
		var paths []string
		for _, change := range result.Changes {
			paths = append(paths, change.Path)
		}
		if len(paths) > 0 {
			taken += ": " + show.Line(quote.List(paths))
		}
		// What is said now would go with the turns, if their event has not come yet.
		c.notice = show.Join(taken, show.Line(result.Message))
		return nil
	})
}
