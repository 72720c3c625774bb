package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/cmd/harness/internal/history"
	"github.com/harnessd/harness/cmd/harness/internal/mention"
	"github.com/harnessd/harness/cmd/harness/internal/toolset"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/protocol"
)

// A Conversation is an opened session, for [Chat] to show.
type Conversation struct {
	Service     *local.Service
	Session     protocol.OpenResult
	scope.Scope                     // whose folder is the session's
	Flags       protocol.OpenParams // whose folders and system prompt each new conversation has too
	Tools       *toolset.Set        // opens every session
	Skills      []skills.Skill
	Warnings    []string              // shown first
	Attachments []protocol.Attachment // go with the next message
}

// Chat holds the conversation until the user leaves or ctx ends. It returns the
// id of the session that was open by then, which /clear or /resume may have replaced.
func Chat(ctx context.Context, conversation Conversation) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := newChat(ctx, conversation)
	if err := c.replay(); err != nil {
		return c.Session.SessionID, err
	}
	err := run(ctx, c)
	return c.Session.SessionID, err
}

// A chat is the model of the interface. Only Bubble Tea's goroutine touches it.
type chat struct {
	Conversation
	ctx     context.Context
	story   *story
	gap     *gap
	input   *composer
	meter   show.Meter
	context protocol.ContextUpdated
	look    look
	height  int

	model     string // as the agent reports it, or as it was chosen
	settings  protocol.ConfigureResult
	switching protocol.WorkParams // the agent and model for the next turn to take up

	since       time.Time // when the turn began; zero between turns
	ticking     bool
	activity    string
	waiting     []string // said during a turn, and not yet taken up
	prompted    bool     // the turn has had its first message
	asks        []*ask
	picker      *picker
	files       *fileMenu
	shell       *shellCommand
	chosen      int // among the offers
	leaving     bool
	escaped     bool            // the last key was an Esc that had nothing to stop
	entered     time.Time       // when the last key came, if it was Enter
	notice      string          // shown until the next key
	planned     bool            // the turn has proposed a plan
	own         *agentCommands  // nil until they are wanted
	lastRequest <-chan struct{} // closed when the latest request has been answered
}

func newChat(ctx context.Context, conversation Conversation) *chat {
	answered := make(chan struct{})
	close(answered)
	c := &chat{Conversation: conversation, ctx: ctx, input: newComposer(history.Of(conversation.Scope).Read()), lastRequest: answered}
	c.beginStory()
	for _, warning := range conversation.Warnings {
		c.story.say(show.Warn("! " + show.Line(warning)))
	}
	return c
}

func (c *chat) beginStory() {
	c.story, c.meter, c.context, c.own = newStory(c.Dir), show.Meter{}, protocol.ContextUpdated{}, nil
	c.story.say(show.Dim("Working in " + show.Line(c.Dir)))
}

// record takes in what an event says of the conversation, whether it is stored or live.
func (c *chat) record(envelope protocol.Envelope) {
	c.story.see(envelope)
	switch e := envelope.Event.(type) {
	case protocol.ContextUpdated:
		if envelope.ParentToolID == "" {
			c.context = e
		}
	case protocol.SessionRewound:
		c.context = protocol.ContextUpdated{}
	}
}

func (c *chat) session() protocol.SessionParams {
	return protocol.SessionParams{SessionID: c.Session.SessionID}
}

func (c *chat) working() bool { return !c.since.IsZero() }

func (c *chat) busy() bool { return c.working() || len(c.waiting) > 0 || c.shell != nil }

func (c *chat) complain(message string) tea.Cmd { return c.say(show.Bad("✗ " + show.Line(message))) }

func (c *chat) say(lines ...string) tea.Cmd {
	c.story.say(lines...)
	c.story.scrolled = false
	return nil
}

func (c *chat) Init() tea.Cmd {
	return tea.Batch(listen(c.ctx, c.Service), tea.RequestBackgroundColor, c.configure(protocol.ConfigureParams{}, nil))
}

func (c *chat) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		c.look.width, c.height = max(msg.Width, narrowest), msg.Height
		c.input.area.SetWidth(c.look.width)
	case tea.BackgroundColorMsg:
		c.look.light = !msg.IsDark()
	case tea.KeyPressMsg:
		cmd = c.press(msg)
	case tea.PasteMsg:
		if c.picker != nil {
			cmd = c.picker.narrow(c.picker.query + msg.Content)
		} else {
			c.input.paste(msg.Content)
		}
	case tea.MouseWheelMsg:
		c.wheel(msg.Button)
	case eventsMsg:
		cmds := []tea.Cmd{listen(c.ctx, c.Service)}
		for _, envelope := range msg {
			cmds = append(cmds, c.see(envelope))
		}
		cmd = tea.Batch(cmds...)
	case replyMsg:
		cmd = msg()
	case tickMsg:
		c.ticking = false
	default:
		cmd = c.input.update(msg)
	}
	if c.shell != nil {
		c.shell.call.block.changed()
	}
	if (c.working() || c.shell != nil) && !c.ticking {
		c.ticking, cmd = true, tea.Batch(cmd, tick())
	}
	return c, tea.Batch(cmd, c.followMention(), c.followSlash())
}

