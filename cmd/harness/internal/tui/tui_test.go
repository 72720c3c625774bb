package tui

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/protocol"
)

// sized returns a chat whose requests are made and never run.
func sized(width, height int) *chat {
	c := newChat(context.Background(), Conversation{Service: &local.Service{}, Scope: scope.Scope{Home: os.DevNull, Dir: "/p"}, Session: protocol.OpenResult{Agent: "claude"}})
	c.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return c
}

func (c *chat) feed(events ...protocol.Event) {
	for _, event := range events {
		c.see(protocol.Envelope{Event: event})
	}
}

// typeIn presses a key for each character, and Enter for a carriage return.
func (c *chat) typeIn(text string) {
	for _, r := range text {
		press := tea.KeyPressMsg{Code: r}
		if unicode.IsPrint(r) {
			press.Text = string(r)
		}
		c.Update(press)
	}
}

func (c *chat) screen() string { return ansi.Strip(c.View().Content) }

func (c *chat) feedRounds(n int) {
	for i := range n {
		id := fmt.Sprint(i)
		c.feed(protocol.TextDelta{MessageID: id, Text: "Round **" + id}, protocol.TextDelta{MessageID: id, Text: "** is over."},
			protocol.ToolStarted{ToolID: id, Kind: protocol.ToolExecute, Command: new("make")}, protocol.ToolFinished{ToolID: id, OK: true, Output: "ok"})
	}
}

func TestOnlyWhatIsOnTheScreenIsDrawn(t *testing.T) {
	c := sized(80, 24)
	c.feedRounds(2500)
	assert.Contains(t, c.screen(), "Round 2499 is over.")
	c.Update(tea.WindowSizeMsg{Width: 50, Height: 24})
	c.screen()
	drawn := 0
	for _, b := range c.story.blocks {
		if b.lines != nil {
			drawn++
		}
	}
	assert.Less(t, drawn, 24)

	c.press(tea.KeyPressMsg{Code: tea.KeyPgUp})
	scrolled := c.screen()
	c.feed(protocol.TextDelta{MessageID: "new", Text: "news"})
	assert.Equal(t, scrolled, c.screen(), "what the user is reading stays where it is")
	c.press(tea.KeyPressMsg{Code: tea.KeyPgDown})
	c.press(tea.KeyPressMsg{Code: tea.KeyPgDown})
	assert.Contains(t, c.screen(), "news")
	assert.False(t, c.story.scrolled)
}

func TestARefusalNamesTheCommand(t *testing.T) {
	c := sized(80, 24)
	refuse := func(context.Context, struct{}) (struct{}, error) {
		return struct{}{}, protocol.Errorf(protocol.ErrInvalidParams, "permissionMode: claude can't honour it")
	}
	c.Update(request(c, refuse, struct{}{}, nil)())
	assert.Contains(t, c.screen(), "✗ /mode: claude can't honour it")
}

func BenchmarkFrame(b *testing.B) {
	for _, events := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			c := sized(80, 24)
			c.feedRounds(events / 4)
			for b.Loop() {
				c.feedRounds(1)
				c.View()
			}
		})
	}
}

func TestALongMessageIsCutIntoPieces(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.TextDelta{MessageID: "m", Text: "One.\n\n```go\n" + strings.Repeat("a := 1 // **x**\n\n", 1000)})
	assert.LessOrEqual(t, len(c.story.writing.piece.text), longestPiece)
	assert.Contains(t, c.screen(), "a := 1 // **x**", "it is still code")
	c.feed(protocol.TextDelta{MessageID: "m", Text: "```\n\nA Vec<T> && **done**"})
	assert.Contains(t, c.screen(), "A Vec<T> && done")
	c.feed(protocol.MessageAbandoned{MessageID: "m"}, protocol.TextDelta{MessageID: "m", Text: "Again."})
	assert.NotContains(t, c.screen(), "a := 1")
	assert.Contains(t, c.screen(), "Again.")
}

