package main

import (
	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
)

// explain words an error with cmd's flags in place of the wire's fields, and commands in place of its methods.
func explain(cmd *cobra.Command, err error) string {
	called := map[string]string{
		"agents/list": "harness doctor", "session/list": "harness sessions --all", "tasks/list": "harness tasks",
		"run/list":       "harness runs",
		"permissionMode": "the permission mode", "maxTurns": "the limit on model calls", // of a resumed session
	}
	for field, flag := range map[string]string{
		"addDirs": "add-dir", "outputSchema": "output-schema", "query": "search", "systemPrompt": "system-prompt", "replaceSystemPrompt": "replace-system-prompt",
		"agent": "agent", "budgetUsd": "budget-usd", "effort": "effort", "groupBy": "by", "maxIterations": "max-iterations", "maxTurns": "max-turns",
		"message": "message", "model": "model", "permissionMode": "permission-mode", "race": "race", "resume": "resume", "timeoutSeconds": "timeout", "workers": "workers",
	} {
		if cmd.Flags().Changed(flag) { // else the value is from the settings, whose key the field is
			called[field] = "--" + flag
		}
	}
	return show.Refusal(err, called)
}
