package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

const resumeTitle = "Resume a conversation"

var errNothingToResume = errors.New("this folder has no conversation to resume; harness sessions --all lists those of the others")

// conversations lists those of a folder that can be gone on with, but for one.
func conversations(ctx context.Context, service *local.Service, dir, except string) (items []item, err error) {
	list, err := service.List(ctx, protocol.SessionListParams{Cwd: dir})
	for _, session := range list.Sessions {
		if session.Title == "" || session.Agent == "" || session.SessionID == except { // a run's session has no title or agent
			continue
		}
		about := show.Join(show.Line(session.Agent), show.Clock(session.UpdatedAt))
		if session.State == protocol.SessionElsewhere {
			about = show.Join("open elsewhere", about)
		}
		items = append(items, item{value: session.SessionID, label: show.Line(session.Title), about: about})
	}
	if err == nil && len(items) == 0 {
		err = errNothingToResume
	}
	return items, err
}

// PickSession has the user choose one of a folder's conversations. The id is empty if they chose none.
func PickSession(ctx context.Context, service *local.Service, dir string) (id string, err error) {
	items, err := conversations(ctx, service, dir, "")
	if err != nil {
		return "", err
	}
	err = run(ctx, &pickerScreen{picker: newPicker(resumeTitle, items, func(chosen string) tea.Cmd {
		id = chosen
		return nil
	})})
	return id, err
}

// A pickerScreen is a picker with the terminal to itself.
type pickerScreen struct {
	*picker
	width, height int
}

func (s *pickerScreen) Init() tea.Cmd { return nil }

func (s *pickerScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = max(msg.Width, narrowest), msg.Height
	case tea.PasteMsg:
		s.narrow(s.query + msg.Content)
	case tea.KeyPressMsg:
		cmd, closed := s.press(msg)
		if closed {
			cmd = tea.Quit
		}
		return s, cmd
	}
	return s, nil
}

func (s *pickerScreen) View() tea.View {
	return fullScreen(append(s.draw(s.width, s.height-2), rule(s.width), show.Dim(show.Cut(s.hint(), s.width))))
}

func (c *chat) resume(string) tea.Cmd {
	service, dir, open := c.Service, c.Dir, c.Session.SessionID
	list := func(ctx context.Context, except string) ([]item, error) {
		return conversations(ctx, service, dir, except)
	}
	return request(c, list, open, func(items []item) tea.Cmd {
		c.picker = newPicker(resumeTitle, items, func(id string) tea.Cmd { return c.moveTo(protocol.OpenParams{Resume: id}) })
		return nil
	})
}

func (c *chat) clear(string) tea.Cmd {
	params := protocol.OpenParams{Agent: c.agent(), Cwd: c.Dir, Model: c.switching.Model}
	if c.switching.Agent == "" {
		params.Model, params.Effort = protocol.OrZero(c.settings.Model), protocol.OrZero(c.settings.Effort)
		params.PermissionMode = protocol.OrZero(c.settings.PermissionMode)
	}
	return c.moveTo(params)
}

// moveTo opens another session, shows it in the place of this one, and leaves this one.
func (c *chat) moveTo(params protocol.OpenParams) tea.Cmd {
	return request(c, c.Service.Open, params, func(opened protocol.OpenResult) tea.Cmd {
		old := c.session()
		c.Session, c.switching, c.model = opened, protocol.WorkParams{}, ""
		c.since, c.waiting, c.asks = time.Time{}, nil, nil
		c.beginStory()
		if err := c.replay(); err != nil {
			c.complain(explain(err))
		}
		return tea.Batch(request(c, c.Service.Leave, old, nil), c.configure(protocol.ConfigureParams{}, nil))
	})
}
