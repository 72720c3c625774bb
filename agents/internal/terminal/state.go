package terminal

import (
	"strings"
	"time"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

const (
	// An interface may say idle and then load its tools, or open a dialog.
	startHold = 500 * time.Millisecond
	// How long the screen of a program with no signal must be still.
	stillAtPrompt  = 120 * time.Millisecond
	stillElsewhere = 1500 * time.Millisecond
	stillAndBlank  = 3 * time.Second
)

// A view is a screen and what has been made of it.
type view struct {
	pty.Screen
	state     protocol.ScreenState
	since     time.Time // when state began
	active    time.Time // when the screen last changed, or a prompt was submitted
	signalled bool      // state comes from the program, and not from stillness
	spells    int       // how often state has left busy or waiting for idle
	exitCode  *int      // once the program has exited
}

func (v view) update() protocol.ScreenUpdated {
	return protocol.ScreenUpdated{Text: v.Text, State: v.state, ExitCode: v.exitCode}
}

// A reader works out a program's state from successive screens.
type reader struct {
	signal func(pty.Screen) protocol.ScreenState
	view

	idleSince  time.Time // of the signal, while starting
	wasReady   bool
	editsInput bool   // the program had the terminal raw when it was first ready
	prompt     string // the line at which it last waited
}

func newReader(signal func(pty.Screen) protocol.ScreenState, now time.Time) *reader {
	return &reader{signal: signal, view: view{state: protocol.ScreenStarting, since: now, active: now}}
}

func (r *reader) read(screen pty.Screen, now time.Time) view {
	if screen.Text != r.Text || screen.Cursor != r.Cursor {
		r.active = now
	}
	r.Screen = screen
	state := r.judge(now)
	if state == protocol.ScreenBusy && !r.wasReady {
		state = protocol.ScreenStarting
	}
	if state == r.state {
		return r.view
	}
	if state == protocol.ScreenIdle {
		if !r.wasReady {
			r.wasReady, r.editsInput = true, screen.Raw
		}
		r.prompt = screen.CursorLine
		r.spells++
	}
	r.state, r.since = state, now
	return r.view
}

func (r *reader) judge(now time.Time) protocol.ScreenState {
	state := Signalled(r.Screen)
	if r.signal != nil {
		state = r.signal(r.Screen)
	}
	r.signalled = r.signal != nil || state != ""
	if state != protocol.ScreenBusy && showsDialog(r.Text) {
		state = protocol.ScreenWaiting
	}
	if state != protocol.ScreenIdle || r.idleSince.IsZero() {
		r.idleSince = now
	}
	switch {
	case state == "" && !r.signalled:
		return r.judgeByStillness(now.Sub(r.active))
	case state == "" && r.wasReady:
		return r.state // between two drawings
	case state == "", state == protocol.ScreenIdle && !r.wasReady && now.Sub(r.idleSince) < startHold:
		return protocol.ScreenStarting
	default:
		return state
	}
}

func (r *reader) judgeByStillness(still time.Duration) protocol.ScreenState {
	needed := stillElsewhere
	switch {
	case still >= stillAtPrompt && question.In(r.CursorLine):
		return protocol.ScreenWaiting
	case r.wasReady && !r.Raw && (r.editsInput || r.InJob):
		return protocol.ScreenBusy // a shell gives the terminal up while a command runs, however silent
	case r.atPrompt():
		needed = stillAtPrompt
	case r.Text == "" && !r.wasReady:
		needed = stillAndBlank
	}
	if still < needed {
		return protocol.ScreenBusy
	}
	return protocol.ScreenIdle
}

func (r *reader) atPrompt() bool {
	line := r.CursorLine
	if line == "" || !strings.HasSuffix(r.Text, line) {
		return false
	}
	return line == r.prompt || (r.Raw || !r.wasReady) && strings.ContainsAny(line[len(line)-1:], "$#>")
}

var (
	question   = pattern.New(`(?i)([\[(]y(es)?/no?\b.*[\])][?:]?|pass(word|phrase)\b[^:]*:)$`)
	dialogKeys = pattern.New(`(?i)\benter (to )?(confirm|continue|select)\b|press any key`)
	boxedMenu  = pattern.New(`│ [●❯] +\d\. `)
)

// showsDialog looks only at the foot of the screen, since the same words may be in the conversation above.
func showsDialog(text string) bool {
	if strings.HasSuffix(text, "╯") {
		return dialogKeys.In(Foot(text, 4)) || boxedMenu.In(Foot(text, 10))
	}
	return dialogKeys.In(Foot(text, 2))
}

// Foot returns the last n lines of a screen's text.
func Foot(text string, n int) string {
	start := len(text)
	for ; n > 0 && start >= 0; n-- {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	return text[start+1:]
}
