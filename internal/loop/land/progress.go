package land

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
)

// Note gives an iteration its line in the progress file, in place of one that it wrote too soon.
func (l List) Note(e records.Entry) error {
	outcome := strings.TrimSuffix("done, but "+e.Caveat(), ", but ")
	if e.Blocked {
		outcome = "blocked: " + e.Reason
	} else if !e.Done {
		outcome = "not done: " + e.Reason
	}
	// The time and the number alone could be those of another clone's iteration, whose line must stay.
	label := fmt.Sprintf("- [%s] iteration %d, %s, task %s (", e.StartedAt.Format(time.RFC3339), e.Iteration, e.Agent, e.TaskID)
	line := fmt.Sprintf("%s%s): %s", label, quote.Line(e.Title, longestTitle), outcome)
	return l.AddProgress(label, quote.Line(line, 1000))
}

// NoteUnblocked ends what the progress file says of a task's block.
func (l List) NoteUnblocked() error {
	task := l.Job.Task()
	return l.AddProgress("", fmt.Sprintf("- [%s] by the user, task %s (%s): unblocked", time.Now().UTC().Format(time.RFC3339), task.ID, quote.Line(task.Title, longestTitle)))
}

// A Note is the last line that the progress file has for a task.
type Note struct {
	Line                      string // all of it
	AttemptID, Agent, Outcome string
}

var (
	notedLine    = pattern.New(`^- \[([^]]+)\] (?:iteration (\d+), (.*?)|by the user), task .+? \((.*)$`)
	notedOutcome = pattern.New(`^(?:blocked:|not done:|done, but |done$|unblocked$)`)
)

// longestTitle is how many characters of a title a line has.
const longestTitle = 200

// Notes reads the progress file, which is all that a fresh clone has of earlier work. They are by position in list.
func Notes(progressFile string, list *tasks.List) map[int]Note {
	const largest = 16 << 20
	text, _, _ := textfile.Read(progressFile, largest) // there may be none
	notes, positions := map[int]Note{}, map[string][]int{}
	for i := 0; i < len(list.Tasks) && len(text) > 0; i++ {
		title := quote.Line(list.Tasks[i].Title, longestTitle)
		positions[title] = append(positions[title], i)
	}
	for line := range strings.Lines(string(text)) {
		if parts := notedLine().FindStringSubmatch(strings.TrimSpace(line)); parts != nil {
			began, _ := time.Parse(time.RFC3339, parts[1]) // with another time, no commit is found
			number, _ := strconv.Atoi(parts[2])
			noted, outcome := cutTitle(parts[4], positions)
			for _, i := range noted {
				notes[i] = Note{AttemptID: records.AttemptID(began, number), Agent: parts[3], Outcome: outcome, Line: parts[0]}
			}
		}
	}
	return notes
}

// cutTitle parts "title): outcome", and returns the positions of the tasks with that title.
// Either part may hold "): done" itself, so the title is the longest that the list has.
func cutTitle(text string, positions map[string][]int) (noted []int, outcome string) {
	const separator = "): "
	head := text[:min(len(text), (longestTitle+1)*utf8.UTFMax+len(separator))]
	for end := strings.LastIndex(head, separator); end >= 0; end = strings.LastIndex(head[:end], separator) {
		noted, outcome = positions[text[:end]], text[end+len(separator):]
		if noted != nil && notedOutcome.In(outcome) {
			return noted, outcome
		}
	}
	return nil, ""
}

// AddProgress appends text to the progress file. If the last line starts with label, the text takes its place.
func (l List) AddProgress(label, text string) error {
	file := l.Job.Settings.Files.Progress
	if err := l.Project.CheckThere(); err != nil || file == "" || text == "" {
		return err
	}
	return addLine(l.Project.Path(file), label, text)
}

// addLine writes in the file's own encoding.
func addLine(path, label, line string) error {
	head, tail, size, err := ends(path)
	if err != nil {
		return err
	}
	_, encoding, _ := textfile.Decode(head) // a byte order mark is all that matters here
	encode := func(text string) []byte { return encoding.Encode([]byte(text))[len(encoding.Encode(nil)):] }
	ending := "\n"
	if bytes.Contains(tail, encode("\r\n")) {
		ending = "\r\n"
	}
	text := encode(line + ending)
	if bytes.Contains(tail, text) {
		return nil
	}
	if at := bytes.LastIndex(tail, encode(label)); label != "" && at >= 0 && bytes.Count(tail[at:], encode("\n")) <= 1 {
		if err := os.Truncate(path, size-int64(len(tail)-at)); err != nil {
			return err
		}
	} else if len(tail) > 0 && !bytes.HasSuffix(tail, encode("\n")) {
		text = append(encode(ending), text...)
	}
	return records.Append(path, text)
}

// ends returns the first and the last bytes of a file, so that a long one costs no more than a short one.
func ends(path string) (head, tail []byte, size int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, 0, nil
	}
	if err != nil {
		return nil, nil, 0, err
	}
	defer file.Close()
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, nil, 0, err
	}
	head, tail = make([]byte, min(size, 4)), make([]byte, min(size, 16<<10))
	_, headErr := file.ReadAt(head, 0)
	_, tailErr := file.ReadAt(tail, size-int64(len(tail)))
	return head, tail, size, errors.Join(headErr, tailErr)
}