func FuzzScreen(f *testing.F) {
	for _, seed := range []string{
		"\x1b]52;c;eA==\a\x1b[2J", "&#27;[2J &amp;#27;[8m &#x9b;", "[a](http://x/&#27;) <http://y>", "| a |\n|---|\n| 日本語 |",
		"```\n&#27;[2J\n```", "- ```\n&#27;[2J", strings.Repeat("é", 3000), "> ```\n> a\n\n    ```\n&#27;]0;x&#7;",
	} {
		f.Add(seed, uint8(30), uint8(40))
		f.Add(seed, uint8(0), uint8(0))
	}
	colours := regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	f.Fuzz(func(t *testing.T, text string, width, height uint8) {
		c := sized(int(width)+narrowest, int(height)+1)
		call := protocol.ToolStarted{ToolID: "t", Title: text, Command: &text, Changes: []protocol.Change{{Path: text, NewText: &text}}}
		for _, event := range []protocol.Event{
			protocol.AgentStarted{Model: &text}, protocol.UserMessage{Text: text}, protocol.TextDelta{Text: text}, protocol.ThinkingDelta{Text: text},
			call, protocol.PermissionRequested{ToolStarted: call}, protocol.PermissionResolved{}, protocol.ToolOutput{ToolID: "t", Text: text},
			protocol.ToolFinished{ToolID: "t", Output: text},
			protocol.Notice{Message: text}, protocol.PlanUpdated{Steps: []protocol.PlanStep{{Text: text}}},
			protocol.QuestionRequested{Questions: []protocol.Question{{Text: text, Header: text, Options: []string{text, text}, Descriptions: []string{text, text}}}},
		} {
			c.feed(event)
			lines := strings.Split(colours.ReplaceAllString(c.View().Content, ""), "\n")
			require.Len(t, lines, c.height)
			require.Negative(t, strings.IndexFunc(strings.Join(lines, ""), unicode.IsControl), "%T: %q", event, lines)
		}
	})
}

func TestAKeyMeantForTheInputApprovesNothing(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.PermissionRequested{PermissionID: "p", ToolStarted: protocol.ToolStarted{ToolID: "t", Command: new("rm a\nrm b")}})
	assert.Contains(t, c.screen(), "? $ rm a\n  rm b")
	c.asks[0].shownAt = time.Now().Add(time.Hour)
	assert.Nil(t, c.press(tea.KeyPressMsg{Code: tea.KeyEnter}), "it has only just appeared")
	c.asks[0].shownAt = time.Time{}
	for key := ' '; key <= '~'; key++ {
		c.typeIn(string(key))
		require.Len(t, c.asks, 1, "%c", key)
		c.input.area.Reset()
	}
	c.typeIn("2")
	assert.Contains(t, c.screen(), "▸ 2. Yes")
	c.typeIn(" things")
	assert.NotContains(t, c.screen(), "▸", "Enter would now refuse")
}

func TestAnEnterHeldDownApprovesNothing(t *testing.T) {
	for _, firstRepeat := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, 660 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			c := sized(80, 24)
			hold := func() {
				time.Sleep(firstRepeat)
				for range 50 {
					c.typeIn("\r")
					time.Sleep(40 * time.Millisecond)
				}
			}
			c.typeIn("\r")
			call := protocol.ToolStarted{ToolID: "t", Input: []byte(`{"command":"rm a"}`)}
			c.feed(protocol.PermissionRequested{PermissionID: "p", ToolStarted: call, Editable: true})
			hold()
			require.Len(t, c.asks, 1)

			c.typeIn("4\r")
			hold()
			require.Len(t, c.asks, 1, "the first Enter chose to edit the call")
			assert.Equal(t, "rm a", c.input.text())

			time.Sleep(repeatDelay)
			c.typeIn("\r")
			assert.Empty(t, c.asks)
		})
	}
}

func TestASmallTerminalShowsTheEndOfTheCall(t *testing.T) {
	c := sized(30, 10)
	c.feed(protocol.PermissionRequested{ToolStarted: protocol.ToolStarted{ToolID: "t", Command: new("echo a long and harmless start; rm precious")}, Editable: true})
	assert.Contains(t, c.screen(), "precious")
	assert.Contains(t, c.screen(), "▸ 1. Yes")
}

func TestShiftTabKeepsATurnInPlanMode(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.SessionConfigured{PermissionMode: protocol.ModePlan}, protocol.IterationStarted{})
	assert.Nil(t, c.press(tea.KeyPressMsg{Code: tea.KeyTab, Mod: tea.ModShift}), "no request is made")
	assert.Contains(t, c.screen(), "The mode stays plan")
}

