package tui

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// settleTime keeps a key that was meant for something else from answering a question that has only just appeared.
const settleTime = 300 * time.Millisecond

// An ask is an approval, some questions or a plan, which waits for the user.
type ask struct {
	id          string
	questions   []protocol.Question // those that are left
	placeholder string              // says what typed words would do
	pick        func(options []int) tea.Cmd
	words       func(text string) tea.Cmd

	toolID  string // of an approval
	editing bool   // the input holds its call
	answers []protocol.Answer
	shownAt time.Time
	cursor  int
	ticked  []int
}

// await queues an ask, and rings the bell unless the user has been called already.
func (c *chat) await(a *ask) tea.Cmd {
	a.shownAt, c.story.scrolled = time.Now(), false
	c.asks = append(c.asks, a)
	if len(c.asks) > 1 {
		return nil
	}
	return tea.Raw("\a")
}

func (c *chat) seeAsk(event protocol.Event) tea.Cmd {
	switch e := event.(type) {
	case protocol.PermissionRequested:
		return c.await(c.approval(e))
	case protocol.QuestionRequested:
		return c.await(c.questions(e))
	case protocol.PermissionResolved:
		c.dismiss(e.PermissionID)
	case protocol.QuestionResolved:
		c.dismiss(e.QuestionID)
	}
	return nil
}

func (c *chat) dismiss(id string) {
	i := slices.IndexFunc(c.asks, func(a *ask) bool { return a.id == id })
	if i < 0 {
		return
	}
	c.story.foldCall(c.asks[i].toolID)
	if c.asks[i].editing {
		c.input.area.Reset() // or Enter would send the call as a message
	}
	c.asks = slices.Delete(c.asks, i, i+1)
	if i == 0 && len(c.asks) > 0 {
		c.asks[0].shownAt = time.Now()
	}
}

func (c *chat) questions(request protocol.QuestionRequested) *ask {
	a := &ask{id: request.QuestionID, questions: request.Questions, placeholder: "Or answer in your own words"}
	a.words = func(text string) tea.Cmd { return c.answer(a, protocol.Answer{text}) }
	a.pick = func(options []int) tea.Cmd {
		answer := protocol.Answer{}
		for _, i := range options {
			answer = append(answer, a.questions[0].Options[i])
		}
		return c.answer(a, answer)
	}
	return a
}

func (c *chat) answer(a *ask, answer protocol.Answer) tea.Cmd {
	c.story.say(show.Dim(show.Line(a.questions[0].Text)), show.Bold(show.Line(show.Join(answer...))))
	a.answers = append(a.answers, answer)
	if len(a.questions) > 1 {
		a.questions, a.cursor, a.ticked = a.questions[1:], 0, nil
		return nil
	}
	c.dismiss(a.id)
	return request(c, c.Service.RespondToQuestion, protocol.QuestionParams{SessionParams: c.session(), QuestionID: a.id, Answers: a.answers}, nil)
}

// pressInAsk takes the keys that no sentence begins with. A number goes into the input, and counts only if Enter follows it.
func (c *chat) pressInAsk(name string) (cmd tea.Cmd, taken bool) {
	a := c.asks[0]
	question := a.questions[0]
	switch {
	case name == "tab" && question.Optional:
		return a.pick(nil), true
	case len(question.Options) == 0 || a.editing:
		return nil, false
	case name == "up":
		a.cursor = max(a.cursor-1, 0)
	case name == "down":
		a.cursor = min(a.cursor+1, len(question.Options)-1)
	case name == "space" && question.Multiple:
		a.toggle()
	case name != "enter":
		return nil, false
	case a.tooSoon():
	case len(a.ticked) > 0:
		return a.pick(slices.Sorted(slices.Values(a.ticked))), true
	default:
		return a.pick([]int{a.cursor}), true
	}
	return nil, true
}

func (a *ask) tooSoon() bool { return time.Since(a.shownAt) < settleTime }

func (a *ask) numbered(typed string) []int { return show.Numbered(a.questions[0], typed) }

func (c *chat) answerByNumber(typed string) tea.Cmd {
	a := c.asks[0]
	if a.tooSoon() {
		return nil
	}
	c.input.area.Reset()
	return a.pick(slices.Sorted(slices.Values(a.numbered(typed))))
}

func (a *ask) toggle() {
	if i := slices.Index(a.ticked, a.cursor); i >= 0 {
		a.ticked = slices.Delete(a.ticked, i, i+1)
	} else {
		a.ticked = append(a.ticked, a.cursor)
	}
}

// draw shows what Enter would answer, with typed in the input.
func (a *ask) draw(typed string, width, height int) []string {
	question, cursor, ticked := a.questions[0], a.cursor, a.ticked
	if numbered := a.numbered(typed); numbered != nil {
		cursor, ticked = numbered[len(numbered)-1], numbered
	} else if typed != "" {
		cursor, ticked = -1, nil
	}
	lines := wrap([]string{show.Question(question)}, width-2)
	switch {
	case a.editing:
		lines, question.Options = []string{show.Cut("Enter allows the call as you leave it here.", width-2)}, nil
	case a.toolID != "": // the transcript has all of the call
		lines = []string{show.Cut(question.Text, width-2)}
	}
	lines = styled(show.Bold, lines)
	var described []string
	if cursor >= 0 && cursor < len(question.Descriptions) && question.Descriptions[cursor] != "" {
		described = indent("     ", "     ", styled(show.Dim, wrap([]string{show.Line(question.Descriptions[cursor])}, width-7)))
	}
	first, last := around(cursor, len(question.Options), max(height-len(lines)-len(described), 1))
	for i := first; i < last; i++ {
		option := fmt.Sprintf("%d. %s", i+1, show.Line(question.Options[i]))
		if question.Multiple && slices.Contains(ticked, i) {
			option += " ✓"
		}
		if i == cursor {
			lines = append(append(lines, pointAt(show.Cut(option, width-4), true)), described...)
			continue
		}
		if i < len(question.Descriptions) {
			option += "  " + show.Dim(show.Line(question.Descriptions[i]))
		}
		lines = append(lines, pointAt(show.Cut(option, width-4), false))
	}
	return indent(show.Warn("┃ "), show.Warn("┃ "), lines)
}

func (a *ask) hint() string {
	switch question := a.questions[0]; {
	case a.editing:
		return "enter allow · ctrl+g editor · esc back"
	case a.id == planAsk:
		return "a number or ↑↓, then enter"
	case question.Optional:
		return "enter answers · tab skips · esc stop"
	case question.Multiple:
		return "numbers or ↑↓ and space, then enter · esc stop"
	}
	return "a number or ↑↓, then enter · esc stop"
}
