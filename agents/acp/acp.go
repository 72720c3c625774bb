// Package acp drives any agent that speaks the Agent Client Protocol, as one warm process a conversation.
package acp

import (
	"context"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/protocol"
)

// New returns the agent that runner starts. Its Argv is used as it is.
func New(runner agents.Runner) agents.Agent {
	program := min(1, len(runner.Argv))
	args := runner.Argv[program:]
	runner.Argv, runner.Verbatim = runner.Argv[:program], false
	return cli.New(acpclient.WithImport(cli.Spec{
		LoginHint: "Log in with the agent's own command.",
		// Whether it can resume, take images, change its model and so on is learnt when it starts, and reported then.
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Resume: true, Warm: true, Images: true, Model: true, MCP: true,
			PermissionModes: cli.AllModes(),

			ToolOutput: true, Context: true, Commands: true, SwitchMode: true, Elicitation: true, AddDirs: true,
		},
		Models: func(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
			return acpclient.Models(ctx, program, args...)
		},
		Open: func(c *cli.Conversation) (agents.Conversation, error) {
			c.Launch = func(agents.Prompt) (cli.Launch, error) {
				return cli.Launch{Args: slices.Concat(args, c.Config.Args), Grammar: acpclient.New(c, acpclient.Quirks{})}, nil
			}
			return c, nil
		},
	}, nil, args...), runner)
}
