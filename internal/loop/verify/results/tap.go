package results

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// tap reads TAP, and the spec reporter of node:test, which has the same shape: a test's parts are indented, and come before its own result.
type tap struct {
	confirmed bool // a line was seen that only these formats have
	repeating bool // node:test is listing its failures again
	inYAML    bool
	heading   string // the comment with which tape begins a test
	pending   []point
}

// A point is a result whose parent may still follow.
type point struct {
	Test
	depth int
}

var (
	tapSign   = pattern.New(`^(TAP version \d+|1\.\.\d+( #.*)?|ℹ tests \d+)$`)
	tapPoint  = pattern.New(`^( *)(not )?ok(?: +\d+\b| +-|$)(?: -)? *(.*?)(?:(?:^| +)# *((?i:skip|todo)|time=).*)?$`)
	specPoint = pattern.New(`^( *)([✔✖﹣⚠▶]) (.*) \([\d.]+ms\)( # .*)?$`)
	nodeFile  = pattern.New(`^\S+\.[cm]?[jt]sx?$`)
)

func (t *tap) read(line string) {
	trimmed := strings.TrimSpace(line)
	switch {
	case len(t.pending) > 0 && (trimmed == "---" || trimmed == "...") && trimmed != line:
		t.inYAML = trimmed == "---"
	case t.inYAML && (line == "" || line[0] == ' '):
	case tapSign.In(line):
		t.confirmed, t.repeating, t.inYAML = true, false, false
	case line == "✖ failing tests:":
		t.repeating = true
	case strings.HasPrefix(line, "# Subtest"):
		t.heading = ""
	case strings.HasPrefix(line, "# "):
		t.heading = line[2:]
	case strings.HasPrefix(trimmed, "ok") || strings.HasPrefix(trimmed, "not ok"):
		t.readPoint(line)
	case !t.repeating && strings.Contains(line, "ms)"):
		t.readSpec(line)
	}
}

func (t *tap) readPoint(line string) {
	match := tapPoint.Groups(line)
	if match == nil {
		return
	}
	name, status := strings.ReplaceAll(match[3], `\#`, "#"), Passed
	if match[4] != "" && match[4] != "time=" {
		status = Skipped
	} else if match[2] != "" {
		status = Failed
	}
	if t.heading != "" && match[1] == "" && !strings.Contains(line, " - ") {
		name = t.heading + " > " + name
	}
	if name == "" {
		name = strings.TrimPrefix(strings.TrimSpace(line), "not ")
	}
	t.add(len(match[1]), name, status)
}

func (t *tap) readSpec(line string) {
	match := specPoint.Groups(line)
	switch {
	case match == nil:
	case match[4] != "" || match[2] == "﹣":
		t.add(len(match[1]), match[3], Skipped)
	case match[2] == "✖":
		t.add(len(match[1]), match[3], Failed)
	default:
		t.add(len(match[1]), match[3], Passed)
	}
}

// add takes a result. One that has parts only lends them its name, unless it failed by itself.
func (t *tap) add(depth int, name string, status Status) {
	t.inYAML = false
	first := len(t.pending)
	for first > 0 && t.pending[first-1].depth > depth {
		first--
	}
	parts, isFile := t.pending[first:], depth == 0 && nodeFile.In(name)
	for i := range parts {
		parts[i].depth = depth
		if !isFile {
			parts[i].Name = name + " > " + parts[i].Name
		}
	}
	failedInPart := slices.ContainsFunc(parts, func(p point) bool { return p.Status == Failed })
	test := Test{Name: name, Status: status}
	if isFile && status == Passed { // node:test's word for a file in which no test ran
		test = Test{Suite: name, Status: Skipped}
	} else if isFile {
		test = Test{Suite: name, Status: status}
	}
	if (len(parts) == 0 || status == Failed && !failedInPart) && hasRoom(len(t.pending), test.Status) {
		t.pending = append(t.pending, point{test, depth})
	}
}

func (t *tap) end(r *Reader) {
	if !t.confirmed {
		return
	}
	r.run.Runner = true
	for _, p := range t.pending {
		r.add(p.Suite, p.Name, p.Status)
	}
}
