package shell

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc"
)

const largestSpill = 64 << 20

// A capture gathers output in bounded memory: its start and end, and the whole in a file once it is long.
type capture struct {
	folder func() (string, error) // for that file

	mu   sync.Mutex
	live io.Writer // nil unless a call is following the output
	size int
	head []byte
	tail *proc.Tail // nil until the output is long
	file *os.File   // nil if it could not be written
}

func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live != nil && len(data) > 0 {
		_, _ = c.live.Write(data) // the result has it all the same
	}
	n := len(data)
	c.size += n
	if c.tail == nil {
		if c.head = append(c.head, data...); c.size <= tool.MaxOutput {
			return n, nil
		}
		data, c.head, c.tail = c.head, c.head[:tool.MaxOutput/2], proc.NewTail(tool.MaxOutput/2)
		if folder, err := c.folder(); err == nil {
			c.file, _ = os.CreateTemp(folder, "output-*.txt") // without it, both ends are still shown
		}
	}
	if c.file != nil && c.size-n < largestSpill {
		if _, err := c.file.Write(data); err != nil {
			_ = c.file.Close()
			c.file = nil
		}
	}
	_, _ = c.tail.Write(data)
	return n, nil
}

// take returns the output since the last take.
func (c *capture) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := string(c.head)
	if c.tail != nil {
		where := ""
		if c.file != nil {
			where = "; the full output, up to 64 MiB, is in " + c.file.Name()
			_ = c.file.Close()
		}
		text += fmt.Sprintf("\n[%d bytes left out%s]\n%s", c.size-tool.MaxOutput, where, c.tail)
	}
	c.size, c.head, c.tail, c.file = 0, nil, nil, nil
	return strings.ToValidUTF8(text, "\uFFFD")
}
