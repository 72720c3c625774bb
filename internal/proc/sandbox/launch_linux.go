package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harnessd/harness/internal/proc/sandbox/warden"
)

// A launch is all that a warden is started with.
type launch struct {
	bwrap  string
	args   []string // for bubblewrap
	marker string
	brief  any

	control           *os.File
	sockets, lifeline *os.File   // nil where only writing is limited
	more              []*os.File // for bubblewrap, after [warden.NextFD]
}

// start returns bubblewrap's process, and the file that it and the warden print to.
func (l launch) start() (process *os.Process, said *os.File, err error) {
	self, selfErr := os.OpenFile("/proc/self/exe", unix.O_PATH, 0) // still there after an upgrade has replaced the file
	encoded, encodeErr := json.Marshal(l.brief)
	brief, briefErr := memoryFile(encoded)
	// On the command line they would be in every listing of processes.
	args, argsErr := memoryFile([]byte(strings.Join(l.args, "\x00") + "\x00"))
	said, saidErr := memoryFile(nil)
	defer func() { _, _, _ = self.Close(), brief.Close(), args.Close() }()
	if err = errors.Join(selfErr, encodeErr, briefErr, argsErr, saidErr); err == nil {
		process, err = os.StartProcess(l.bwrap, []string{"bwrap", "--args", fmt.Sprint(warden.NextFD), fmt.Sprint("/proc/self/fd/", warden.SelfFD)}, &os.ProcAttr{
			Dir: "/", Env: []string{l.marker, "GOMAXPROCS=1"}, Sys: &syscall.SysProcAttr{Setsid: true},
			Files: append([]*os.File{said, said, said, l.control, self, brief, l.sockets, l.lifeline, args}, l.more...),
		})
	}
	if err != nil {
		_ = said.Close()
	}
	return process, said, err
}

func memoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "sandbox")
	_, err = file.WriteAt(data, 0)
	return file, err
}

// A wardenOutput is what bubblewrap and the warden have printed.
type wardenOutput struct {
	file   *os.File
	notify func(string)

	mu    sync.Mutex
	read  int64
	fault error
}

// passOn gives the user the notices that are new, and returns the first line that was none.
func (o *wardenOutput) passOn() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	printed, _ := io.ReadAll(io.NewSectionReader(o.file, o.read, 1<<20)) // it is in memory
	o.read += int64(len(printed))
	for line := range bytes.Lines(printed) {
		var notice string
		if json.Unmarshal(line, &notice) == nil {
			o.notify(notice)
		} else if o.fault == nil {
			o.fault = fmt.Errorf("%w: %s", ErrUnavailable, bytes.TrimSpace(line))
		}
	}
	return o.fault
}
