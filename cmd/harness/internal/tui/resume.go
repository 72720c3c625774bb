package tui

import (
	"cmp"
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/cmd/harness/internal/toolset"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// conversations lists those of a folder that can be gone on with, but for one.
func conversations(ctx context.Context, service *local.Service, params protocol.SessionListParams, except string) (items []item, err error) {
	list, err := service.List(ctx, params)
	for _, session := range list.Sessions {
		if session.Title == "" || session.Agent == "" || session.SessionID == except { // a run's session has no title or agent
			continue
		}
		about := show.Join(show.Line(session.Agent), show.Clock(session.UpdatedAt))
		if session.ParentID != "" {
			about = show.Join("a fork", about)
		}
		if session.State == protocol.SessionElsewhere {
			about = show.Join("open elsewhere", about)
		}
		items = append(items, item{value: session.SessionID, label: show.Line(session.Title), about: cmp.Or(show.Line(session.Match), about)})
	}
	return items, err
}

// sessionPicker returns a picker that still needs to be told what to do with the choice.
func sessionPicker(ctx context.Context, service *local.Service, dir, except string) (*picker, error) {
	search := func(query string) ([]item, error) {
		return conversations(ctx, service, protocol.SessionListParams{Cwd: dir, Query: query}, except)
	}
	items, err := search("")
	if len(items) == 0 {
		return nil, cmp.Or(err, errors.New("this folder has no conversation to resume; harness sessions --all lists those of the others"))
	}
	return &picker{title: "Resume a conversation", items: items, search: search, rename: func(id, title string) error {
		_, err := service.Rename(ctx, protocol.RenameParams{SessionParams: protocol.SessionParams{SessionID: id}, Title: title})
		return err
	}}, nil
}

// PickSession has the user choose one of a folder's conversations. The id is empty if they chose none.
func PickSession(ctx context.Context, service *local.Service, dir string) (id string, err error) {
	p, err := sessionPicker(ctx, service, dir, "")
	if err != nil {
		return "", err
	}
	p.choose = func(chosen string) tea.Cmd {
		id = chosen
		return nil
	}
	err = run(ctx, &pickerScreen{picker: p})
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
		return s, s.narrow(s.query + msg.Content)
	case replyMsg:
		return s, msg()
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
	list := func(ctx context.Context, except string) (*picker, error) {
		return sessionPicker(ctx, service, dir, except)
	}
	return request(c, list, open, func(p *picker) tea.Cmd {
		c.picker, p.choose = p, func(id string) tea.Cmd { return request(c, c.Tools.Open, protocol.OpenParams{Resume: id}, c.moveTo) }
		return nil
	})
}

func (c *chat) rename(title string) tea.Cmd {
	return request(c, c.Service.Rename, protocol.RenameParams{SessionParams: c.session(), Title: title}, func(protocol.OKResult) tea.Cmd {
		return c.say(show.Dim("The title is now: " + show.Line(title)))
	})
}

func (c *chat) fork(string) tea.Cmd {
	parent := c.Session.SessionID
	return request(c, c.Tools.Open, protocol.OpenParams{Resume: parent, Fork: true}, func(opened toolset.Opened) tea.Cmd {
		cmd := c.moveTo(opened)
		c.say(show.Dim("This is a copy. The original stays as it was, in /resume."))
		return cmd
	})
}

func (c *chat) importConversation(agent string) tea.Cmd {
	params := protocol.ConversationsParams{Agent: cmp.Or(agent, c.agent()), Cwd: c.Dir}
	return query(c.ctx, c.Service.Conversations, params, func(result protocol.ConversationsResult, err error) tea.Cmd {
		if err != nil {
			return c.complain(explain(err))
		}
		var items []item
		for _, found := range result.Conversations {
			items = append(items, item{value: found.AgentSessionID, label: show.Line(found.Title), about: show.Clock(found.UpdatedAt)})
		}
		if len(items) == 0 {
			return c.complain(params.Agent + " has no conversation of its own in this folder")
		}
		c.picker = newPicker("Go on with", items, func(id string) tea.Cmd {
			open := protocol.OpenParams{Agent: params.Agent, Cwd: params.Cwd}
			return request(c, c.Tools.Import, protocol.ImportParams{OpenParams: open, AgentSessionID: id}, c.moveTo)
		})
		return nil
	})
}

func (c *chat) clear(string) tea.Cmd {
	params := protocol.OpenParams{Agent: c.agent(), Cwd: c.Dir, Model: c.switching.Model, AddDirs: c.Flags.AddDirs}
	params.SystemPrompt, params.ReplaceSystemPrompt = c.Flags.SystemPrompt, c.Flags.ReplaceSystemPrompt
	if c.switching.Agent == "" {
		params.Model, params.Effort = protocol.OrZero(c.settings.Model), protocol.OrZero(c.settings.Effort)
		params.PermissionMode = protocol.OrZero(c.settings.PermissionMode)
	}
	return request(c, c.Tools.Open, params, c.moveTo)
}

// moveTo shows another session in the place of this one, and leaves this one.
func (c *chat) moveTo(opened toolset.Opened) tea.Cmd {
	old := c.session()
	c.Session, c.switching, c.model = opened.OpenResult, protocol.WorkParams{}, ""
	c.since, c.waiting, c.asks = time.Time{}, nil, nil
	c.beginStory()
	if err := c.replay(); err != nil {
		c.complain(explain(err))
	}
	if opened.Warning != "" {
		c.say(show.Warn("! " + show.Line(opened.Warning)))
	}
	before := protocol.OrZero(c.settings.PermissionMode)
	return tea.Batch(request(c, c.Service.Leave, old, nil), c.configure(protocol.ConfigureParams{}, func() tea.Cmd {
		if mode := protocol.OrZero(c.settings.PermissionMode); mode != before {
			c.say(show.Warn("! The mode of this conversation is " + show.Line(string(mode)) + ", not " + show.Line(string(before)) + "."))
		}
		return nil
	}))
}
