//go:build unix

package keeper

import (
	"errors"
	"syscall"
	"time"
)

const (
	settle   = 50 * time.Millisecond // for what the program left to finish by itself, such as a tee
	grace    = time.Second           // from SIGTERM to SIGKILL
	patience = 3 * time.Second       // for what even SIGKILL does not end, such as another user's process
)

func init() {
	// Only a keeper has the marker, as it passes on no variable of its own. An emulator may reorder them.
	for _, variable := range syscall.Environ() {
		if variable == Marker {
			Keep()
			syscall.Exit(0)
		}
	}
}

// Keep is the whole life of a keeper. It must be called from an init, which has the main thread.
func Keep() {
	adoptOrphans()
	request, files, ok := receive()
	body := make([]byte, request.Value)
	if !ok || len(files) != 3 || !readFull(body) {
		return
	}
	pid, err := start(decodeSpec(body), files)
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		send(Failed, int(errno))
		return
	}
	// Not before the start, since a program inherits ignored signals.
	ignoreSignals(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	send(Started, pid)

	t := &tree{pid: pid, exited: make(chan struct{}), childless: make(chan struct{})}
	t.family = watchFamily(pid)
	stop := make(chan struct{})
	go t.reap()
	go awaitStop(stop)
	select {
	case <-stop:
	case <-t.exited:
		if t.goneWithin(settle) {
			return
		}
	}
	t.end()
}

func start(spec Spec, files []int) (int, error) {
	syscall.CloseOnExec(controlFD)
	for _, fd := range files {
		syscall.CloseOnExec(fd)
		defer syscall.Close(fd)
	}
	attr := &syscall.ProcAttr{
		Dir: spec.Dir, Env: spec.Env, Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal},
	}
	dieWithKeeper(attr.Sys)
	pid, err := syscall.ForkExec(spec.Path, spec.Argv, attr)
	// A script that was just written may still be open in another thread's fork.
	for tries := 0; errors.Is(err, syscall.ETXTBSY) && tries < 50; tries++ {
		time.Sleep(10 * time.Millisecond)
		pid, err = syscall.ForkExec(spec.Path, spec.Argv, attr)
	}
	return pid, err
}

type tree struct {
	pid       int
	family    *family
	exited    chan struct{} // closed when the program has exited
	childless chan struct{} // closed when the keeper has no child left
}

func (t *tree) reap() {
	defer close(t.childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		if pid == t.pid && !closed(t.exited) {
			code := status.ExitStatus()
			if status.Signaled() {
				code = 128 + int(status.Signal())
			}
			send(Exited, code)
			close(t.exited)
		}
	}
}

// awaitStop closes stop at the owner's word, or at its death.
func awaitStop(stop chan<- struct{}) {
	receive()
	close(stop)
}

func (t *tree) end() {
	t.signal(syscall.SIGTERM)
	t.signal(syscall.SIGCONT) // a stopped process can't act on SIGTERM
	if t.goneWithin(grace) {
		return
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		t.signal(syscall.SIGKILL)
		if t.goneWithin(time.Millisecond) {
			return
		}
	}
}

// signal reaches each descendant once, through its process group: a fork can
// slip past a list of pids, but not out of a group that is being signalled.
// The program has a session of its own, so these groups hold nobody else.
func (t *tree) signal(signal syscall.Signal) {
	sent := map[int]bool{}
	toGroup := func(group int) {
		if group > 1 && !sent[group] {
			sent[group] = true
			_ = syscall.Kill(-group, signal)
		}
	}
	members := t.family.members() // first, while parents still lead to their children
	toGroup(t.pid)
	for _, pid := range members {
		if group, err := syscall.Getpgid(pid); err == nil {
			toGroup(group)
		}
	}
}

func (t *tree) goneWithin(wait time.Duration) bool {
	timeout := time.After(wait)
	select {
	case <-t.childless:
	case <-timeout:
		return false
	}
	for t.family.hasStrays() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-timeout:
			return false
		}
	}
	return true
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
