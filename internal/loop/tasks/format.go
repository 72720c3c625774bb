package tasks

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/textfile"
)

// A Format is the syntax of a task list and, after a slash, the tool whose conventions it follows.
// An iteration stores it, so that no edit of an agent's can change how the list is read.
type Format string

// The formats.
const (
	Markdown Format = "md"
	JSON     Format = "json"
	YAML     Format = "yaml"

	Kiro     Format = "md/kiro"
	SpecKit  Format = "md/spec-kit"
	Headings Format = "md/headings" // each "Task N" heading is a task, and its boxes are steps

	taskMaster Format = "json/task-master/" // the tag follows
)

// Syntax returns Markdown, JSON or YAML.
func (f Format) Syntax() Format {
	syntax, _, _ := strings.Cut(string(f), "/")
	return Format(syntax)
}

// Tag returns which of the lists in a Task Master file is meant, and whether f is for such a file.
func (f Format) Tag() (string, bool) { return strings.CutPrefix(string(f), string(taskMaster)) }

// FormatNamed returns the format that tracker.kind names, or "".
func FormatNamed(kind string) Format {
	return map[string]Format{"markdown": Markdown, "json": JSON, "yaml": YAML}[kind]
}

// FormatOf returns the syntax that a file's name implies.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json", ".jsonc":
		return JSON
	case ".yaml", ".yml":
		return YAML
	default:
		return Markdown
	}
}

// At adds to a syntax what the list's place says of its conventions.
func (f Format) At(path string) Format {
	switch above := filepath.Dir(filepath.Dir(path)); {
	case f == Markdown && strings.Contains(filepath.ToSlash(path), "/.kiro/specs/"):
		return Kiro
	case f == JSON && filepath.Base(above) == ".taskmaster":
		state, _ := os.ReadFile(filepath.Join(above, "state.json")) // there is none until a tag has been chosen
		text, _, _ := textfile.Decode(state)
		return taskMaster + Format(cmp.Or(gjson.GetBytes(text, "currentTag").Str, "master"))
	}
	return f
}

// Recognise is [Parse] for a list whose conventions may show only in its text.
func Recognise(path string, format Format, data []byte) (*List, error) {
	plain, err := Parse(path, format, data)
	if format == JSON && err == nil && len(plain.Tasks) == 0 && gjson.Get(plain.text, "master.tasks").IsArray() {
		return Parse(path, taskMaster+"master", data)
	}
	if format != Markdown {
		return plain, err
	}
	if sections, sectionsErr := Parse(path, Headings, data); sectionsErr == nil && sections.holdsMostBoxes() {
		return sections, nil
	}
	if err == nil && !mayBeStaged(plain.text) {
		return plain, nil
	}
	if numbered, numberedErr := Parse(path, SpecKit, data); numberedErr == nil && numbered.isStaged() && (err != nil || 2*len(numbered.Tasks) > len(plain.Tasks)) {
		return numbered, nil
	}
	return plain, err
}

// Plans returns the files in dir in which other tools keep their plans, from dir and with slashes.
func Plans(dir string) (found []string) {
	for _, pattern := range []string{
		".taskmaster/tasks/tasks.json", ".kiro/specs/*/tasks.md", "specs/*/tasks.md", ".ralphy/tasks.yaml", "docs/plans/*.md", "docs/superpowers/plans/*.md",
	} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
		found = append(found, names...)
	}
	return found
}
