package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
)

// An app is what every command works with.
type app struct {
	ctx      context.Context // ends on a signal, or when stdout can't be written
	cancel   context.CancelFunc
	dir      string
	list     string // from --tasks
	sandbox  bool   // from --sandbox
	scope    scope.Scope
	service  *local.Service
	door     *guests.Door // nil unless other terminals can come to the service
	out, err io.Writer    // they drop the colours that are not wanted
	asJSON   bool
	lost     error    // the first write to stdout that failed
	ignored  sync.Map // the params that have been warned of
}

func (a *app) start(ctx context.Context) (err error) {
	a.ctx, a.cancel = context.WithCancel(remote.OnIgnored(ctx, a.warnOfIgnored))
	a.out, a.err = styledWriter(os.Stdout), styledWriter(os.Stderr)
	if a.dir != "" {
		if err := os.Chdir(a.dir); err != nil {
			return misuse("--dir: %v", err)
		}
	}
	if a.sandbox { // in the process, since the daemons that harness web runs inside itself take their scopes from there
		if err := os.Setenv(sandbox.Variable, "1"); err != nil {
			return err
		}
	}
	if a.scope, err = scope.FromProcess("."); err != nil {
		return err
	}
	if a.list != "" {
		a.scope.Env = proc.Setenv(a.scope.Env, loop.ListVariable+"="+a.list)
	}
	a.dir, a.service = a.scope.Dir, local.Start(a.scope)
	return nil
}

func (a *app) close() error {
	if a.service == nil {
		return nil
	}
	defer a.cancel()
	if a.door != nil {
		defer a.door.Close()
	}
	if errors.Is(a.lost, syscall.EPIPE) { // as under head: the reader has all that it wants
		a.lost = nil
	}
	return errors.Join(a.service.Close(), a.lost)
}

func styledWriter(file *os.File) io.Writer {
	if os.Getenv("NO_COLOR") != "" {
		return &colorprofile.Writer{Forward: file, Profile: colorprofile.NoTTY}
	}
	return colorprofile.NewWriter(file, os.Environ())
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// hasScreen reports whether a full-screen interface can be shown.
func hasScreen() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
}

// watchesOnScreen reports whether a run is shown in the full-screen interface, and not as lines.
func (a *app) watchesOnScreen(plain bool) bool {
	return hasScreen() && !plain && !a.asJSON && os.Getenv("CI") == ""
}

// screenWidth is 0 if stdout is not a terminal.
func screenWidth() int {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return max(width, 0)
}

// print writes harmless text to stdout. Work whose output is lost is stopped.
func (a *app) print(text string) {
	if _, err := io.WriteString(a.out, text); err != nil && a.lost == nil {
		a.lost = fmt.Errorf("writing the output: %w", err)
		a.cancel()
	}
}

func (a *app) println(lines ...string) {
	for _, line := range lines {
		a.print(line + "\n")
	}
}

// printf writes a line whose arguments may be untrusted.
func (a *app) printf(format string, args ...any) { a.println(show.Text(fmt.Sprintf(format, args...))) }

// note writes harmless lines to stderr.
func (a *app) note(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(a.err, line)
	}
}

func (a *app) warn(message string) { a.note(show.Warn("! " + show.Line(message))) }

// warnOfIgnored says, once for each, which parts of a request had no effect.
func (a *app) warnOfIgnored(pid int, names []string) {
	for _, name := range names {
		if _, warned := a.ignored.LoadOrStore(name, true); !warned {
			a.warn(fmt.Sprintf("the host in process %d ignored %q, so that had no effect. It may be of another release: "+
				"once its work is done, end it with harness hosts stop", pid, name))
		}
	}
}

func (a *app) printJSON(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	a.print(show.JSON(line.Bytes()))
	return err
}

// printList prints a listing as the daemon gives its own: an object, to which more can be added, with a list that is never null.
func printList[T any](a *app, name string, items []T) error {
	return a.printJSON(map[string][]T{name: append([]T{}, items...)})
}

func (a *app) table(header string, right ...int) *show.Table {
	return &show.Table{Header: strings.Split(header, ","), Right: right, Width: screenWidth()}
}

func (a *app) jsonFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON, one value a line")
	return cmd
}

// resolve reads the settings anew, and warns of what in them is passed over.
func (a *app) resolve() *settings.Resolved {
	resolved := settings.Resolve(a.scope)
	if s, err := resolved.User(); err == nil {
		for _, warning := range s.Warnings {
			a.warn(warning.Error())
		}
	}
	return resolved
}

// sandboxPolicy is for a process that belongs to no session. It returns nil if the sandbox is off.
func (a *app) sandboxPolicy(s *settings.Settings) *sandbox.Policy {
	rules := s.SandboxRules()
	if !rules.On && !sandbox.Asked(a.scope.Env) {
		return nil
	}
	return &sandbox.Policy{Rules: rules, Home: a.scope.Home, Env: a.scope.Env}
}
