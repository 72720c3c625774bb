package tui

import (
	"context"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// A shellCommand is one of the user's own, begun with !, while it runs.
type shellCommand struct {
	call  *call
	since time.Time
	stop  context.CancelFunc
}

// runShell runs a line in the project, with no input. The agent is told of it with the next message.
func (c *chat) runShell(line string) tea.Cmd {
	ctx, stop := context.WithCancel(c.ctx)
	started := protocol.ToolStarted{Kind: protocol.ToolExecute, Command: &line}
	shell := &shellCommand{call: c.story.addCall(started, nil), since: time.Now(), stop: stop}
	output, env := proc.NewTail(outputKept), c.Env
	c.shell, shell.call.output, c.story.scrolled = shell, output, false
	command := proc.Shell(line, c.Dir, env)
	return func() tea.Msg {
		defer stop()
		code, err := proc.Run(ctx, command, nil, output, output)
		stopped := ctx.Err() != nil
		return replyMsg(func() tea.Cmd {
			c.shell = nil
			shell.call.finish(protocol.ToolFinished{OK: err == nil && code == 0, Output: output.String(), ExitCode: &code})
			switch {
			case stopped:
				return c.say(show.Warn("Stopped."))
			case err != nil:
				return c.complain(err.Error())
			}
			told := fmt.Sprintf("$ %s\n%s\n[exit code %d]", line, output, code)
			c.Attachments = append(c.Attachments, protocol.Attachment{
				Type: protocol.AttachText, Path: "the user's shell", Text: redact.FromEnv(env).String(told),
			})
			return nil
		})
	}
}
