package gemini

import (
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	var id string
	var history resumption
	return terminal.OpenCLI(c, terminal.Interface{
		Args: func() ([]string, error) {
			forgetIfEmptied(c)
			args, err := sessionArgs(c)
			id = c.State().ID
			if id != "" {
				history.await(time.Now())
				return append(args, "--resume", id), err
			}
			id = uuid.NewString()
			return append(args, "--session-id", id), err
		},
		Interrupt: terminal.Escape,
		State:     func(screen pty.Screen) protocol.ScreenState { return history.state(screen, time.Now()) },
		SessionID: func(pty.Screen) string { return id },
		Marks:     terminal.Marks{Prompt: " > ", Message: "✦ ", Error: "✕ "},
		Refuses:   []string{"mcpServers"},

		DropsPastes: true, // while it is still loading, as on resuming
	})
}

// A resumption holds the first prompt back until the earlier conversation is drawn. The interface
// takes a prompt before that, but then loads the conversation over it, and shows the old answer.
type resumption struct {
	mu    sync.Mutex
	until time.Time // in the past unless a conversation is awaited
}

func (r *resumption) await(now time.Time) {
	const patience = 30 * time.Second // there may be nothing to draw
	r.mu.Lock()
	defer r.mu.Unlock()
	r.until = now.Add(patience)
}

func (r *resumption) state(screen pty.Screen, now time.Time) protocol.ScreenState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if showsConversation(screen) {
		r.until = time.Time{}
	}
	state := stateInTitle(screen)
	if state == protocol.ScreenIdle && now.Before(r.until) {
		return ""
	}
	return state
}

func showsConversation(screen pty.Screen) bool {
	scrolled := screen.Cursor > strings.Count(screen.Text, "\n")
	return scrolled || strings.Contains(screen.Text, "\n✦ ") || strings.Count(screen.Text, "\n > ") > 1
}

func stateInTitle(screen pty.Screen) protocol.ScreenState {
	switch sign, _, _ := strings.Cut(screen.Title, " "); sign {
	case "✦", "⏲":
		return protocol.ScreenBusy
	case "✋":
		return protocol.ScreenWaiting
	case "◇":
		// The title says so well before there is an input box.
		if foot := terminal.Foot(screen.Text, 30); strings.Contains(foot, "\n > ") || strings.Contains(foot, "\n * ") || strings.Contains(foot, "│ > ") {
			return protocol.ScreenIdle
		}
	}
	return ""
}
