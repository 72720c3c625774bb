package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A command is something that the user starts with a slash.
type command struct {
	name, argument, about string
	idleOnly              bool
	run                   func(argument string) tea.Cmd
}

func (c command) usage() string { return show.Pad("/"+c.name+" "+c.argument+" ", 18) }

func (c *chat) commands() []command {
	commands := []command{
		{"help", "", "list the commands and keys", false, c.help},
		{"agent", "[NAME]", "go on with another agent", true, c.chooseAgent},
		{"model", "[NAME]", "choose the model", false, c.chooseModel},
		{"effort", "[LEVEL]", "choose how hard the model thinks", false, c.chooseEffort},
		{"mode", "[MODE]", "plan, ask, accept_edits, unattended or bypass", false, c.chooseMode},
		{"approve", "[MODE]", "have the agent's plan carried out", true, c.approvePlan},
		{"diff", "[TURN|all]", "show what the last turn changed, or all of them", false, c.diff},
		{"undo", "[TURN] [PATH…]", "take back what the last turn changed", true, c.undo},
		{"redo", "[TURN] [PATH…]", "put back what was undone", true, c.redo},
		{"rewind", "", "go back to before an earlier turn", true, c.pickTurn},
		{"cost", "", "show this session's tokens and cost", false, c.cost},
		{"compact", "[FOCUS]", "shorten the agent's context", true, c.compact},
		{"clear", "", "start a new conversation", true, c.clear},
		{"resume", "", "go on with an earlier conversation", true, c.resume},
		{"rename", "TITLE", "give this conversation a title", false, c.rename},
		{"fork", "", "go on in a copy of this conversation", true, c.fork},
		{"import", "[AGENT]", "go on with one begun in the agent's own CLI", true, c.importConversation},
		{"quit", "", "leave", false, func(string) tea.Cmd { return tea.Quit }},
	}
	for _, skill := range c.Skills {
		commands = append(commands, command{skill.Name, "", "skill: " + show.Line(skill.Description), false, func(argument string) tea.Cmd {
			typed, prompt := strings.TrimSpace("/"+skill.Name+" "+argument), skill.Instructions(argument)
			if c.agent() == builtin.Name { // which knows the skills itself
				prompt = typed
			}
			c.story.typed[prompt] = typed
			return c.send(typed, prompt)
		}})
	}
	for _, own := range protocol.OrZero(c.own).list {
		if c.switching.Agent != "" || show.Line(own.Name) != own.Name || slices.ContainsFunc(commands, func(cmd command) bool { return cmd.name == own.Name }) {
			continue
		}
		commands = append(commands, command{own.Name, show.Cut(show.Line(own.Hint), 20), show.Line(c.agent() + ": " + own.Description), false, func(argument string) tea.Cmd {
			typed := strings.TrimSpace("/" + own.Name + " " + argument)
			return c.send(typed, typed)
		}})
	}
	return commands
}

// agentCommands are the agent's own commands and skills.
type agentCommands struct {
	list  []protocol.Command
	known bool // else they have been asked for
}

// followSlash asks for the agent's commands when the user first begins one, since that may start the agent.
func (c *chat) followSlash() tea.Cmd {
	if c.own != nil || !strings.HasPrefix(c.input.area.Value(), "/") {
		return nil
	}
	return c.learnCommands(func() tea.Cmd { return nil })
}

func (c *chat) learnCommands(then func() tea.Cmd) tea.Cmd {
	own := cmp.Or(c.own, &agentCommands{})
	c.own = own
	return query(c.ctx, c.Service.Commands, c.session(), func(result protocol.CommandsResult, _ error) tea.Cmd {
		own.list, own.known = result.Commands, true // if the agent can't start, the next turn says why
		return then()
	})
}

// parseCommand tells "/model x" from a prompt that begins with a path.
func parseCommand(text string) (name, argument string, ok bool) {
	name, ok = strings.CutPrefix(text, "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name, argument = name[:end], strings.TrimSpace(name[end:])
	}
	return name, argument, ok && !strings.ContainsAny(name, "/.")
}

func (c *chat) execute(name, argument string) tea.Cmd {
	if name == "exit" {
		name = "quit"
	}
	for _, cmd := range c.commands() {
		if cmd.name != name {
			continue
		}
		if cmd.idleOnly && c.working() {
			return c.complain("/" + name + " can't be used during a turn: wait for it, or press Esc")
		}
		return cmd.run(argument)
	}
	if !protocol.OrZero(c.own).known {
		return c.learnCommands(func() tea.Cmd { return c.execute(name, argument) })
	}
	return c.complain("there is no command /" + name + ", and nothing was sent: /help lists them")
}

