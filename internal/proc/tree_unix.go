//go:build unix

package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/harnessd/harness/internal/proc/keeper"
)

// A tree is held by a keeper at the other end of control.
type tree struct {
	keeper  *os.Process
	control *os.File
	ended   func() error // nil outside a sandbox
}

func (p *Process) start(path string, cmd Command, stdio Stdio) error {
	request := keeper.Spec{Path: path, Dir: cmd.Dir, Terminal: stdio.Terminal, Env: cmd.Env, Argv: cmd.Argv}.Encode()
	if !cmd.Spare || !p.takeSpare(request, stdio) {
		var err error
		if cmd.sandbox != nil {
			p.tree, err = startConfinedKeeper(path, cmd)
		} else {
			p.tree, err = startKeeper()
		}
		if err != nil {
			return fmt.Errorf("no keeper for it: %w", err)
		}
		if err := p.send(request, stdio); err != nil {
			return cmp.Or(p.dismiss(), fmt.Errorf("its keeper can't be reached: %w", err))
		}
	}
	reply := p.receive()
	if reply.Kind != keeper.Started {
		return cmp.Or(p.dismiss(), startError(reply))
	}
	p.pid = reply.Value
	if cmd.sandbox != nil { // whose processes have numbers of their own
		p.pid = p.keeper.Pid
		if stdio.Terminal {
			p.pid = firstChild(firstChild(p.pid))
		}
	}
	go p.watch()
	return nil
}

// takeSpare gives the request to a spare keeper, and reports whether there was one alive.
func (p *Process) takeSpare(request []byte, stdio Stdio) bool {
	taken := offered.Swap(nil)
	if taken == nil {
		return false
	}
	var err error
	if p.tree, err = taken.started(); err != nil {
		return false
	}
	if err = p.send(request, stdio); err != nil {
		_ = p.dismiss()
	}
	return err == nil
}

// send passes the program's files with the head of the request, for which a new socket always has room.
func (t tree) send(request []byte, stdio Stdio) error {
	head, body := request[:keeper.MessageSize], request[keeper.MessageSize:]
	files := syscall.UnixRights(int(stdio.In.Fd()), int(stdio.Out.Fd()), int(stdio.Err.Fd()))
	if err := syscall.Sendmsg(int(t.control.Fd()), head, files, nil, 0); err != nil {
		return err
	}
	_, err := t.control.Write(body)
	return err
}

// dismiss ends a keeper that has no program. The error says why its sandbox could not be made.
func (t tree) dismiss() error {
	_ = t.control.Close()
	_, _ = t.keeper.Wait()
	if t.ended == nil {
		return nil
	}
	return t.ended()
}

func startConfinedKeeper(path string, cmd Command) (tree, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return tree{}, err
	}
	defer theirs.Close()
	process, ended, err := cmd.sandbox.StartKeeper(path, cmd, theirs)
	if err != nil {
		return tree{}, errors.Join(err, ours.Close())
	}
	return tree{keeper: process, control: ours, ended: ended}, nil
}

// firstChild returns the oldest child of a process on Linux, or the process itself if it has none left.
func firstChild(pid int) int {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	_, _ = fmt.Sscan(string(children), &pid)
	return pid
}

func startKeeper() (tree, error) {
	self := "/proc/self/exe" // still there after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return tree{}, err
		}
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return tree{}, err
	}
	defer null.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return tree{}, err
	}
	defer theirs.Close()
	process, err := os.StartProcess(self, []string{keeper.Name}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{keeper.Marker, "GOMAXPROCS=1"},
		Files: []*os.File{null, null, null, theirs},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return tree{}, errors.Join(err, ours.Close())
	}
	return tree{keeper: process, control: ours}, nil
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

func (p *Process) watch() {
	defer p.noteGone()
	p.code = 128 + int(syscall.SIGKILL)
	for message := p.receive(); message.Kind == keeper.Exited; message = p.receive() {
		p.code = message.Value
	}
	_ = p.control.Close()
	state, err := p.keeper.Wait()
	if p.ended != nil {
		_ = p.ended() // the sandbox did start, and the system has ended all that was in it
	} else if err == nil && !state.Success() {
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
