package builtin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/agents/builtin/internal/mcpclient"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// mcpPatience is how long the first turn waits for MCP servers.
const mcpPatience = 5 * time.Second

// newConversation starts nothing, and writes only for a fork.
func newConversation(ctx context.Context, options Options, s *settings.Settings, homeDir string, config agents.Config, host agents.Host) (*conversation, error) {
	config.Effort, config.MaxTurns = cmp.Or(config.Effort, s.Effort), cmp.Or(config.MaxTurns, s.MaxTurns, defaultMaxTurns)
	if efforts := []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}; !slices.Contains(efforts, config.Effort) {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "effort: %q is not one of %s", config.Effort, strings.Join(efforts[1:], ", "))
	}
	if config.PermissionMode == "" || config.PermissionMode == protocol.ModeDefault {
		config.PermissionMode = protocol.ModeAsk
	}
	c := &conversation{
		options: options, config: config, settings: s, home: homeDir,
		catalog: catalog.Open(homeDir, s.Models),
		place:   tool.Place{Dir: config.Dir, UserHome: proc.UserHome(config.Env)},
		scratch: filepath.Join(fspath.Real(os.TempDir()), "harness-output-"+rand.Text()),
	}
	if c.box = sandbox.Of(config.Env); c.box != nil {
		c.scratch, c.place.Check = fspath.Real(c.box.Temp()), c.checkFile
	}
	for _, warning := range s.Warnings {
		c.warnings = append(c.warnings, warning.Error())
	}
	models, err := c.chooseModels(ctx)
	if err != nil {
		return nil, err
	}
	c.hideKeys()
	if err := c.loadPolicy(); err != nil {
		return nil, err
	}
	c.loadSkills()
	c.loadInstructions()
	if err := cmp.Or(c.loadSubAgents(), c.checkTools(), c.loadHooks()); err != nil {
		return nil, err
	}
	past, err := c.openHistory()
	if err != nil {
		return nil, err
	}
	c.mcp = mcpclient.NewPool(c.reachable(c.mcpServers()), config.Dir, c.toolEnv)
	c.main = c.newWorker(host, models, nil)
	c.main.history = past
	if c.main.isAttended() {
		c.mcp.AskWith(c.elicit)
	}
	c.main.system = c.main.lastingPrompt("")
	c.closing, c.close = context.WithCancel(context.Background())
	if config.Fork {
		c.saveState() // it is a conversation of its own from here, whatever becomes of its parent
	}
	return c, nil
}

// chooseModels returns the model and its fallbacks.
func (c *conversation) chooseModels(ctx context.Context) ([]model, error) {
	first, err := chooseModel(ctx, c.settings, c.catalog, c.config.Model, c.config.Env)
	if err != nil {
		return nil, err
	}
	models := []model{first}
	for _, name := range c.settings.FallbackModels {
		if fallback, err := chooseModel(ctx, c.settings, c.catalog, name, c.config.Env); err != nil {
			c.warn("The fallback %s is left out: %v", name, err)
		} else if fallback.name != first.name {
			models = append(models, fallback)
		}
	}
	return models, nil
}

func (c *conversation) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *conversation) hideKeys() {
	c.keys = c.keys.With(c.config.Secrets...)
	variables := c.settings.KeyVariables()
	for _, name := range variables {
		c.keys = c.keys.With(proc.Getenv(c.config.Env, name))
	}
	for _, provider := range c.settings.Providers {
		c.keys = c.keys.With(provider.APIKey)
	}
	// Never nil, which would stand for the daemon's own environment.
	c.toolEnv = append([]string{}, proc.Unsetenv(c.config.Env, variables...)...)
	if c.box != nil {
		c.toolEnv = c.box.WithoutSecrets(c.toolEnv)
	}
}

func (c *conversation) scope() scope.Scope {
	return scope.Scope{Home: c.home, Dir: c.config.Dir, Env: c.config.Env}
}

func (c *conversation) loadPolicy() (err error) {
	if c.policy, err = c.readRules(); err != nil {
		return err
	}
	c.policy.Memory, c.policy.Env = fspath.Real(c.memoryDir()), c.toolEnv
	for _, dir := range c.config.AddDirs {
		c.policy.Extra = append(c.policy.Extra, fspath.Real(dir))
	}
	c.policy.Readable = []string{c.scratch}
	if _, err := c.grantStore().Load(); err != nil {
		c.warn("What was allowed for good is asked about again: %v", err)
	}
	for _, dir := range slices.Concat(sandbox.Temp(c.config.Env), c.settings.Sandbox.Writable) {
		c.policy.Writable = append(c.policy.Writable, fspath.Real(c.place.Abs(dir)))
	}
	switch {
	case c.config.PermissionMode != protocol.ModeUnattended, c.box != nil:
	case sandbox.CanLimitWrites():
		c.writable = slices.Concat([]string{fspath.Real(c.config.Dir)}, c.policy.Extra, c.policy.Writable, sandbox.Caches(c.config.Env, false))
	default:
		c.warn("There is no sandbox on this system (it takes Linux 5.19 or later, with Landlock): shell commands can write wherever you can.")
	}
	return nil
}

// memoryDir is the project's own, and the same from any of its folders and worktrees.
func (c *conversation) memoryDir() string {
	root := fspath.Real(settings.MainCheckout(settings.Folders(c.config.Dir)[0]))
	return filepath.Join(c.home, "memory", fmt.Sprintf("%s-%.4x", filepath.Base(root), sha256.Sum256([]byte(root))))
}

func (c *conversation) openHistory() (*history.History, error) {
	from, err := forkPoint(c.config.Args)
	if err != nil {
		return nil, err
	}
	dir := cmp.Or(c.config.StoreDir, filepath.Join(c.home, "conversations"))
	var h *history.History
	switch {
	case c.config.State == "":
		h = history.New(dir)
	case c.config.Fork:
		h, err = history.Fork(dir, c.config.State, cmp.Or(c.config.Mark, from))
	default:
		h, err = history.Resume(dir, c.config.State)
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "resume: %v", err)
	}
	h.Secrets = redact.FromEnv(c.config.Env)
	for _, key := range c.keys {
		h.Secrets = h.Secrets.With(key)
	}
	for _, message := range h.Messages {
		c.callIDs.Store(message.ToolCallID, true)
	}
	return h, nil
}