func TestTheModesAreDescribedAsCodexHasThem(t *testing.T) {
	c := sized(100, 24)
	c.Session.Agent = "codex"
	c.chooseMode("")
	assert.Regexp(t, `accept_edits +edit and run sandboxed commands unasked`, c.screen())
}

func TestBrowsingTheHistoryLosesNoWords(t *testing.T) {
	c := newComposer([]string{"one", "two"})
	after := func(key rune) string {
		c.update(tea.KeyPressMsg{Code: key})
		return c.text()
	}
	c.paste("a draft")
	after(tea.KeyUp)
	c.paste(" and more")
	assert.Equal(t, "one", after(tea.KeyUp))
	assert.Equal(t, "two and more", after(tea.KeyDown))
	assert.Equal(t, "a draft", after(tea.KeyDown))
	c.take()
	after(tea.KeyUp)
	assert.Equal(t, "two", after(tea.KeyUp), "the history itself is as it was sent")
}

func TestTheModelInUseIsTheOneThatTheAgentReports(t *testing.T) {
	c, models := sized(80, 24), []protocol.Model{{ID: "large", Default: true}, {ID: "small"}}
	assert.Equal(t, 0, c.modelInUse(models))
	c.feed(protocol.AgentStarted{Model: new("small")})
	assert.Equal(t, 1, c.modelInUse(models))
	c.settings.Model = new("unlisted")
	assert.Equal(t, -1, c.modelInUse(models))
}

func TestQuestions(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.QuestionRequested{Questions: []protocol.Question{
		{Text: "Which?", Options: []string{"a", "b", "c"}, Multiple: true}, {Text: "One?", Options: []string{"x", "y"}}, {Text: "Why?"},
	}})
	a := c.asks[0]
	a.shownAt = time.Time{}
	c.typeIn("3 1\r2\r")
	c.input.paste("because")
	assert.NotNil(t, c.submit())
	assert.Equal(t, []protocol.Answer{{"a", "c"}, {"y"}, {"because"}}, a.answers)
	assert.Empty(t, c.asks)
}

func TestAPasteArrivesWhole(t *testing.T) {
	c, long := newComposer(nil), strings.Repeat("\tline\n", 20_000)
	c.paste("a\rb ")
	c.paste(long)
	shown, text := c.take()
	assert.Equal(t, "a\nb [paste 1: 20000 lines]", shown)
	assert.Equal(t, "a\nb "+long, text)
	c.update(tea.KeyPressMsg{Code: tea.KeyUp})
	assert.Equal(t, shown, c.area.Value())
}

func TestNoEditLeavesAPartOfALabel(t *testing.T) {
	keys := []tea.KeyPressMsg{
		{Code: tea.KeyBackspace}, {Code: tea.KeyDelete}, {Code: tea.KeyLeft}, {Code: tea.KeyRight}, {Code: tea.KeyHome}, {Code: 'é', Text: "é"},
		{Code: 'w', Mod: tea.ModCtrl}, {Code: 'k', Mod: tea.ModCtrl}, {Code: 'u', Mod: tea.ModCtrl}, {Code: 'j', Mod: tea.ModCtrl},
		{Code: 'b', Mod: tea.ModAlt}, {Code: 'd', Mod: tea.ModAlt}, {Code: 't', Mod: tea.ModCtrl}, {Code: 'u', Mod: tea.ModAlt},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		c := newComposer(nil)
		for range 20 {
			before, key := c.area.Value(), random.IntN(len(keys)+2)
			if key < len(keys) {
				c.update(keys[key])
			} else {
				c.paste("\t")
			}
			require.Empty(t, strings.Trim(c.text(), "\t\néÉ"), "key %d in %q", key, before)
		}
	}
}

