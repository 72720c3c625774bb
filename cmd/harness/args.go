package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/text/spelling"
)

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if meant := meantCommand(cmd, args[0]); meant != "" {
		return fmt.Errorf("%q is not a command: did you mean %s %s?", args[0], cmd.CommandPath(), meant)
	}
	name := strings.TrimPrefix(cmd.CommandPath(), "harness ")
	return fmt.Errorf("%s does not take %q. To send the words to an agent, quote them: harness %q", name, args[0], name+" "+strings.Join(args, " "))
}

// listArgs lets a command that only lists be asked as those that also do more are: harness tasks list.
func listArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && (args[0] == "list" || args[0] == "ls") {
		return nil
	}
	return noArgs(cmd, args)
}

// arguments takes from least to most of them, or any more if most is negative. Its error shows the command's form.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: write %s", form)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("there are too many arguments: write %s", form)
		}
		return nil
	}
}

// promptArgs keeps a mistyped command from reaching a paid model. After -- anything is a prompt.
func promptArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
		return nil
	}
	if meant := meantCommand(cmd, args[0]); meant != "" {
		return fmt.Errorf("%q is not a command: did you mean harness %s?\nNothing was sent. To send it as a prompt: harness -- %s",
			args[0], meant, strings.Join(args, " "))
	}
	return nil
}

// exactName marks a command that real words are like, such as "host" and "top". Those were prompts before it came, and stay so.
const exactName = "exact name"

func byExactName(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		if cmd.Annotations == nil {
			cmd.Annotations = map[string]string{}
		}
		cmd.Annotations[exactName] = "yes"
	}
	return commands
}

func meantCommand(parent *cobra.Command, word string) string {
	const shortName, shortestPrefix = 5, 3
	word = strings.ToLower(word)
	if strings.Contains(word, " ") {
		return ""
	}
	meant, nearest := "", math.MaxInt
	for _, cmd := range parent.Commands() {
		name, slips := cmd.Name(), 2
		if len(name) <= shortName {
			slips = 1
		}
		if slices.Contains(cmd.SuggestFor, word) {
			return name
		}
		if cmd.Hidden || cmd.Annotations[exactName] != "" && !isPlainSlip(word, name) || len(word) > len(name)+slips {
			continue
		}
		d := spelling.Distance(word, name)
		if d < nearest && (d <= slips || len(word) >= shortestPrefix && strings.HasPrefix(name, word)) {
			meant, nearest = name, d
		}
	}
	return meant
}

// isPlainSlip reports whether word is name with two letters that have changed places or, if name is long, with an inner one left out.
func isPlainSlip(word, name string) bool {
	const longName = 6
	for i := range len(name) - 1 {
		swapped := name[:i] + name[i+1:i+2] + name[i:i+1] + name[i+2:]
		if word == swapped || i > 0 && len(name) >= longName && word == name[:i]+name[i+1:] {
			return true
		}
	}
	return false
}

// family returns a command whose work is done by its children. Alone, it does as the first does.
func family(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: noArgs, RunE: children[0].RunE}
	cmd.Flags().AddFlagSet(children[0].Flags())
	cmd.AddCommand(children...)
	return cmd
}
