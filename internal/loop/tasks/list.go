// Package tasks reads task lists as people write them, in Markdown, JSON and YAML, and changes their markers.
package tasks

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/harnessd/harness/internal/text/textfile"
)

// MaxBytes is the size of the largest task list that is read.
const MaxBytes = 16 << 20

// A State is what a task's marker says. A task in progress is open.
type State string

// The states.
const (
	Open    State = "open"
	Done    State = "done"
	Blocked State = "blocked"
)

// A Task is one entry of a list.
type Task struct {
	ID        string
	Title     string
	State     State
	Line      int
	Body      string   // its acceptance criteria and other fields, as Markdown
	DependsOn []string // ids
	Verify    []string // shell lines that must succeed for this task
	Sentences []string // Verify lines that are prose, and so are criteria and not commands
	Misspelt  []string // labels that are like Verify or Depends on, but are not acted on
	Group     string   // tasks of one group never run at once, under parallel.strategy = "group"
	Priority  float64  // low first
	Stage     int      // it waits for the tasks of all earlier ones; 0 if it has none
	Alone     bool     // it runs beside no other, and no later one overtakes it

	ownID   bool // the id is written in the file, so it survives a reordering
	noBlock bool // its tool has no mark for "blocked"
	markers []marker
	newMark *marker // where a marker can be added to a task that has none

	dependencyTexts []marker // where its dependencies are written
	name            string   // of a JSON or YAML task, by which others may depend on it
	criteria        []string // of a JSON or YAML task
	end             int      // of a Markdown task's lines, in the list's text
}

// A List is a parsed task list. It never changes.
type List struct {
	Path   string
	Name   string // its path from the project, where that is known
	Format Format
	Tasks  []Task
	Branch string // the branch that the list names for itself
	Source []byte // the file, as it was read

	text         string
	encoding     textfile.Encoding
	byID         map[string]int
	titles       titleIndex
	otherRecords []Box
	looseBoxes   int  // of a plan in sections, those that are in no task's
	closingBoxes int  // those of them that are a checklist after the last task
	itemsEnd     int  // of Markdown, where the last task ends with the optional ones after it
	lastRecord   node // of JSON or YAML
}

// UsualPaths returns where in dir a task list is looked for, in order.
// If format is not empty, only lists of that format count.
func UsualPaths(dir string, format Format) []string {
	var paths []string
	for _, name := range []string{
		".ralph/PRD.md", ".ralph/prd.json", ".ralph/tasks.yaml", ".ralph/fix_plan.md", "prd.json",
		"scripts/ralph/prd.json", "PRD.md", "IMPLEMENTATION_PLAN.md", "tasks.yaml", "TODO.md",
	} {
		if format == "" || FormatOf(name) == format {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// Locate returns the first of [UsualPaths] that exists, or "".
func Locate(dir string, format Format) string {
	for _, path := range UsualPaths(dir, format) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// ReadFile returns the bytes of the list at path, unless they are past the limit.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file; point files.prd at the task list", path)
	case info.Size() > MaxBytes:
		return nil, fmt.Errorf("%s is larger than 16 MiB, the limit for a task list; move finished tasks to another file", path)
	}
	return os.ReadFile(path)
}

// Read parses the list at path.
func Read(path string, format Format) (*List, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, format, data)
}

// Parse reads a list whose syntax is sound. [List.Check] says whether it can be worked through.
// Errors name path, the line and the cure.
func Parse(path string, format Format, data []byte) (*List, error) {
	text, encoding, err := textfile.Decode(data)
	l := &List{Path: path, Name: path, Format: format, Source: data, text: string(text), encoding: encoding}
	if err != nil {
		return nil, l.errorAt(1, "%v", err)
	}
	switch {
	case format.Syntax() == JSON:
		err = l.parseJSON()
	case format == YAML:
		err = l.parseYAML()
	case format == Headings:
		l.parseHeadings()
	default:
		err = l.parseMarkdown()
	}
	if err != nil {
		return nil, err
	}
	l.index()
	return l, nil
}

// index gives every task an id of its own.
func (l *List) index() {
	l.byID = make(map[string]int, len(l.Tasks))
	for i := range l.Tasks {
		task := &l.Tasks[i]
		task.ID = cmp.Or(task.ID, strconv.Itoa(i+1))
		for l.Index(task.ID) >= 0 {
			task.ID, task.ownID = task.ID+"#"+strconv.Itoa(i+1), false
		}
		task.Title = cmp.Or(task.Title, "Task "+task.ID)
		l.byID[task.ID] = i
	}
	l.resolveDependencies()
}

func (l *List) byTitle() map[string][]int {
	positions := make(map[string][]int, len(l.Tasks))
	for i, task := range l.Tasks {
		positions[task.Title] = append(positions[task.Title], i)
	}
	return positions
}

// Key tells the list from a project's others, whose tasks may have the same ids and titles.
func (l *List) Key() string {
	if tag, isTaskMaster := l.Format.Tag(); isTaskMaster {
		return l.Name + "#" + tag
	}
	return l.Name
}

// Index returns the position of the task with the given id, or -1.
func (l *List) Index(id string) int {
	if i, ok := l.byID[id]; ok {
		return i
	}
	return -1
}

func (l *List) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", l.Path, line, fmt.Sprintf(format, args...))
}
