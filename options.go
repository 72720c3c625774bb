package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/protocol"
)

// An Option adjusts [Run] or [NewClient]. One that the agent can't honour is refused by name.
type Option func(*config)

type config struct {
	open    protocol.OpenParams
	agents  []agents.Agent
	tiers   []protocol.Tier
	approve func(context.Context, protocol.PermissionRequested) agents.Verdict
	answer  func(context.Context, []protocol.Question) []protocol.Answer

	environ    []string // nil for the process's
	sessionDir string
	imported   string
	schema     json.RawMessage
	tools      []builtin.Tool
	wrapTool   func(builtin.Tool) builtin.Tool // may be nil

	provider     string
	builtin      builtin.Options
	needsBuiltin string // an option that no other agent has
}

func configure(options []Option) (config, error) {
	c := config{tiers: []protocol.Tier{protocol.TierNeutral}}
	for _, option := range options {
		option(&c)
	}
	if err := c.placeTools(); err != nil {
		return c, err
	}
	if c.needsBuiltin != "" {
		if c.open.Agent = cmp.Or(c.open.Agent, builtin.Name); c.open.Agent != builtin.Name {
			return c, protocol.Errorf(protocol.ErrInvalidParams, "%s is for the built-in agent %q, not %s: leave one of them out", c.needsBuiltin, builtin.Name, c.open.Agent)
		}
	}
	if c.provider != "" {
		if c.open.Model == "" {
			return c, protocol.Errorf(protocol.ErrInvalidParams, "WithProvider needs WithModel")
		}
		c.open.Model = c.provider + "/" + c.open.Model
	}
	if c.approve != nil {
		c.open.PermissionMode = cmp.Or(c.open.PermissionMode, protocol.ModeAsk)
	} else if c.open.Resume == "" {
		c.open.PermissionMode = cmp.Or(c.open.PermissionMode, protocol.ModeUnattended)
	}
	// Approvals and the result's counts come by neutral events, whether or not the program wants to see those.
	c.open.Events = slices.Compact(slices.Concat([]protocol.Tier{protocol.TierNeutral}, c.tiers))
	return c, nil
}

// placeTools gives the program's tools to the built-in agent as its own, or to another as the client's.
func (c *config) placeTools() error {
	for _, tool := range c.tools {
		if cmp.Or(c.open.Agent, builtin.Name) == builtin.Name {
			if c.needsBuiltin = cmp.Or(c.needsBuiltin, "WithTools"); c.wrapTool != nil {
				tool = c.wrapTool(tool)
			}
			c.builtin.Tools = append(c.builtin.Tools, tool)
			continue
		}
		if tool.Run == nil {
			return protocol.Errorf(protocol.ErrInvalidParams, "tools: %q needs a Run function", tool.Name)
		}
		c.open.Tools = append(c.open.Tools, protocol.ClientTool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema, ReadOnly: tool.ReadOnly})
	}
	return nil
}

// WithAgent names the agent: claude, codex, harness (the built-in one), or any other that harness agents lists.
func WithAgent(name string) Option { return func(c *config) { c.open.Agent = name } }

// WithCustomAgent uses an agent of the program's own.
func WithCustomAgent(agent agents.Agent) Option {
	return func(c *config) { c.open.Agent, c.agents = agent.Describe().Name, append(c.agents, agent) }
}

// WithModel names the model as the agent knows it. For the built-in agent that is provider/model.
func WithModel(model string) Option { return func(c *config) { c.open.Model = model } }

// WithEffort sets how hard the model thinks, such as low or high.
func WithEffort(effort string) Option { return func(c *config) { c.open.Effort = effort } }

// WithDir sets the folder to work in. The default is the working directory.
func WithDir(dir string) Option { return func(c *config) { c.open.Cwd = dir } }

// WithEnv adds variables to the agent's environment. They are never stored.
func WithEnv(env map[string]string) Option { return func(c *config) { c.open.Env = env } }

// WithEnviron gives the agent the NAME=value entries of env, and nothing of this process's environment.
// If they have HARNESS_HOME, that is where the settings, the sessions and the ledger are.
func WithEnviron(env []string) Option {
	return func(c *config) { c.environ = append([]string{}, env...) }
}

// WithAddDirs gives the agent more folders to work in. A relative one starts from that of [WithDir].
func WithAddDirs(dirs ...string) Option {
	return func(c *config) { c.open.AddDirs = append(c.open.AddDirs, dirs...) }
}

// WithSessionDir stores sessions in a folder of their own, and not in the harness home. Give the same one to resume them.
func WithSessionDir(dir string) Option { return func(c *config) { c.sessionDir = dir } }

// WithEphemeral deletes the session when it is closed. Its bill stays in the ledger, and a CLI keeps its own records.
func WithEphemeral() Option { return func(c *config) { c.open.Ephemeral = true } }

// WithSystemPrompt adds text to the agent's own system prompt.
func WithSystemPrompt(text string) Option { return func(c *config) { c.open.SystemPrompt = text } }

