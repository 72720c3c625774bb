package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/warden"
)

// mostArguments leaves room, below the 9,000 that bubblewrap takes, for those that are not mounts.
const mostArguments = 8970

var working sync.Map // the paths of the bubblewraps that have made a sandbox

// Available returns where bubblewrap is, or says why this machine can't make a sandbox, and the cure.
func Available(env []string) (string, error) {
	bwrap, err := proc.LookPath("bwrap", env)
	if err != nil {
		return "", errors.New("bubblewrap is not installed: install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`")
	}
	if _, known := working.Load(bwrap); known {
		return bwrap, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	trial := exec.CommandContext(ctx, bwrap, append(namespaces(), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":")...)
	trial.Env = []string{}
	if said, err := trial.CombinedOutput(); err != nil {
		return "", fmt.Errorf("bubblewrap can't make its namespaces (%s): allow user namespaces, with `sudo sysctl user.max_user_namespaces=10000`, "+
			"on Ubuntu with AppArmor's profile bwrap-userns-restrict, or in a container with its own settings", cmp.Or(string(bytes.TrimSpace(said)), err.Error()))
	}
	working.Store(bwrap, true)
	return bwrap, nil
}

func namespaces() []string {
	args := []string{"--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL"}
	if os.Geteuid() == 0 { // without it, root can't make the namespace of an agent's own sandbox
		args = append(args, "--cap-add", "CAP_SETFCAP")
	}
	return args
}

// mountArgs returns bubblewrap's arguments for a view, and the files that have a mount of their own.
func (b *Box) mountArgs(v *view) (args []string, files map[string]os.FileInfo) {
	args, files = []string{"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}, map[string]os.FileInfo{}
	// Bubblewrap reads the whole table of mounts again for each bind, so the new folders that hold none come after those.
	var late []string
	holdsMore := map[string]bool{}
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(v.rules)), maps.Keys(v.links)) {
		_, folder := v.at(filepath.Dir(path))
		holdsMore[folder] = true
	}
	for _, path := range slices.Sorted(maps.Keys(v.rules)) {
		r := v.rules[path]
		above, _ := v.at(filepath.Dir(path))
		info, err := os.Lstat(path)
		isGone := above.access == hidden || above.access == emptied
		switch {
		case r.from != "" && r.access == writable:
			args = append(args, "--bind", r.from, path)
		case r.from != "":
			args = append(args, "--ro-bind", r.from, path)
		case err != nil || info.Mode().Type() == os.ModeSymlink: // a link here has only just been made
			continue
		case r.access == writable:
			args = append(args, "--bind-try", path, path)
		case r.access == readable && above.access == readable, r.access == hidden && isGone:
			continue
		case r.access == readable:
			args = append(args, "--ro-bind-try", path, path)
		case !info.IsDir() && above.access == writable: // were it empty, git would take that for a change
			args = append(args, "--ro-bind", os.DevNull, path)
		case !info.IsDir():
			args = append(args, "--ro-bind", b.emptyFile(), path)
		case !holdsMore[path] && r.access == emptied:
			late = append(late, "--tmpfs", path)
		case !holdsMore[path]:
			args = append(args, "--ro-bind", b.emptyFolder(), path)
		case r.access == emptied:
			args = append(args, "--tmpfs", path)
		default:
			args, late = append(args, "--tmpfs", path), append(late, "--remount-ro", path)
		}
		if err == nil && info.Mode().IsRegular() && above.access == writable && r.from == "" && !slices.Contains(v.watch.StandIns, path) {
			files[path] = info
		}
	}
	for _, link := range slices.Sorted(maps.Keys(v.links)) {
		if v.is(link, emptied) || v.is(link, hidden) {
			args = append(args, "--symlink", v.links[link], link)
		}
	}
	return append(args, late...), files
}

