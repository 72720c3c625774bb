package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// Review goes through finished tasks, and returns a line for each thing that the user did to them.
func Review(ctx context.Context, service *local.Service, tasks []protocol.TaskInfo) ([]string, error) {
	r := &review{ctx: ctx, service: service, tasks: tasks}
	r.load()
	err := run(ctx, r)
	return r.done, err
}

// A review is the model of that screen. Its requests are made as keys are read, so that no key meets a task that was not yet shown.
type review struct {
	ctx           context.Context
	service       *local.Service
	tasks         []protocol.TaskInfo
	width, height int

	at         int
	lines      []string // of the task at hand
	wrapped    []string
	top        int
	commenting bool
	comment    []rune
	conflict   bool // the comment can be made a follow-up
	notice     string
	done       []string
}

func (r *review) Init() tea.Cmd { return nil }

func (r *review) params() protocol.TaskParams {
	return protocol.TaskParams{TaskID: r.tasks[r.at].ID, Title: r.tasks[r.at].Title}
}

func (r *review) load() {
	diff, err := r.service.TaskDiff(r.ctx, r.params())
	r.lines = show.Review(diff)
	if err != nil {
		r.lines = append(show.ToReview(r.tasks[r.at].Verification), show.Warn(show.Line(err.Error())))
	}
	r.top, r.comment, r.conflict = 0, nil, false
	r.rewrap()
}

func (r *review) rewrap() {
	r.wrapped = strings.Split(ansi.Hardwrap(strings.Join(r.lines, "\n"), max(r.width, narrowest), true), "\n")
}

func (r *review) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		r.width, r.height = max(msg.Width, narrowest), msg.Height
		r.rewrap()
	case tea.PasteMsg:
		if r.commenting {
			r.comment = append(r.comment, []rune(msg.Content)...)
		}
	case tea.KeyPressMsg:
		switch {
		case msg.String() == "ctrl+c" || r.at == len(r.tasks):
			return r, tea.Quit
		case r.commenting:
			return r, r.edit(msg)
		}
		return r, r.press(msg.String())
	}
	return r, nil
}

func (r *review) edit(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "enter":
		r.commenting = false
		return r.reject(false)
	case "esc":
		r.commenting = false
	case "backspace":
		r.comment = r.comment[:max(len(r.comment)-1, 0)]
	default:
		r.comment = append(r.comment, []rune(key.Text)...)
	}
	return nil
}

func (r *review) press(name string) tea.Cmd {
	page := max(r.height-4, 1)
	steps := map[string]int{"down": 1, "j": 1, "up": -1, "k": -1, "pgdown": page, "space": page, "pgup": -page, "end": len(r.wrapped), "home": -len(r.wrapped)}
	r.top = max(min(r.top+steps[name], len(r.wrapped)-page), 0)
	switch {
	case name == "q":
		return tea.Quit
	case name == "s":
		return r.next()
	case name == "r":
		r.commenting, r.notice = true, ""
	case name == "f" && r.conflict:
		return r.reject(true)
	case name == "a":
		if _, err := r.service.Accept(r.ctx, r.params()); err != nil {
			r.notice = show.Line(err.Error())
			return nil
		}
		return r.next(show.Line(fmt.Sprintf("Task %s is accepted.", r.tasks[r.at].ID)))
	}
	return nil
}

func (r *review) reject(followUp bool) tea.Cmd {
	result, err := r.service.Reject(r.ctx, protocol.RejectParams{TaskParams: r.params(), Message: string(r.comment), FollowUp: followUp})
	if err == nil {
		return r.next(show.Rejection(r.tasks[r.at].ID, result)...)
	}
	r.notice = show.Line(err.Error())
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && protocol.OrZero(refusal.Data).Reason == "conflict" {
		r.conflict = true
		r.notice, _, _ = strings.Cut(r.notice, "; ")
	}
	return nil
}

func (r *review) next(did ...string) tea.Cmd {
	r.done, r.notice = append(r.done, did...), strings.Join(did, " ")
	r.at++
	if r.at == len(r.tasks) {
		return tea.Quit
	}
	r.load()
	return nil
}

func (r *review) View() tea.View {
	if r.at == len(r.tasks) || r.height < 4 {
		return fullScreen(nil)
	}
	task := r.tasks[r.at]
	foot := []string{rule(r.width)}
	if r.notice != "" {
		foot = append(foot, wrap([]string{show.Warn(r.notice)}, r.width)...)
	}
	if r.commenting {
		typed := wrap([]string{"What should change? " + show.Line(string(r.comment)+"▏")}, r.width)
		foot = append(foot, typed[max(len(typed)-3, 0):]...)
	}
	room := max(r.height-len(foot)-2, 0)
	shown := r.wrapped[min(r.top, len(r.wrapped)):min(r.top+room, len(r.wrapped))]
	head := header("review", show.Bold(show.Line(task.ID+" "+task.Title)), show.Join(show.Level(task.Verification), fmt.Sprintf("%d of %d", r.at+1, len(r.tasks))), r.width)
	lines := slices.Concat([]string{head}, shown, make([]string, room-len(shown)), foot, []string{r.hints(r.top+room < len(r.wrapped))})
	return fullScreen(lines[max(len(lines)-r.height, 0):])
}

func (r *review) hints(more bool) string {
	keys, rest := "a accept · r reject · s skip · q leave", ""
	switch {
	case r.commenting:
		keys = "Enter takes the work back and reopens the task · Esc cancels"
	case r.conflict:
		keys = "f add the comment as a task · " + keys
	}
	if more && !r.commenting {
		rest = "↓ more"
	}
	return sides(show.Dim(keys), show.Accent(rest), r.width)
}
