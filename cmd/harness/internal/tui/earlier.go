package tui

import (
	"slices"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// A gap is the place in the transcript of the turns that have not been read yet.
type gap struct {
	*block
	rest *local.Earlier // nil once there are none
}

// replay shows the last page of the session's history, and the bill of all of it.
func (c *chat) replay() error {
	g := &gap{rest: local.From(c.Session)}
	g.block = c.story.add(func(l look) []string {
		if g.rest == nil {
			return nil
		}
		return []string{show.Dim(show.Cut("  ↑ earlier turns · pgup", l.width))}
	})
	c.gap = g
	if err := c.Service.ReplayBills(c.ctx, c.Session, c.meter.See); err != nil {
		return err
	}
	return c.readPage(c.record)
}

func (c *chat) readPage(see func(protocol.Envelope)) error {
	events, rest, err := c.Service.Page(c.ctx, *c.gap.rest)
	if err != nil {
		return err
	}
	c.gap.rest = rest
	c.gap.changed()
	for _, envelope := range events {
		see(envelope)
	}
	return nil
}

func (c *chat) hasEarlier() bool { return c.gap != nil && c.gap.rest != nil }

// showEarlier fills the gap with the next page that has not all been rewound.
func (c *chat) showEarlier() {
	for before := len(c.story.blocks); c.hasEarlier() && len(c.story.blocks) == before; {
		page := newStory(c.Dir)
		page.blocks = []*block{c.gap.block}
		if err := c.readPage(page.see); err != nil {
			c.notice = show.Line(explain(err))
			return
		}
		c.story.prepend(page)
	}
}

// prepend takes in an earlier story, whose first block is one of this one's. What the user is reading stays where it is.
func (s *story) prepend(page *story) {
	for _, cut := range s.rewinds {
		page.dropFrom(cut)
	}
	at := slices.Index(s.blocks, page.blocks[0]) + 1
	if s.top.block < at {
		s.top = position{block: at}
	}
	s.blocks = slices.Insert(s.blocks, at, page.blocks[1:]...)
	s.top.block += len(page.blocks) - 1
	if len(s.turns) > 0 && s.turns[0].before == page.blocks[0] {
		s.turns[0].before = page.last()
	}
	s.turns, s.rewinds = append(page.turns, s.turns...), append(s.rewinds, page.rewinds...)
}

// scrollUp moves the window up by n lines, and reads earlier turns once the gap is in sight.
func (c *chat) scrollUp(n int) {
	if c.hasEarlier() && c.story.top.block <= slices.Index(c.story.blocks, c.gap.block) {
		c.showEarlier()
	}
	c.story.scroll(c.look, -n)
}
