package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/warden"
)

// mostArguments leaves room, below the 9,000 that bubblewrap takes, for those that are not mounts.
const mostArguments = 8970

var working sync.Map // the command lines with which bubblewrap has made a sandbox

// Available returns where bubblewrap is, or says why this machine can't make a sandbox, and the cure.
func Available(env []string) (string, error) {
	bwrap, err := proc.LookPath("bwrap", env)
	if err != nil {
		return "", errors.New("bubblewrap is not installed: install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`")
	}
	if err := try(bwrap, append(namespaces(), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")); err != nil {
		return "", fmt.Errorf("bubblewrap can't make its namespaces (%w): allow user namespaces, with `sudo sysctl user.max_user_namespaces=10000`, "+
			"on Ubuntu with AppArmor's profile bwrap-userns-restrict, or in a container with its own settings", err)
	}
	return bwrap, nil
}

// try returns what bubblewrap says if it can't make a sandbox with these arguments.
func try(bwrap string, args []string) error {
	line := fmt.Sprint(bwrap, args)
	if _, known := working.Load(line); known {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	trial := exec.CommandContext(ctx, bwrap, append(args, "/bin/sh", "-c", ":")...)
	trial.Env = []string{}
	if said, err := trial.CombinedOutput(); err != nil {
		return errors.New(cmp.Or(string(bytes.TrimSpace(said)), err.Error()))
	}
	working.Store(line, true)
	return nil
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

// HasOwnPids implements [proc.Sandbox].
func (*Box) HasOwnPids() bool { return true }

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
	lifeline, err := b.standIns.Lifeline()
	if err != nil {
		return nil, nil, err
	}
	own, sockets, err := newLoopback()
	if err != nil {
		return nil, nil, err
	}
	process, said, err := launch{
		bwrap: b.bwrap, args: append(namespaces(), args...), marker: warden.Marker, brief: v.watch, control: control, sockets: sockets, lifeline: lifeline,
	}.start()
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