func (c *chat) help(string) tea.Cmd {
	var lines []string
	for _, cmd := range c.commands() {
		lines = append(lines, show.Accent(cmd.usage())+show.Cut(cmd.about, c.look.width-21))
	}
	for _, key := range [][2]string{
		{"enter", "send; during a turn, steer it"}, {"ctrl+j", `new line; so are alt+enter, and \ then enter`},
		{"esc", "stop the turn; twice, between turns, rewind"}, {"pgup pgdn ↑ ↓", "scroll; recall what you sent"}, {"ctrl+o", "show whole outputs and diffs"},
		{"@PATH", "attach a file, a folder or an image"}, {"!COMMAND", "run it yourself; the agent sees it with your next message"},
		{"shift+tab", "go round ask, accept_edits and plan"}, {"ctrl+g", "write the message in $EDITOR"},
	} {
		lines = append(lines, show.Bold(show.Pad(key[0], 18))+key[1])
	}
	return c.say(lines...)
}

type changesMethod = func(context.Context, protocol.ChangesParams) (protocol.ChangesResult, error)

func (c *chat) changes(method changesMethod, turn string, paths []string, describe func(protocol.ChangesResult) []string) tea.Cmd {
	iteration, err := strconv.Atoi(cmp.Or(turn, "0"))
	if err != nil {
		return c.complain(fmt.Sprintf("%q is not the number of a turn", turn))
	}
	params := protocol.ChangesParams{SessionParams: c.session(), Iteration: iteration, Paths: paths}
	return request(c, method, params, func(result protocol.ChangesResult) tea.Cmd {
		if len(result.Changes) == 0 && result.Message != "" {
			return c.say(show.Line(result.Message))
		}
		if len(result.Changes) == 0 {
			return c.say(show.Dim(fmt.Sprintf("Turn %d changed no file. For an earlier turn, add its number.", result.Iteration)))
		}
		return c.say(describe(result)...)
	})
}

func (c *chat) diff(turn string) tea.Cmd {
	if turn == "all" {
		return request(c, c.Service.Diff, protocol.ChangesParams{SessionParams: c.session(), All: true}, func(result protocol.ChangesResult) tea.Cmd {
			if len(result.Changes) == 0 {
				return c.say(show.Dim("This conversation has changed no file."))
			}
			return c.say(show.Changes(c.Dir, result.Changes)...)
		})
	}
	return c.changes(c.Service.Diff, turn, nil, func(result protocol.ChangesResult) []string { return show.Changes(c.Dir, result.Changes) })
}

func (c *chat) undo(typed string) tea.Cmd { return c.restore(c.Service.Undo, "Undid", typed) }

func (c *chat) redo(typed string) tea.Cmd { return c.restore(c.Service.Redo, "Redid", typed) }

func (c *chat) restore(method changesMethod, did, typed string) tea.Cmd {
	turn, rest, _ := strings.Cut(typed, " ")
	if _, err := strconv.Atoi(turn); err != nil {
		turn, rest = "", typed
	}
	return c.changes(method, turn, quote.Words(rest), func(result protocol.ChangesResult) []string {
		lines := []string{fmt.Sprintf("%s turn %d:", did, result.Iteration)}
		for _, change := range result.Changes {
			lines = append(lines, "  "+show.Path(c.Dir, change.Path))
		}
		if result.Message != "" {
			lines = append(lines, show.Warn(show.Line(result.Message)))
		}
		return lines
	})
}

func (c *chat) cost(string) tea.Cmd {
	params := protocol.UsageParams{SessionID: c.Session.SessionID, GroupBy: protocol.ByModel, Limit: 1}
	return request(c, c.Service.Usage, params, func(result protocol.UsageResult) tea.Cmd {
		if result.AttemptCount == 0 {
			return c.say(show.Dim("No turn has finished yet."))
		}
		return c.say(show.Lines(show.Usage(protocol.ByModel, result))...)
	})
}

func (c *chat) compact(focus string) tea.Cmd {
	return takeTurn(c, c.Service.Compact, protocol.CompactParams{SessionParams: c.session(), Instructions: focus})
}
