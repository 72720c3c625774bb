package shell

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
)

// A report is what the shell says of itself after each command.
type report struct {
	code    int
	dir     string
	exports string // shell text that sets the exported variables again
}

// A session is one running shell. One goroutine reads it until its tree is gone.
type session struct {
	process *proc.Process
	pipes   proc.Pipes
	mark    string // frames each report in the output
	reports chan report
	ended   chan struct{} // closed when all output has been read
}

func newSession(process *proc.Process, pipes proc.Pipes, output io.Writer) *session {
	s := &session{process: process, pipes: pipes, mark: rand.Text(), reports: make(chan report, 1), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		split(pipes.Out, []byte(s.mark), output, func(r report) {
			select {
			case s.reports <- r:
			default:
			}
		})
	}()
	return s
}

// script runs command, with no input, and then reports. Descriptor 9 keeps the way back open
// whatever the command redirects, and the mark is in two halves so that no trace can show it.
func (s *session) script(command string) string {
	printMark := fmt.Sprintf(`command printf '%%s%%s' %s %s`, s.mark[:8], s.mark[8:])
	// After a syntax error in eval, bash misreads the first word of the next line, so that line is blank.
	return fmt.Sprintf("\n"+`{ command eval %s; } </dev/null >&9 2>&9 9>&-; { command printf '%%s%%s%%d\0%%s\0' %s %s "$?" "$PWD"; export -p; %s; } >&9 2>/dev/null`+"\n",
		quote.Shell(command), s.mark[:8], s.mark[8:], printMark)
}

func (s *session) stop() {
	s.process.Stop()
	<-s.ended
	s.pipes.Close()
}

// split copies from to output, but for what stands between two marks.
func split(from io.Reader, mark []byte, output io.Writer, reported func(report)) {
	var pending []byte
	chunk, inside := make([]byte, 32<<10), false
	for {
		n, err := from.Read(chunk)
		pending = append(pending, chunk[:n]...)
		for {
			before, after, found := bytes.Cut(pending, mark)
			if !found {
				break
			}
			if inside {
				reported(parseReport(string(before)))
			} else {
				_, _ = output.Write(before)
			}
			pending, inside = after, !inside
		}
		if !inside {
			ready := max(len(pending)-len(mark), 0)
			for ready < len(pending) && (err != nil || !bytes.HasPrefix(mark, pending[ready:])) { // only what may begin a mark waits
				ready++
			}
			_, _ = output.Write(pending[:ready])
			pending = append(pending[:0], pending[ready:]...)
		}
		if err != nil {
			return
		}
	}
}

func parseReport(text string) (r report) {
	code, rest, _ := strings.Cut(text, "\x00")
	r.code, _ = strconv.Atoi(code)
	r.dir, r.exports, _ = strings.Cut(rest, "\x00")
	return r
}
