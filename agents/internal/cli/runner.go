package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

const promptMark = "{prompt}"

// openVerbatim starts a runner's own command line for each turn, and reads it in the agent's format.
func openVerbatim(c *Conversation) (agents.Conversation, error) {
	c.verbatim = true
	c.Launch = func(prompt agents.Prompt) (Launch, error) {
		c.state = State{} // each turn is a conversation of its own
		launch := Launch{Args: slices.Concat(c.agent.runner.Argv[1:], c.Config.Args), Grammar: c.agent.spec.Read(c)}
		switch {
		case slices.ContainsFunc(launch.Args, func(arg string) bool { return strings.Contains(arg, promptMark) }):
			for i, arg := range launch.Args {
				launch.Args[i] = strings.ReplaceAll(arg, promptMark, prompt.Text)
			}
		case slices.Contains(launch.Args, "-"):
			launch.Stdin = prompt.Text
		default:
			launch.Args = append(launch.Args, NoFlag(prompt.Text))
		}
		return launch, nil
	}
	return c, nil
}

// Verbatim reports whether the command line is a runner's own.
func (c *Conversation) Verbatim() bool { return c.verbatim }

// NoFlag keeps a prompt that is a whole argument from being read as a flag.
func NoFlag(prompt string) string {
	if strings.HasPrefix(prompt, "-") {
		return " " + prompt
	}
	return prompt
}

// adopt puts a runner's arguments before the session's, less those that the adapter sets itself.
func (c *Conversation) adopt(args []string) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-" || arg == promptMark })
	args, _ = Extract(args, c.agent.spec.OwnFlags)
	args, modes := Extract(args, c.agent.spec.ModeFlags)
	switch c.Config.PermissionMode {
	case "", protocol.ModeDefault, protocol.ModeUnattended:
		c.RunnerMode = modes
	default:
		if len(modes) > 0 {
			c.Announce(fmt.Sprintf("The runner's %s is left out, since the session's mode is %s.", strings.Join(modes, " "), c.Config.PermissionMode))
		}
	}
	c.Config.Args = append(args, c.Config.Args...)
}

// Extract parts args into the rest, and the given flags with their values. A flag
// takes as many values as flags says, or with -1 all up to the next flag.
// In what is taken, "--flag=value" becomes two arguments.
func Extract(args []string, flags map[string]int) (rest, taken []string) {
	for len(args) > 0 {
		name, value, joined := strings.Cut(args[0], "=")
		values, found := flags[name]
		switch {
		case !found:
			rest, args = append(rest, args[0]), args[1:]
		case joined && values != 0:
			taken, args = append(taken, name, value), args[1:]
		default:
			end := 1
			for end < len(args) && (values < 0 || end <= values) && !strings.HasPrefix(args[end], "-") {
				end++
			}
			taken, args = append(taken, args[:end]...), args[end:]
		}
	}
	return rest, taken
}

// ExtractModel parts args into the rest, and the last model that -m or --model names.
func ExtractModel(args []string) (rest []string, model string) {
	rest, taken := Extract(args, map[string]int{"-m": 1, "--model": 1})
	if len(taken) > 1 {
		model = taken[len(taken)-1]
	}
	return rest, model
}

// Option returns a flag and its value, or nothing if the value is empty.
func Option(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag, value}
}

// Options returns a flag with each of the values in turn.
func Options(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// ModeArgs returns the runner's own flags for permissions if it has any, or else those given.
func (c *Conversation) ModeArgs(own ...string) []string {
	if len(c.RunnerMode) > 0 {
		return c.RunnerMode
	}
	return own
}
