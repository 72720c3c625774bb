package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/acp"
	"github.com/harnessd/harness/internal/scope"
)

func acpCommand() *cobra.Command {
	var options acp.Options
	var login bool
	cmd := &cobra.Command{
		Use: "acp", Short: "Serve the Agent Client Protocol on stdio, for Zed and other ACP editors", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Scope, err = scope.FromProcess(""); err != nil {
				return err
			}
			if login {
				return acp.Login(cmd.Context(), options)
			}
			return acp.Serve(untilStdoutCloses(cmd.Context()), os.Stdin, os.Stdout, options)
		},
	}
	cmd.Flags().StringVar(&options.Agent, "agent", "", "the agent of new sessions")
	cmd.Flags().StringVar(&options.Model, "model", "", "the model of new sessions")
	cmd.Flags().BoolVar(&login, "login", false, "run the agent's own login in this terminal, and exit")
	return cmd
}
