//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/harnessd/harness/internal/proc/keeper"
)

// A tree is held by a keeper at the other end of control.
type tree struct{ control *os.File }

func (p *Process) start(path string, cmd Command, stdio Stdio, null *os.File) error {
	keeperProcess, err := p.startKeeper(stdio, null)
	if err != nil {
		return fmt.Errorf("no keeper for it: %w", err)
	}
	// If the keeper has died, the read says so.
	_, _ = p.control.Write(keeper.Spec{Path: path, Dir: cmd.Dir, Terminal: stdio.Terminal, Env: cmd.Env, Argv: cmd.Argv}.Encode())
	reply := p.receive()
	if reply.Kind != keeper.Started {
		_ = p.control.Close()
		_, _ = keeperProcess.Wait()
		return startError(reply)
	}
	p.pid = reply.Value
	go p.watch(keeperProcess)
	return nil
}

func (p *Process) startKeeper(stdio Stdio, null *os.File) (*os.Process, error) {
	self := "/proc/self/exe" // still there after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	process, err := os.StartProcess(self, []string{keeper.Name}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{keeper.Marker, "GOMAXPROCS=1"},
		Files: []*os.File{null, null, null, theirs, stdio.In, stdio.Out, stdio.Err},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	p.control = ours
	return process, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // so that waiting holds no thread
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "owner"), nil
}

func startError(reply keeper.Message) error {
	switch errno := syscall.Errno(reply.Value); {
	case reply.Kind != keeper.Failed:
		return errors.New("its keeper died")
	case errno == syscall.E2BIG:
		return ErrTooLong
	case errno == syscall.ENOENT:
		return fmt.Errorf("%w: check the interpreter on its #! line, and that the line does not end in CRLF", ErrNotFound)
	case errno == syscall.ENOEXEC:
		return fmt.Errorf("%w: a script needs a first line such as #!/bin/sh", errno)
	default:
		return errno
	}
}

// receive returns the zero message once the keeper has gone.
func (p *Process) receive() keeper.Message {
	var b [keeper.MessageSize]byte
	if _, err := io.ReadFull(p.control, b[:]); err != nil {
		return keeper.Message{}
	}
	return keeper.Decode(b)
}

func (p *Process) watch(keeperProcess *os.Process) {
	defer close(p.done)
	p.code = 128 + int(syscall.SIGKILL)
	for message := p.receive(); message.Kind == keeper.Exited; message = p.receive() {
		p.code = message.Value
	}
	_ = p.control.Close()
	if state, err := keeperProcess.Wait(); err == nil && !state.Success() {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // the keeper was killed: end what can still be reached
	}
}

func (p *Process) stop() {
	_, _ = p.control.Write(keeper.Message{Kind: keeper.Stop}.Encode()) // fails only once the tree is gone
}

// readNow reads what file holds without waiting for more.
func readNow(file *os.File, b []byte) (n int) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	return max(n, 0)
}

func shellArgv(line string) []string { return []string{"/bin/sh", "-c", "--", line} }
