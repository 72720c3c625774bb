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

// An ask is an approval, or some questions, that the turn waits for.
type ask struct {
	id        string
	call      *protocol.ToolStarted // nil for questions
	questions []protocol.Question   // those that are left
	answers   []protocol.Answer
	shownAt   time.Time
	cursor    int
	ticked    []int
}

func (c *chat) seeAsk(event protocol.Event) (bell tea.Cmd) {
	waiting := len(c.asks)
	switch e := event.(type) {
	case protocol.PermissionRequested:
		c.story.scrolled = false
		question := "Allow this? "
		if e.Unsandboxed {
			question = "Allow this outside the sandbox? "
		}
		c.asks = append(c.asks, &ask{id: e.PermissionID, call: &e.ToolStarted, shownAt: time.Now(), questions: []protocol.Question{{
			Text:    question + show.Tool(c.Dir, e.ToolStarted),
			Options: []string{"Yes", "Yes, and for this session allow " + e.Always, "No"},
		}}})
	case protocol.QuestionRequested:
		c.asks = append(c.asks, &ask{id: e.QuestionID, questions: e.Questions, shownAt: time.Now()})
	case protocol.PermissionResolved:
		c.dismiss(e.PermissionID)
	case protocol.QuestionResolved:
		c.dismiss(e.QuestionID)
	}
	if waiting == 0 && len(c.asks) > 0 {
		return tea.Raw("\a")
	}
	return nil
}

func (c *chat) dismiss(id string) {
	i := slices.IndexFunc(c.asks, func(a *ask) bool { return a.id == id })
	if i < 0 {
		return
	}
	if call := c.asks[i].call; call != nil {
		c.story.approved(call.ToolID)
	}
	if c.asks = slices.Delete(c.asks, i, i+1); i == 0 && len(c.asks) > 0 {
		c.asks[0].shownAt = time.Now()
	}
}

// pressInAsk takes the keys that no sentence begins with. A number goes into the input, and counts only if Enter follows it.
func (c *chat) pressInAsk(name string) (cmd tea.Cmd, taken bool) {
	a := c.asks[0]
	question := a.questions[0]
	switch {
	case len(question.Options) == 0:
		return nil, false
	case name == "up":
		a.cursor = max(a.cursor-1, 0)
	case name == "down":
		a.cursor = min(a.cursor+1, len(question.Options)-1)
	case name == "space" && question.Multiple:
		a.toggle()
	case name != "enter":
		return nil, false
	case a.settled():
		return c.choose(a), true
	}
	return nil, true
}

func (a *ask) settled() bool { return time.Since(a.shownAt) >= settleTime }

func (a *ask) numbered(typed string) []int { return show.Numbered(a.questions[0], typed) }

func (c *chat) answerByNumber(typed string) tea.Cmd {
	a := c.asks[0]
	if !a.settled() {
		return nil
	}
	a.ticked = a.numbered(typed)
	a.cursor = a.ticked[0]
	c.input.area.Reset()
	return c.choose(a)
}

func (a *ask) toggle() {
	if i := slices.Index(a.ticked, a.cursor); i >= 0 {
		a.ticked = slices.Delete(a.ticked, i, i+1)
	} else {
		a.ticked = append(a.ticked, a.cursor)
	}
}

func (c *chat) choose(a *ask) tea.Cmd {
	if a.call != nil {
		return c.decide(a, []protocol.Decision{protocol.Allow, protocol.AllowAlways, protocol.Deny}[a.cursor], "")
	}
	if len(a.ticked) == 0 {
		a.toggle()
	}
	var answer protocol.Answer
	for _, i := range slices.Sorted(slices.Values(a.ticked)) {
		answer = append(answer, a.questions[0].Options[i])
	}
	return c.answer(a, answer)
}

// answerInWords takes what the user wrote as the answer, or as the reason for a refusal.
func (c *chat) answerInWords(text string) tea.Cmd {
	a := c.asks[0]
	if a.call == nil {
		return c.answer(a, protocol.Answer{text})
	}
	c.story.user(text)
	return c.decide(a, protocol.Deny, text)
}

func (c *chat) decide(a *ask, decision protocol.Decision, message string) tea.Cmd {
	c.dismiss(a.id)
	return request(c, c.Service.RespondToPermission, protocol.PermissionParams{
		SessionParams: c.session(), PermissionID: a.id, Decision: decision, Message: message,
	}, nil)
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

// draw shows what Enter would answer, with typed in the input.
func (a *ask) draw(typed string, width, height int) []string {
	question, cursor, ticked := a.questions[0], a.cursor, a.ticked
	if numbered := a.numbered(typed); numbered != nil {
		cursor, ticked = numbered[len(numbered)-1], numbered
	} else if typed != "" {
		cursor, ticked = -1, nil
	}
	lines := []string{show.Cut(question.Text, width-2)}
	if a.call == nil {
		lines = wrap([]string{show.Line(question.Text)}, width-2)
	}
	lines = styled(show.Bold, lines)
	first, last := around(cursor, len(question.Options), max(height-len(lines), 1))
	for i := first; i < last; i++ {
		option := fmt.Sprintf("%d. %s", i+1, show.Line(question.Options[i]))
		if question.Multiple && slices.Contains(ticked, i) {
			option += " ✓"
		}
		lines = append(lines, pointAt(show.Cut(option, width-4), i == cursor))
	}
	return indent(show.Warn("┃ "), show.Warn("┃ "), lines)
}

func pointAt(line string, chosen bool) string {
	if chosen {
		return show.Accent("▸ " + line)
	}
	return "  " + line
}

// around returns the range of at most size of a list's n items in which to show the one at index.
func around(index, n, size int) (first, last int) {
	first = max(min(index-size/2, n-size), 0)
	return first, min(first+size, n)
}
