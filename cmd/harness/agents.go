package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/protocol"
)

func agentsCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "agents", Short: "List the agents, and what each can do", Args: listArgs,
		RunE: func(*cobra.Command, []string) error {
			result, err := a.service.Agents(a.ctx, protocol.SessionParams{})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(result)
			}
			table := a.table("AGENT,STATE,VERSION,CAN")
			for _, agent := range result.Agents {
				table.Add(agent.Name, doctor.State(agent), cmp.Or(protocol.OrZero(agent.Version), show.Unknown), abilities(agent.Capabilities))
			}
			a.print(table.String())
			a.note(show.Dim("harness doctor says how to get those that are missing."))
			return nil
		},
	})
}

func abilities(can protocol.Capabilities) string {
	var words []string
	for _, ability := range []struct {
		word string
		has  bool
	}{{"ask", can.Approvals}, {"steer", can.Steering}, {"resume", can.Resume}, {"fork", can.Fork}, {"images", can.Images}, {"usage", can.Usage}, {"mcp", can.MCP}} {
		if ability.has {
			words = append(words, ability.word)
		}
	}
	return cmp.Or(strings.Join(words, " "), show.Unknown)
}

func loginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "login AGENT", Short: "Run an agent's own login", Args: arguments(1, 1), ValidArgsFunction: a.completeAgents,
		SuggestFor: []string{"logout", "auth"},
		RunE:       func(_ *cobra.Command, args []string) error { return a.login(args[0]) },
	}
}

func (a *app) login(agent string) error {
	if agent == builtin.Name {
		return misuse("the built-in agent has no login: set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY")
	}
	argv, err := a.service.LoginCommand(protocol.AgentParams{Agent: agent})
	if err != nil {
		return err
	}
	if !isTerminal(os.Stdin) {
		return misuse("a login asks questions, so it needs a terminal: run harness login %s in one", agent)
	}
	return a.service.RunLogin(a.ctx, argv)
}

func trustCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "trust", Short: "Let this project's own settings run programs and widen permissions", Args: noArgs, SuggestFor: []string{"untrust"},
		Long: `Until a project is trusted, its settings can't start hooks or MCP servers, replace an agent,
widen permissions, or send your keys to another endpoint. Trust covers the folders inside it.
This also accepts a change to those settings that was made while an agent worked unattended.`,
	}
	revoke := cmd.Flags().Bool("revoke", false, "take the trust back")
	cmd.RunE = func(*cobra.Command, []string) error {
		switch result, err := a.service.Trust(a.ctx, protocol.TrustParams{Trusted: new(!*revoke)}); {
		case err != nil:
			return err
		case !*revoke:
			a.printf("Trusted %s.", result.Path)
		case result.Trusted:
			return fmt.Errorf("%s is still trusted, through a folder above it or its main checkout: run harness trust --revoke there", result.Path)
		default:
			a.printf("%s is not trusted.", result.Path)
		}
		return nil
	}
	return cmd
}