// StartKeeper implements [proc.Sandbox].
func (b *Box) StartKeeper(path string, cmd proc.Command, control *os.File) (*os.Process, func() error, error) {
	v := b.view(path, cmd.Env)
	if err := b.standIns.Hold(v.standIns); err != nil {
		return nil, nil, err
	}
	args, files := b.mountArgs(v)
	if len(args) > mostArguments {
		return nil, nil, fmt.Errorf("%w: its settings stand for more paths than bubblewrap can guard, which is about %d. In sandbox.hidden, name folders and not the files in them",
			ErrUnavailable, mostArguments/3)
	}
	if b.policy.AllowHosts != nil {
		args = append(args, "--unshare-net")
	} else if !warden.ScopesSockets() && b.policy.Agent != "" && b.once("abstract sockets") {
		b.policy.notify("Before Linux 6.12, abstract sockets such as X11's can be reached from a sandbox whose network is open. Set sandbox.allow_hosts to close them off.")
	}
	v.watchMounts()
	own, sockets, err := newLoopback()
	if err != nil {
		return nil, nil, err
	}
	process, said, err := b.startWarden(args, v.watch, control, sockets)
	_ = sockets.Close()
	if err != nil {
		return nil, nil, errors.Join(err, own.warden.Close())
	}
	closeWayOut, output := func() {}, &wardenOutput{file: said, notify: b.policy.notify}
	b.sweepers.Store(own, func() {
		own.sweep()
		_ = output.passOn() // it is returned again at the end
	})
	ended := func() error {
		b.sweepers.Delete(own)
		_ = own.warden.Close()
		closeWayOut()
		return b.conclude(v, files, output)
	}
	if err = b.standIns.Insure(); err == nil && b.policy.AllowHosts == nil { // It is done while bubblewrap is at work.
		return process, ended, nil
	}
	if err == nil {
		closeWayOut, err = b.openWayOut(own)
	}
	if err != nil {
		_ = syscall.Kill(-process.Pid, syscall.SIGKILL) // the warden is in its group, and has started nothing
		_, _ = process.Wait()
		return nil, nil, cmp.Or(ended(), err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loopback = own
	return process, ended, nil
}

// startWarden returns bubblewrap's process, and the file that it and the warden print to.
func (b *Box) startWarden(args []string, watch warden.Watch, control, sockets *os.File) (process *os.Process, said *os.File, err error) {
	self, selfErr := os.OpenFile("/proc/self/exe", unix.O_PATH, 0) // still there after an upgrade has replaced the file
	encoded, encodeErr := json.Marshal(watch)
	watchFile, watchErr := memoryFile(encoded)
	// On the command line they would be in every listing of processes.
	argsFile, argsErr := memoryFile([]byte(strings.Join(append(namespaces(), args...), "\x00") + "\x00"))
	said, saidErr := memoryFile(nil)
	lifeline, lifelineErr := b.standIns.Lifeline()
	defer func() { _, _, _ = self.Close(), watchFile.Close(), argsFile.Close() }()
	if err = errors.Join(selfErr, encodeErr, watchErr, argsErr, saidErr, lifelineErr); err == nil {
		process, err = os.StartProcess(b.bwrap, []string{"bwrap", "--args", fmt.Sprint(warden.NextFD), fmt.Sprint("/proc/self/fd/", warden.SelfFD)}, &os.ProcAttr{
			Dir: "/", Env: []string{warden.Marker, "GOMAXPROCS=1"}, Sys: &syscall.SysProcAttr{Setsid: true},
			Files: []*os.File{said, said, said, control, self, watchFile, sockets, lifeline, argsFile},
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

// conclude passes on the warden's notices, and returns what else was printed. It sweeps again, for a warden that was killed.
func (b *Box) conclude(v *view, files map[string]os.FileInfo, output *wardenOutput) error {
	defer output.file.Close()
	err := output.passOn()
	for _, notice := range v.watch.Sweep() {
		b.policy.notify(notice)
	}
	for path, was := range files {
		if now, _ := os.Lstat(path); !os.SameFile(was, now) && !leadsTo(b.policy.stateFile(), path) {
			b.policy.notify(path + " was replaced from outside while a sandboxed program ran, and the sandbox did not guard the new file from that program: check it.")
		}
	}
	return err
}
