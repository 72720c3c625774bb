package tui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
)

const largestEdited = 10 << 20

// editDraft has $VISUAL or $EDITOR change what is in the input, with each paste spelled out. An editor that fails changes nothing.
func (c *chat) editDraft() tea.Cmd {
	env := c.Env
	words := quote.Words(cmp.Or(strings.TrimSpace(proc.Getenv(env, "VISUAL")), strings.TrimSpace(proc.Getenv(env, "EDITOR")), "vi"))
	program, err := proc.LookPath(words[0], env)
	if err != nil {
		return c.complain(fmt.Sprintf("the editor %s was not found: set EDITOR to yours", words[0]))
	}
	file, err := os.CreateTemp("", "harness-*.md")
	if err != nil {
		return c.complain(err.Error())
	}
	_, err = file.WriteString(c.input.text())
	if err = errors.Join(err, file.Close()); err != nil {
		return c.complain(errors.Join(err, os.Remove(file.Name())).Error())
	}
	editor := exec.CommandContext(c.ctx, program, append(words[1:], file.Name())...)
	editor.Dir, editor.Env = c.Dir, env
	return tea.ExecProcess(editor, func(err error) tea.Msg {
		defer os.Remove(file.Name())
		saved, readErr := textfile.ReadLF(file.Name(), largestEdited)
		return replyMsg(func() tea.Cmd {
			if err := cmp.Or(err, readErr); err != nil {
				return c.complain(fmt.Sprintf("nothing was changed, as %s failed: %v", words[0], err))
			}
			c.input.set(strings.TrimRight(saved, "\n"))
			return nil
		})
	})
}
