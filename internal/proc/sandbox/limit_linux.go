package sandbox

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/warden"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A writeLimit is a sandbox that only says where its processes may write. They share the rest with the user:
// files to read, variables, sockets, the network, and the numbers of processes.
type writeLimit struct {
	bwrap    string
	policy   Policy
	writable []string
}

// WriteLimiter names what [LimitWrites] would use: "bubblewrap", or "Landlock" where that does not work, or "" for nothing.
func WriteLimiter(env, writable []string) string {
	switch {
	case newWriteLimit(env, writable) != nil:
		return "bubblewrap"
	case warden.CanLimitWrites():
		return "Landlock"
	}
	return ""
}

// CanLimitWrites reports whether there is a [WriteLimiter]. On most machines it need start no process to tell.
func CanLimitWrites(env, writable []string) bool {
	return warden.CanLimitWrites() || newWriteLimit(env, writable) != nil
}

// LimitWrites is for the built-in agent's unattended commands when nobody has asked for a [Box]. A process that start creates,
// with the environment that it is given, can write only at the given paths. The rest of this program is not bound.
func LimitWrites(env, writable []string, start func(env []string) error) error {
	if limit := newWriteLimit(env, writable); limit != nil {
		confined, release := proc.Confine(env, limit)
		defer release()
		return start(confined)
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // It is never unlocked, so the thread ends with this goroutine.
		err := warden.LimitThread(granted(writable))
		if err == nil {
			err = start(env)
		}
		done <- err
	}()
	return <-done
}

// granted returns where the paths lead, in order. It leaves out one that goes through a link which an earlier command could have made.
func granted(paths []string) []string {
	v := newView()
	if slices.Contains(paths, "/") {
		return []string{"/"}
	}
	v.grant(writable, paths, paths)
	return slices.Sorted(maps.Keys(v.rules))
}

// newWriteLimit returns nil where bubblewrap does not work, or could not be relied on.
func newWriteLimit(env, writable []string) *writeLimit {
	bwrap, err := proc.LookPath("bwrap", env)
	if err != nil {
		return nil
	}
	l := &writeLimit{bwrap: bwrap, policy: Policy{Env: env}, writable: granted(writable)}
	real, links := resolve(bwrap)
	mayBePlanted := slices.ContainsFunc(slices.AppendSeq([]string{real}, maps.Keys(links)), func(path string) bool { return fspath.Within(path, l.writable...) })
	// Root keeps its rights, with which only Landlock keeps it from mounting things anew.
	if mayBePlanted || os.Geteuid() == 0 && !warden.CanLimitWrites() || try(l.bwrap, sharedRoot()) != nil {
		return nil
	}
	return l
}

// sharedRoot returns bubblewrap's arguments for the user's own files and devices. It adds a user namespace unless it is run by root.
func sharedRoot() []string { return []string{"--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev"} }

// HasOwnPids implements [proc.Sandbox]. A command must be able to see and to end what a background job has started.
func (*writeLimit) HasOwnPids() bool { return false }

// StartKeeper implements [proc.Sandbox].
func (l *writeLimit) StartKeeper(_ string, _ proc.Command, control *os.File) (*os.Process, func() error, error) {
	args := sharedRoot()
	for i, path := range l.writable {
		if !fspath.Within(path, l.writable[:i]...) { // A file can't be renamed from one mount to another, so there are no more than are needed.
			args = append(args, "--dev-bind-try", path, path)
		}
	}
	var copied []*os.File
	for _, path := range l.policy.rootsSSHSettings() {
		if file, err := os.Open(path); err == nil { // What we can't read, ssh can't either.
			defer file.Close()
			args, copied = append(args, "--ro-bind-data", strconv.Itoa(warden.NextFD+1+len(copied)), path), append(copied, file)
		}
	}
	process, said, err := launch{bwrap: l.bwrap, args: args, marker: warden.LimitMarker, brief: l.writable, control: control, more: copied}.start()
	if err != nil {
		return nil, nil, err
	}
	output := &wardenOutput{file: said, notify: l.policy.notify}
	return process, func() error { return errors.Join(output.passOn(), said.Close()) }, nil
}