// WithOnlySystemPrompt puts text in the place of the agent's own system prompt.
func WithOnlySystemPrompt(text string) Option {
	return func(c *config) { c.open.SystemPrompt, c.open.ReplaceSystemPrompt = text, true }
}

// WithOutputSchema has every answer fit a JSON Schema, as [Client.SendWithSchema] does for one.
func WithOutputSchema(schema json.RawMessage) Option { return func(c *config) { c.schema = schema } }

// WithMaxTurns limits how many times the model is called for one prompt.
func WithMaxTurns(n int) Option { return func(c *config) { c.open.MaxTurns = n } }

// WithMCPServers gives the agent the tools of MCP servers.
func WithMCPServers(servers ...protocol.MCPServer) Option {
	return func(c *config) { c.open.MCPServers = append(c.open.MCPServers, servers...) }
}

// WithPermissionMode sets what the agent may do unasked. The default is ask if there is
// a [WithApproval], else unattended: it edits and runs commands, in its sandbox where it has one.
func WithPermissionMode(mode protocol.PermissionMode) Option {
	return func(c *config) { c.open.PermissionMode = mode }
}

// WithSandbox confines the agent, its MCP servers and all that they start, as docs/SANDBOX.md describes.
// Where that can't be done, the session is refused.
func WithSandbox() Option { return func(c *config) { c.open.Sandbox = true } }

// WithApproval decides on the tool calls that the agent asks about. Without it, those are denied.
// It is called from the goroutine that ranges over the events.
func WithApproval(approve func(ctx context.Context, call protocol.ToolStarted) protocol.Decision) Option {
	if approve == nil {
		return WithVerdicts(nil)
	}
	return WithVerdicts(func(ctx context.Context, request protocol.PermissionRequested) agents.Verdict {
		return agents.Verdict{Decision: approve(ctx, request.ToolStarted)}
	})
}

// WithVerdicts is [WithApproval] for a program that wants the whole request, or to give a message or an edited input.
// A call is denied if its verdict has an input and the request is not editable.
func WithVerdicts(decide func(ctx context.Context, request protocol.PermissionRequested) agents.Verdict) Option {
	return func(c *config) { c.approve = decide }
}

// WithAnswers answers the agent's questions, with one answer for each or nil to decline.
// Without it, they are declined. It is called as [WithApproval]'s function is.
func WithAnswers(answer func(ctx context.Context, questions []protocol.Question) []protocol.Answer) Option {
	return func(c *config) { c.answer = answer }
}

// WithResume goes on with a stored session, under its own agent and settings.
func WithResume(sessionID string) Option { return func(c *config) { c.open.Resume = sessionID } }

// WithFork is [WithResume] in a new session, which leaves the old one as it is.
func WithFork(sessionID string) Option {
	return func(c *config) { c.open.Resume, c.open.Fork = sessionID, true }
}

// WithImport goes on with a conversation that was begun in the agent's own CLI. [Conversations] lists them.
func WithImport(agentSessionID string) Option { return func(c *config) { c.imported = agentSessionID } }

// WithEvents picks the tiers of events to yield. The default is the neutral one.
func WithEvents(tiers ...protocol.Tier) Option { return func(c *config) { c.tiers = tiers } }

// forBuiltin makes an option that chooses the built-in agent, as no other has it.
func forBuiltin(name string, set func(*config)) Option {
	return func(c *config) {
		c.needsBuiltin = name
		set(c)
	}
}

// WithProvider names who serves [WithModel]'s model to the built-in agent, such as anthropic or ollama.
func WithProvider(provider string) Option {
	return forBuiltin("WithProvider", func(c *config) { c.provider = provider })
}

// WithTools gives the agent Go functions to call, and chooses the built-in agent unless another is named. [builtin.NewTool] makes one.
// A tool's context has the values of the one that was given to [Run] or [Client.Send].
func WithTools(tools ...builtin.Tool) Option {
	return func(c *config) { c.tools = append(c.tools, tools...) }
}

// WithOnlyTools keeps only the named ones of the built-in agent's own tools, such as Read and Grep.
func WithOnlyTools(names ...string) Option {
	return forBuiltin("WithOnlyTools", func(c *config) { c.builtin.OnlyTools = append([]string{}, names...) })
}

// WithSkills gives the built-in agent another folder of skills.
func WithSkills(dir string) Option {
	return forBuiltin("WithSkills", func(c *config) { c.builtin.SkillDirs = append(c.builtin.SkillDirs, dir) })
}

// WithHooks runs commands or Go functions at points of the built-in agent's work.
func WithHooks(hooks ...builtin.Hook) Option {
	return forBuiltin("WithHooks", func(c *config) { c.builtin.Hooks = append(c.builtin.Hooks, hooks...) })
}

// WithSubAgents gives the built-in agent helpers to hand tasks to.
func WithSubAgents(subAgents ...builtin.SubAgent) Option {
	return forBuiltin("WithSubAgents", func(c *config) { c.builtin.SubAgents = append(c.builtin.SubAgents, subAgents...) })
}