func TestASubAgentsCallsStandUnderItsOwn(t *testing.T) {
	c := sized(80, 24)
	for _, call := range [][2]string{{"one", ""}, {"two", ""}, {"2a", "two"}, {"1a", "one"}, {"1b", "one"}, {"1a-i", "1a"}, {"1c", "one"}, {"2b", "two"}} {
		c.see(protocol.Envelope{ParentToolID: call[1], Event: protocol.ToolStarted{ToolID: call[0], Title: call[0]}})
	}
	assert.Contains(t, c.screen(), "● one\n  ● 1a\n    ● 1a-i\n  ● 1b\n  ● 1c\n● two\n  ● 2a\n  ● 2b\n")
	c.see(protocol.Envelope{ParentToolID: "one", Event: protocol.PermissionRequested{ToolStarted: protocol.ToolStarted{ToolID: "1d", Command: new("rm a")}}})
	assert.Contains(t, c.screen(), "● 2b\n\n? For one:\n  $ rm a\n")
}

func TestAnEditedCallIsNoMessage(t *testing.T) {
	c := sized(80, 24)
	call := protocol.ToolStarted{ToolID: "t", Title: "Fetch", Input: []byte(`{"url":"a"}`)}
	c.feed(protocol.IterationStarted{}, protocol.PermissionRequested{PermissionID: "p", ToolStarted: call, Editable: true})
	c.asks[0].shownAt = time.Time{}
	c.typeIn("4\r")
	assert.JSONEq(t, `{"url": "a"}`, c.input.text())
	c.typeIn("}\r")
	assert.Contains(t, c.screen(), "not a JSON object")
	require.Len(t, c.asks, 1)
	c.feed(protocol.PermissionResolved{PermissionID: "p"})
	assert.Empty(t, c.input.text(), "another client has answered")
}

func TestOptionsHaveTheirDescriptions(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.QuestionRequested{Questions: []protocol.Question{
		{Header: "Tongue", Text: "Which?", Options: []string{"a", "b"}, Descriptions: []string{"the first", "the second"}, Optional: true}, {Text: "Why?"},
	}})
	assert.Contains(t, c.screen(), "┃ Tongue: Which?\n┃ ▸ 1. a\n┃      the first\n┃   2. b  the second\n")
	c.typeIn("\t")
	assert.Equal(t, []protocol.Answer{{}}, c.asks[0].answers)
}

func TestAMessageWaitsUntilItIsTakenUp(t *testing.T) {
	c := sized(80, 24)
	for _, text := range []string{"one", "two", "three"} {
		c.send(text, text)
	}
	c.feed(protocol.IterationStarted{}, protocol.UserMessage{Text: "one"})
	assert.Contains(t, c.screen(), "next: two\n  next: three")
	c.feed(protocol.UserMessage{Text: "two"}, protocol.IterationFinished{})
	c.feed(protocol.IterationStarted{}, protocol.IterationFinished{}) // the agent never started
	assert.Empty(t, c.waiting)
}

func TestARequestShowsAllThatIsKnownOfIt(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.PermissionRequested{
		ToolStarted: protocol.ToolStarted{Command: new("make")}, Unsandboxed: true, Reason: "For the network.", Always: "this exact command",
	})
	for _, part := range []string{"Allow this outside the sandbox?", "reason: For the network.", "for this session allow this exact command"} {
		assert.Contains(t, c.screen(), part)
	}
}

func TestAReturnedMessageGoesBackIntoTheInput(t *testing.T) {
	c := sized(80, 24)
	c.feed(protocol.MessageReturned{Text: "Use a bicycle."})
	assert.Contains(t, c.screen(), "never reached the model")
	assert.Equal(t, "Use a bicycle.", c.input.area.Value())
}

func TestWhatAStricterModeDropsStopsWaiting(t *testing.T) {
	c := sized(80, 24)
	for _, text := range []string{"prompt", "steer", "queued"} {
		c.send(text, text)
	}
	c.feed(protocol.IterationStarted{}, protocol.UserMessage{Text: "prompt"}, protocol.UserMessage{Text: "steer"})
	c.feed(protocol.MessageReturned{Text: "steer"})
	assert.Equal(t, []string{"queued"}, c.waiting)
	c.feed(protocol.IterationFinished{}, protocol.MessageReturned{Text: "queued"})
	assert.Empty(t, c.waiting)
	assert.Equal(t, "steer\nqueued", c.input.area.Value())

	c.input.area.SetValue("a draft")
	c.feed(protocol.MessageReturned{Text: "late"})
	assert.Equal(t, "a draft", c.input.area.Value())
}
