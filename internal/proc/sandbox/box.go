package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/standin"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/redact"
)

// ErrUnavailable is wrapped by the error for a sandbox that can't be had.
var ErrUnavailable = errors.New("the sandbox was asked for, and can't be had")

// A Box is a policy in use. Many goroutines may use it.
type Box struct {
	policy  Policy
	bwrap   string
	needs   needs
	caches  []string
	mounts  []Mount
	folder  string   // its own, for as long as it is open
	inUse   *os.File // has the lock on folder
	marked  []string
	release func()
	opening *view // of an agent, for its tools that work from outside

	told     sync.Map
	sweepers sync.Map // a func() for each process that is running
	refusals atomic.Int32

	standIns standin.Set

	mu       sync.Mutex
	loopback *loopback // of the process that was started last
}

// Open makes a box, which must be closed once its processes have ended.
func Open(p Policy) (*Box, error) {
	b := &Box{policy: p}
	var err error
	if b.bwrap, err = p.Check(); err != nil {
		return nil, err
	}
	if b.folder, b.inUse, err = makeFolder(); err != nil {
		return nil, fmt.Errorf("%w: it needs a temporary folder: %w", ErrUnavailable, err)
	}
	b.needs, b.caches = p.ownNeeds(), p.caches(true)
	b.marked, b.release = proc.Confine(nil, b)
	// An agent's stand-ins are there before its first turn's snapshot, so that they are no part of that turn.
	if err = b.prepare(); err == nil && p.Agent != "" {
		b.opening = b.view("", p.Env)
		err = errors.Join(b.standIns.Hold(b.opening.standIns), b.standIns.Insure())
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return b, nil
}

// Check returns where bubblewrap is, or the reason why the policy can't be used.
func (p *Policy) Check() (bwrap string, err error) {
	if len(p.Unread) > 0 { // it may have been meant to hide or to refuse something
		return "", fmt.Errorf("%w: %s; mend or remove that line", ErrUnavailable, p.Unread[0])
	}
	if bwrap, err = Available(p.Env); err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for _, folder := range append([]string{p.Dir}, p.Projects...) {
		if real, _ := resolve(folder); leadsTo(p.path("~"), real) {
			return "", fmt.Errorf("%w: %s holds your home folder, all of which would be writable; work in a project's folder", ErrUnavailable, folder)
		}
	}
	return bwrap, nil
}

// prepare makes the folders and files that are mounted.
func (b *Box) prepare() error {
	err := errors.Join(os.Mkdir(b.Temp(), 0o700), os.WriteFile(b.emptyFile(), nil, 0o400), os.Mkdir(b.emptyFolder(), 0o500))
	for _, folder := range slices.Concat(b.needs.state, b.needs.private, b.needs.apart) {
		if folder != "" {
			err = errors.Join(err, os.MkdirAll(folder, 0o700))
		}
	}
	for _, folder := range b.needs.layered {
		if folder != "" && !fspath.Within(folder, b.policy.Dir) { // there, it gets a stand-in
			err = errors.Join(err, os.MkdirAll(folder, 0o700))
		}
	}
	for _, folder := range b.needs.apart {
		own := filepath.Join(b.policy.Home, "sandbox", "caches", filepath.Base(folder))
		err, b.mounts = errors.Join(err, os.MkdirAll(own, 0o700)), append(b.mounts, Mount{From: own, To: folder, Writable: true})
	}
	for i, path := range b.needs.copied {
		own, copyTo := filepath.Join(b.folder, strconv.Itoa(i)), copyFile
		if strings.HasSuffix(path, "/") {
			copyTo = b.copyFolder
		}
		err, b.mounts = errors.Join(err, copyTo(path, own)), append(b.mounts, Mount{From: own, To: path, Writable: true})
	}
	return err
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) { // a mount needs something to go on
		data = []byte("{}\n")
		err = os.WriteFile(from, data, 0o600)
	}
	return errors.Join(err, os.WriteFile(to, data, 0o600))
}

// copyFolder copies the settings and instructions, leaves out databases and locks, and shows the folders that are not state read only.
func (b *Box) copyFolder(from, to string) error {
	entries, err := os.ReadDir(from)
	err = errors.Join(err, os.Mkdir(to, 0o700))
	for _, entry := range entries {
		path, own := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		switch info, statErr := os.Stat(path); {
		case statErr != nil || slices.Contains(b.needs.state, path):
		case entry.Type() == fs.ModeSymlink:
			real, _ := resolve(path)
			err = errors.Join(err, os.Symlink(real, own))
		case info.IsDir():
			b.mounts = append(b.mounts, Mount{From: path, To: path})
		case matchesAny([]string{"*.json", "*.md"}, entry.Name()):
			err = errors.Join(err, copyFile(path, own))
		}
	}
	return err
}

// Policy returns what the box allows.
func (b *Box) Policy() Policy { return b.policy }

// Temp returns the box's temporary folder, which has the same path inside.
func (b *Box) Temp() string { return filepath.Join(b.folder, "tmp") }

func (b *Box) emptyFile() string { return filepath.Join(b.folder, "empty") }

