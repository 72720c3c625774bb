package builtin

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/instructions"
	"github.com/harnessd/harness/agents/builtin/internal/mcpclient"
	"github.com/harnessd/harness/agents/builtin/internal/permit"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// A conversation is what the main worker and its sub-agents share. setup.go fills it in.
type conversation struct {
	options  Options
	config   agents.Config
	settings *settings.Settings
	catalog  catalog.Index
	home     string
	scratch  string // for long output; made on first use
	place    tool.Place
	toolEnv  []string       // without the providers' keys
	keys     redact.Secrets // those keys, which no tool's result may show

	policy       *permit.Policy
	writable     []string     // of the sandbox; nil for none
	box          *sandbox.Box // the session's sandbox; nil for none
	hooks        []hook
	skills       []skills.Skill
	finder       *instructions.Finder
	instructions []instructions.File // those that hold from the start
	subAgents    []subAgent
	mcp          *mcpclient.Pool
	main         *worker

	warnings []string // for the first turn
	started  bool

	granted  sync.Map // what the user has allowed for the session
	approved approved
	noticed  sync.Map // the problems with instructions that the user has been told of
	callIDs  sync.Map // those used so far, since some providers repeat theirs

	switched atomic.Pointer[protocol.PermissionMode] // in place of the mode that it was opened in
	running  atomic.Pointer[context.Context]         // of the latest turn, which ends with it

	closing context.Context
	close   context.CancelFunc
	turn    sync.Mutex // held by a turn, so that Close can wait for it
}

func (c *conversation) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.closing.Err() != nil {
		return agents.Outcome{}, os.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closing, cancel)()

	w := c.main
	w.beginTurn()
	w.host.Emit(protocol.AgentStarted{AgentSessionID: new(w.history.ID()), Model: new(w.model().name)})
	if c.config.Lasting && !c.started {
		w.host.Emit(protocol.CommandsUpdated{Commands: c.commands()})
	}
	c.running.Store(&ctx)
	defer c.holdSettings()()
	text, err := c.answer(ctx, prompt)
	unread := len(w.inbox.close())
	c.saveState()
	outcome := agents.Outcome{Text: text, Provider: w.model().provider(), Model: w.model().candidate.Model, Failure: asFailure(ctx, err)}
	outcome.Usage, outcome.CostUSD, outcome.Unread = w.spent.Usage, w.spent.CostUSD, unread
	outcome.Mark = w.history.Leaf()
	return outcome, nil
}

func (c *conversation) answer(ctx context.Context, prompt agents.Prompt) (string, error) {
	w := c.main
	if err := w.history.Mend(); err != nil {
		return "", err
	}
	if name, arguments := splitCommand(prompt.Text); isOwnCommand(name) {
		return c.runCommand(ctx, name, arguments)
	}
	w.inbox.open()
	opening, err := c.start(ctx)
	if err != nil {
		return "", err
	}
	message, err := c.userMessage(ctx, prompt)
	if err != nil {
		return "", err
	}
	message.Content = append(opening, message.Content...)
	if err := w.tellOpeningInstructions(); err != nil {
		return "", err
	}
	if err := w.history.Add(message); err != nil {
		return "", err
	}
	c.started, w.request, w.outputSchema = true, message.Content.String(), prompt.OutputSchema
	c.saveState()
	return w.work(ctx)
}

// start does what waits for the first turn, and returns what its hooks have to tell the model.
func (c *conversation) start(ctx context.Context) (protocol.Content, error) {
	if c.started {
		return nil, nil
	}
	for _, warning := range c.warnings {
		c.main.notice(protocol.LevelWarning, "%s", warning)
	}
	c.warnings = nil
	if c.writable != nil {
		sandbox.Caches(c.config.Env, true) // a command could not make them
	}
	c.mcp.Start(ctx, mcpPatience)
	said, err := c.main.runHooks(ctx, HookInput{Event: SessionStart})
	if said == "" {
		return nil, err
	}
	return protocol.Text(said), err
}

func (c *conversation) userMessage(ctx context.Context, prompt agents.Prompt) (protocol.Message, error) {
	said, err := c.main.runHooks(ctx, HookInput{Event: BeforePrompt, Prompt: prompt.Text})
	if err != nil {
		return protocol.Message{}, err
	}
	text := prompt.Text
	if name, arguments := splitCommand(text); name != "" {
		if skill, ok := c.skill(name); ok {
			text = skill.Instructions(arguments)
		}
	}
	message := protocol.Message{Role: protocol.RoleUser}
	for _, part := range []string{text, said} {
		if strings.TrimSpace(part) != "" {
			message.Content = append(message.Content, protocol.Text(part)...)
		}
	}
	for _, image := range prompt.Images {
		if len(image.Data) > 0 && strings.HasPrefix(image.MIMEType, "image/") {
			message.Content = append(message.Content, protocol.Part{Type: protocol.AttachImage, MIMEType: image.MIMEType, Data: image.Data})
		}
	}
	if len(message.Content) == 0 {
		return message, protocol.NewFailure(protocol.CodeInvalidRequest, "the prompt is empty")
	}
	return message, nil
}

func (c *conversation) saveState() {
	if h := c.main.history; len(h.Messages) > 0 {
		c.main.host.SaveState(h.State())
	}
}

func (c *conversation) Steer(_ context.Context, prompt agents.Prompt) error {
	if name, _ := splitCommand(prompt.Text); isOwnCommand(name) {
		return errNoTurn
	}
	return c.main.inbox.put(prompt)
}

func (c *conversation) Close() error {
	c.close()
	var stops sync.WaitGroup
	stops.Go(c.mcp.Close)
	stops.Go(c.main.shell.Close)
	stops.Wait()
	c.turn.Lock()
	defer c.turn.Unlock()
	return os.RemoveAll(c.scratch)
}

// scratchDir returns a private folder that lasts as long as the conversation.
func (c *conversation) scratchDir() (string, error) {
	if err := os.Mkdir(c.scratch, 0o700); err != nil && !os.IsExist(err) {
		return "", fmt.Errorf("making a folder for long output: %w", err)
	}
	return c.scratch, nil
}
