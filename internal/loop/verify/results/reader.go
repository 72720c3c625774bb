package results

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/text/pattern"
)

const (
	longestLine = 8 << 10 // what is longer is no result, and is passed on unread
	mostTests   = 200_000 // past this, tests that pass are only counted
)

// A Reader takes a command's output, and passes it on without the lines that only [Env] asked for.
type Reader struct {
	dir     string
	began   time.Time
	shown   io.Writer
	partial []byte
	run     Run
	named   int // the tests that ran and were named since the last total
	skipped int // likewise
	reports []string

	goTest   goTest
	pytest   pytest
	unittest unittest
	jest     jest
	tap      tap
	cargo    cargo
	junit    junit
}

// NewReader returns a reader for one run of a command in dir.
func NewReader(command, dir string, shown io.Writer) *Reader {
	r := &Reader{dir: dir, began: time.Now(), shown: shown}
	r.goTest.asked = verboseFlag.In(command)
	r.noteReports(command)
	return r
}

var verboseFlag = pattern.New(`\s-(test\.)?v\b`)

func (r *Reader) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		r.partial = append(r.partial, piece...)
		if len(r.partial) > longestLine && !r.junit.reading {
			r.show(string(r.partial))
			r.partial = r.partial[:0]
		} else if bytes.HasSuffix(piece, []byte("\n")) || len(r.partial) > longestLine {
			r.endLine()
		}
	}
	return len(data), nil
}

func (r *Reader) show(text string) { _, _ = io.WriteString(r.shown, text) } // it is kept in memory

// What tools say when there is nothing of the name to run, and when they see no need to run it.
var (
	absent = []string{
		"No rule to make target", "No targets specified and no makefile", "issing script", "Could not read package.json", "no test specified",
		"does not contain main module", "go.mod file not found", "matched no packages", "directory not found", "could not find `Cargo.toml`",
		"no test target named", "Could not find '", "can't open file", "cannot open ", "Start directory is not importable",
	}
	cached = []string{"UP-TO-DATE", "FROM-CACHE", "is up to date.", "Nothing to be done for", "testmon: "}
)

func (r *Reader) endLine() {
	raw := string(r.partial)
	r.partial = r.partial[:0]
	line := strings.TrimRight(raw, " \r\n")
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	line = strings.ReplaceAll(line, r.dir+"/", "") // so that a test has the same name in every tree
	if r.goTest.read(r, line, raw) || r.pytest.read(r, line) {
		return
	}
	r.show(raw)
	r.unittest.read(r, line)
	r.jest.read(r, line)
	r.tap.read(line)
	r.cargo.read(r, line)
	r.junit.read(line, raw)
	r.noteReports(line)
	r.run.Absent = r.run.Absent || containsAny(line, absent)
	r.run.Cached = r.run.Cached || containsAny(line, cached)
}

func containsAny(line string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(line, part) })
}

func (r *Reader) add(suite, name string, status Status) {
	r.run.Runner = true
	switch {
	case name == "":
	case status == Skipped:
		r.skipped++
		r.run.Skips++
	default:
		r.named++
	}
	if hasRoom(len(r.run.Tests), status) {
		r.run.Tests = append(r.run.Tests, Test{strings.Clone(suite), strings.Clone(name), status})
	} else if status == Passed {
		r.run.Unnamed++
	}
}

// hasRoom reports whether one more result is kept by name. Failures have room of their own,
// since a gate whose new failure was dropped would seem to fail only as it did before.
func hasRoom(kept int, status Status) bool {
	return kept < mostTests || status == Failed && kept < 2*mostTests
}

// addOnce is for runners that repeat a failure in their summary.
func (r *Reader) addOnce(suite, name string, status Status) {
	const recent = 2000
	if !slices.Contains(r.run.Tests[max(len(r.run.Tests)-recent, 0):], Test{suite, name, status}) {
		r.add(suite, name, status)
	}
}

// begin says that a runner has started, so that what others have named is not in its total.
func (r *Reader) begin() { r.named, r.skipped = 0, 0 }

// total takes a runner's own count of the tests that it has run and skipped, of which it may have named only some.
func (r *Reader) total(ran, skipped int) {
	r.run.Runner = true
	r.run.Unnamed += max(ran-r.named, 0)
	r.run.Skips += max(skipped-r.skipped, 0)
	r.begin()
}

var counted = pattern.New(`(\d+) ([a-z]+)`)

// counts reads a summary such as "1 failed, 2 passed".
func counts(summary string) map[string]int {
	found := map[string]int{}
	for _, match := range counted().FindAllStringSubmatch(summary, -1) {
		found[match[2]], _ = strconv.Atoi(match[1]) // one that is too large is the largest
	}
	return found
}

// End returns the results, once the command has ended.
func (r *Reader) End(exitCode int) Run {
	if len(r.partial) > 0 {
		r.endLine()
	}
	r.goTest.end(r)
	r.tap.end(r)
	if r.run.Ran() == 0 {
		r.readReports()
	}
	run := r.run
	run.ExitCode, run.Seconds = exitCode, time.Since(r.began).Seconds()
	if exitCode == 0 { // a runner that tries a test again names it twice
		run.Tests = slices.Concat(Without(run.With(Failed), run.With(Passed)), run.With(Passed), run.With(Skipped))
	}
	nothingToRun := run.Absent || exitCode == ExitNotFound || run.Runner && len(run.Tests) == 0
	run.Absent = exitCode != 0 && run.Ran() == 0 && nothingToRun
	return run
}