func (b *Box) emptyFolder() string { return filepath.Join(b.folder, "bare") }

// Close removes what the box has made. No process can be started in it afterwards.
func (b *Box) Close() {
	b.release()
	var removals sync.WaitGroup
	defer removals.Wait()
	removals.Go(func() {
		b.standIns.Release()
		b.policy.putBack()
	})
	_ = fspath.RemoveFolder(b.folder) // what stays is in the system's temporary folder
	_ = b.inUse.Close()
}

// Sweep takes back now what no mount could prevent, as the end of each process does.
func (b *Box) Sweep() {
	for _, sweep := range b.sweepers.Range {
		sweep.(func())() //nolint:forcetypeassert // it holds nothing else
	}
}

// Of returns the box that env is for, or nil.
func Of(env []string) *Box {
	sandbox, _ := proc.SandboxOf(env) // one that is closed starts nothing
	box, _ := sandbox.(*Box)
	return box
}

// Env returns env for a process in the box: without the secrets that it has no need of, but for the variables in kept.
func (b *Box) Env(env []string, kept ...string) []string {
	if b.policy.Agent != Builtin {
		env = b.WithoutSecrets(env, kept...)
	}
	env = proc.Unsetenv(env, Variable, "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "TMP", "TEMP")
	env = proc.Setenv(env, append([]string{"TMPDIR=" + b.Temp()}, b.marked...)...)
	if b.policy.AllowHosts == nil {
		return env
	}
	const ownLoopback = "localhost,127.0.0.1,::1"
	proxy := fmt.Sprint("http://127.0.0.1:", proxyPort)
	return proc.Setenv(proc.Unsetenv(env, "ALL_PROXY", "all_proxy"), "NODE_USE_ENV_PROXY=1",
		"HTTP_PROXY="+proxy, "http_proxy="+proxy, "HTTPS_PROXY="+proxy, "https_proxy="+proxy, "NO_PROXY="+ownLoopback, "no_proxy="+ownLoopback)
}

// WithoutSecrets is the part of [Box.Env] that the built-in agent does itself, for what it starts.
func (b *Box) WithoutSecrets(env []string, kept ...string) []string {
	return slices.DeleteFunc(append([]string{}, env...), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return b.policy.isSecret(entry) && !slices.Contains(kept, name) && !matchesAny(b.needs.variables, name)
	})
}

// isSecret spares a proxy's password, without which nothing could be reached.
func (p *Policy) isSecret(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains(p.Keys, name) || len(redact.In(entry)) > 0 && !strings.HasSuffix(strings.ToUpper(name), "_PROXY")
}

// CheckFile returns an error if a process in the box could not read a file, or write it. It is for a tool that works from outside.
func (b *Box) CheckFile(path string, write bool) error {
	real, links := resolve(path)
	r, _ := b.opening.at(real)
	system := slices.ContainsFunc(slices.AppendSeq([]string{real}, maps.Keys(links)), func(path string) bool { return fspath.Within(path, "/proc", "/dev") })
	switch {
	case r.access == hidden || r.from != "" || system || real == "":
		return fmt.Errorf("the sandbox hides %s", path)
	case r.access == emptied:
		return fmt.Errorf("each command has its own %s in the sandbox: use %s for temporary files", filepath.Dir(real), b.Temp())
	case write && r.access != writable:
		return fmt.Errorf("%s is read only in the sandbox", path)
	}
	return nil
}

// HidesUsersText is [Box.CheckFile] for the user's own instructions, skills and sub-agents, and for what they link to or import.
// Their Markdown is the built-in agent's to read, though the folders that hold it are hidden for the logins there.
func (b *Box) HidesUsersText(path string) bool {
	real, _ := resolve(path)
	for _, folder := range []string{b.policy.Home, b.policy.claudeFolder()} {
		if folder, _ = resolve(folder); folder != "" && fspath.Within(real, folder) && strings.EqualFold(filepath.Ext(real), ".md") {
			return false
		}
	}
	return b.CheckFile(path, false) != nil
}

// once reports whether the box has not yet said something.
func (b *Box) once(what string) bool {
	_, told := b.told.LoadOrStore(what, true)
	return !told
}

func enteredFile(home, project string) string {
	real, _ := resolve(project)
	return filepath.Join(home, "sandbox", "entered", fmt.Sprintf("%.8x", sha256.Sum256([]byte(real))))
}

// NoteEntry records for good that a sandboxed agent may have written in a project.
func NoteEntry(home, project string) error {
	file := enteredFile(home, project)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
}

// WasEntered reports whether [NoteEntry] has been called for a project, or for a folder above it.
func WasEntered(home, project string) bool {
	return exists(enteredFile(home, project)) || project != filepath.Dir(project) && WasEntered(home, filepath.Dir(project))
}

// DialLoopback connects to a port on the loopback of the process that was last started with env, in a sandbox or not.
func DialLoopback(ctx context.Context, env []string, port string) (net.Conn, error) {
	if b := Of(env); b != nil {
		b.mu.Lock()
		own := b.loopback
		b.mu.Unlock()
		if number, err := strconv.Atoi(port); own != nil && err == nil {
			return own.connect(number)
		}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
}
