// Package replay records what an agent's program or gateway says, and plays it back in its place.
//
// A recording is text. After the line "recording 1", each line is a mark, a space and a value:
//
//	$  a start of the program, with its arguments; or a new connection
//	>  a line that it was sent
//	.  the end of its input
//	<  a line of its output
//	!  a line of its stderr
//	@  what it wrote to the file named by --usage-output-file
//	=  its exit code; without one, it runs until it is stopped
//
// What is sent in a replay must be what was recorded, but for the UUIDs that the
// adapter makes up, which then take the place of the recorded ones in the output.
package replay

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

const header = "recording 1\n"

// An entry is one line of a recording.
type entry struct {
	mark  byte
	value string
}

// load returns the entries of a recording, a list for each start.
func load(path string) ([][]entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, found := strings.CutPrefix(strings.ReplaceAll(string(data), "\r\n", "\n"), header)
	if !found || !strings.HasPrefix(text, "$") {
		return nil, fmt.Errorf("%s is not a recording", path)
	}
	var starts [][]entry
	for line := range strings.Lines(text) {
		if line[0] == '$' {
			starts = append(starts, nil)
		}
		last := &starts[len(starts)-1]
		*last = append(*last, entry{line[0], strings.TrimPrefix(strings.TrimSuffix(line[1:], "\n"), " ")})
	}
	return starts, nil
}

// A scrubber takes what belongs to one machine or one run out of a line.
type scrubber struct {
	paths  *strings.Replacer
	varies *regexp.Regexp
}

// newScrubber takes pairs of a path and the name to put in its place.
func newScrubber(paths ...string) scrubber {
	return scrubber{strings.NewReplacer(paths...), regexp.MustCompile(`[^" ]*harness-agent-\d+|(--port |127\.0\.0\.1:)\d+`)}
}

func (s scrubber) scrub(line string) string {
	return s.varies.ReplaceAllString(s.paths.Replace(line), "${1}0")
}

// A matcher checks what is sent against the recording, and learns which UUIDs stand for which.
type matcher struct {
	scrubber
	uuid *regexp.Regexp
	now  map[string]string
}

func newMatcher(dir string) *matcher {
	return &matcher{newScrubber(dir, "/project"), regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), map[string]string{}}
}

func (m *matcher) match(recorded, sent string) error {
	sent = m.scrub(sent)
	if m.uuid.ReplaceAllString(recorded, "UUID") != m.uuid.ReplaceAllString(sent, "UUID") {
		return fmt.Errorf("the recording has\n%s\nbut the adapter sent\n%s\nIf that is meant, record again: see CONTRIBUTING.md", recorded, sent)
	}
	ids := m.uuid.FindAllString(sent, -1)
	for i, id := range m.uuid.FindAllString(recorded, -1) {
		m.now[id] = ids[i]
	}
	return nil
}

func (m *matcher) output(recorded string) string {
	return m.uuid.ReplaceAllStringFunc(recorded, func(id string) string {
		if now, found := m.now[id]; found {
			return now
		}
		return id
	})
}
