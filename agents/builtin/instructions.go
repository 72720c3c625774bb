package builtin

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/instructions"
	"github.com/harnessd/harness/protocol"
)

func (c *conversation) loadInstructions() {
	c.finder = &instructions.Finder{Scope: c.scope(), Guard: c.guarded}
	var problems []string
	c.instructions, problems = c.finder.Opening()
	c.warnings = append(c.warnings, problems...)
}

// tellOpeningInstructions gives them as a message where the session's own system prompt leaves them out.
func (w *worker) tellOpeningInstructions() error {
	if !w.hasReplacedPrompt() {
		return nil
	}
	return w.tellUntold(w.instructions)
}

// tellInstructionsFor gives the model the instructions that hold for files which it has just read or changed.
func (w *worker) tellInstructionsFor(paths []string) error {
	var found []instructions.File
	for _, path := range paths {
		files, problems := w.finder.For(path)
		found = append(found, files...)
		for _, problem := range problems {
			if _, said := w.noticed.LoadOrStore(problem, true); !said {
				w.notice(protocol.LevelWarning, "%s", problem)
			}
		}
	}
	return w.tellUntold(found)
}

// tellUntold gives the model those of the files that are not in the context, which a summary or a rewind may have taken them out of.
func (w *worker) tellUntold(files []instructions.File) error {
	var sections []string
	for _, file := range files {
		section := w.keys.String(file.Heading() + file.Text)
		isTold := func(m protocol.Message) bool {
			return m.Role == protocol.RoleUser && strings.Contains(m.Content.String(), file.Heading())
		}
		if !slices.Contains(sections, section) && !slices.ContainsFunc(w.history.Messages, isTold) {
			sections = append(sections, section)
		}
	}
	if len(sections) == 0 {
		return nil
	}
	return w.tell(paragraphs(sections...))
}
