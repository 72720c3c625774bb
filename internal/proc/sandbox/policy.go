// Package sandbox confines the processes that work for a session: what they can write, read and reach.
// docs/SANDBOX.md is its manual.
//
// A [Policy] says what is allowed. A [Box] is a policy in use: any process that is started with its environment gets
// namespaces of its own from bubblewrap, with a warden as its keeper, and with its view of the files worked out afresh.
package sandbox

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Variable, set to anything but 0 or nothing, asks for the sandbox whatever the settings say.
const Variable = "HARNESS_SANDBOX"

// Ask returns env with a request for the sandbox.
func Ask(env []string) []string { return proc.Setenv(env, Variable+"=1") }

// Asked reports whether env has a request for the sandbox.
func Asked(env []string) bool {
	return !slices.Contains([]string{"", "0"}, proc.Getenv(env, Variable))
}

// Rules are the user's part of a policy. A path may start with ~, or be relative to the folder that is worked in.
type Rules struct {
	On                         bool
	Writable, Readable, Hidden []string
	AllowHosts                 []string // nil for an open network
	AgentEnv                   []string // the secret variables that every agent gets
	Keys                       []string // variables that are secret whatever their names
	Unread                     []string // what is wrong with each line of the sandbox's settings that was passed over
}

// A Policy is all that a sandbox allows.
type Policy struct {
	Rules
	Home  string   // the harness home
	Dir   string   // is worked in
	Env   []string // says where things are, so no project may have had a say in it
	Agent string   // as [Tenant] names it; empty for code that an agent wrote

	// Projects are more folders to work in, whose settings are protected as those of Dir are.
	Projects []string
	// Protected paths are read only, and must not come to exist. One that ends in a slash is a folder.
	Protected []string
	// Plain files and folders are read or written from outside, so no new link may stay in them.
	Plain []string
	// Layered folders take new files, which are thrown away. What they held stays read only, but for the names in Omitted.
	Layered, Omitted []string
	// Mounts show folders in other places.
	Mounts []Mount
	// PutBack is called when a box closes, for each protected path that was moved to kept. It restores what it knows
	// to be the user's, deletes that from kept, and reports whether there was any.
	PutBack []func(path, kept string) bool

	// Notify tells the user something, and Refused of a host that was not let through. Either may be nil.
	Notify  func(message string)
	Refused func(host string)
}

// A Mount shows the folder From at To.
type Mount struct {
	From, To string
	Writable bool
}

// A Tenant is an agent all of whose work is done by processes that it starts with its environment.
type Tenant interface {
	// SandboxName returns the name of its program, by which its needs are known.
	SandboxName() string
}

// Run is [proc.Run] in a sandbox of the command's own, or in none if p is nil.
func (p *Policy) Run(ctx context.Context, cmd proc.Command, stdin []byte, stdout, stderr io.Writer) (int, error) {
	if p == nil {
		return proc.Run(ctx, cmd, stdin, stdout, stderr)
	}
	box, err := Open(*p)
	if err != nil {
		return -1, err
	}
	defer box.Close()
	cmd.Env = box.Env(cmd.Env)
	return proc.Run(ctx, cmd, stdin, stdout, stderr)
}

// Grant returns p with more folders to write in.
func (p Policy) Grant(folders ...string) Policy {
	p.Writable = slices.Concat(p.Writable, folders)
	return p
}

// Share returns p with some files that are edited both inside and outside. One that is not in Dir is made writable.
func (p Policy) Share(files ...string) Policy {
	p.Plain = slices.Concat(p.Plain, files)
	for _, file := range files {
		if real, _ := resolve(file); !fspath.Within(file, p.Dir) && exists(real) {
			p = p.Grant(file)
		}
	}
	return p
}

func (p *Policy) notify(message string) {
	if p.Notify != nil {
		p.Notify(message)
	}
}

// path returns the absolute form of a path that may start with ~, or "" if there is no home for that.
func (p *Policy) path(path string) string {
	rest, inHome := strings.CutPrefix(path+"/", "~/")
	if !inHome {
		return fspath.Resolve(p.Dir, path)
	}
	if home := proc.UserHome(p.Env); filepath.IsAbs(home) {
		return filepath.Join(home, rest)
	}
	return ""
}

// folder returns the folder that a variable names, or else fallback, with more names joined to it.
func (p *Policy) folder(variable, fallback string, names ...string) string {
	base := proc.Getenv(p.Env, variable)
	if !filepath.IsAbs(base) {
		base = p.path(fallback)
	}
	if base == "" {
		return ""
	}
	return filepath.Join(append([]string{base}, names...)...)
}

func (p *Policy) config(name string) string { return p.folder("XDG_CONFIG_HOME", "~/.config", name) }
func (p *Policy) cache(name string) string  { return p.folder("XDG_CACHE_HOME", "~/.cache", name) }
func (p *Policy) data(name string) string   { return p.folder("XDG_DATA_HOME", "~/.local/share", name) }

// under returns the paths of some names in a folder. A slash at the end of a name stays.
func under(folder string, names ...string) (paths []string) {
	for _, name := range names {
		if folder != "" {
			paths = append(paths, folder+"/"+name)
		}
	}
	return paths
}