func (c *chat) see(envelope protocol.Envelope) tea.Cmd {
	c.Tools.See(c.ctx, c.Dir, envelope)
	if id := envelope.SessionID; id != "" && (id != c.Session.SessionID || envelope.Seq != 0 && envelope.Seq <= c.Session.LastSeq) {
		return nil // of a session that was cleared, or replayed already
	}
	c.record(envelope)
	c.meter.See(envelope)
	if bell := c.seeAsk(envelope.Event); bell != nil || envelope.ParentToolID != "" {
		return bell
	}
	switch e := envelope.Event.(type) {
	case protocol.IterationStarted:
		c.since, c.activity, c.prompted = time.Now(), "Working", e.Unprompted
		c.planned = false
		c.dismiss(planAsk)
		if !e.Unprompted {
			c.takeUp()
		}
		c.Session.Agent = e.Agent
		if c.switching.Agent == e.Agent {
			c.switching, c.context, c.own = protocol.WorkParams{}, protocol.ContextUpdated{}, nil
			return c.configure(protocol.ConfigureParams{}, nil)
		}
	case protocol.IterationFinished:
		c.since = time.Time{}
		for len(c.asks) > 0 {
			c.dismiss(c.asks[0].id)
		}
		if c.planned && e.Status == protocol.StatusSucceeded && protocol.OrZero(c.settings.PermissionMode) == protocol.ModePlan {
			return c.await(c.planApproval())
		}
	case protocol.PlanProposed:
		c.planned = true
	case protocol.CommandsUpdated:
		c.own = &agentCommands{list: e.Commands, known: true}
	case protocol.UserMessage:
		if c.prompted { // the turn's first message was taken up when it started
			c.takeUp()
		}
		c.prompted = true
	case protocol.MessageReturned:
		if !c.working() { // it was queued; a steer was taken up when it was sent
			c.takeUp()
		}
		c.input.giveBack(e.Text)
	case protocol.SessionConfigured:
		c.settings.PermissionMode = &e.PermissionMode
		if e.PermissionMode != protocol.ModePlan {
			c.dismiss(planAsk)
		}
	case protocol.AgentStarted:
		c.model = cmp.Or(protocol.OrZero(e.Model), c.model)
	case protocol.ThinkingDelta:
		c.activity = "Thinking"
	case protocol.TextDelta, protocol.ToolStarted:
		c.activity = "Working"
	}
	return nil
}

func (c *chat) takeUp() { c.waiting = c.waiting[min(len(c.waiting), 1):] }

// configure changes the session's settings, or only reads them.
func (c *chat) configure(change protocol.ConfigureParams, then func() tea.Cmd) tea.Cmd {
	change.SessionID = c.Session.SessionID
	return request(c, c.Service.Configure, change, func(now protocol.ConfigureResult) tea.Cmd {
		c.settings = now
		if c.model == "" || change.Model != nil {
			c.model = protocol.OrZero(now.Model)
		}
		if then == nil {
			return nil
		}
		return then()
	})
}

// send starts a turn or, during one, steers it. If it is refused, shown goes back into the input.
func (c *chat) send(shown, prompt string) tea.Cmd {
	c.story.scrolled = false
	c.waiting = append(c.waiting, shown)
	params := protocol.StepParams{WorkParams: c.switching, Prompt: &prompt}
	params.SessionParams = c.session()
	service, held := c.Service, c.Attachments
	params.Attachments, c.Attachments = slices.Concat(held, mention.Attachments(shown, c.Dir, proc.UserHome(c.Env))), nil
	deliver := func(ctx context.Context, params protocol.StepParams) (refusal string, _ error) {
		pending, err := service.Step(ctx, params)
		if err == nil {
			go pending() //nolint:errcheck // its events say all that its result does
		} else if refused, ok := errors.AsType[*protocol.Error](err); ok && refused.Code == protocol.ErrBusy {
			_, err = service.Steer(ctx, protocol.SteerParams{SessionParams: params.SessionParams, Text: prompt, Attachments: params.Attachments})
		}
		if err != nil {
			refusal = explain(err)
		}
		return refusal, nil
	}
	return request(c, deliver, params, func(refusal string) tea.Cmd {
		if refusal == "" {
			return nil
		}
		if i := slices.Index(c.waiting, shown); i >= 0 {
			c.waiting = slices.Delete(c.waiting, i, i+1)
		}
		c.input.giveBack(shown)
		c.Attachments = append(held, c.Attachments...)
		return c.complain(refusal)
	})
}

// stop ends the user's own command, or else the turn. What was waiting for that comes back as message_returned.
func (c *chat) stop() tea.Cmd {
	if c.shell != nil {
		c.shell.stop()
		return nil
	}
	c.activity, c.waiting = "Stopping", nil
	return request(c, c.Service.Stop, protocol.StopParams{SessionParams: c.session()}, nil)
}
