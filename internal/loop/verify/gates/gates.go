// Package gates runs the commands that decide whether an agent's work stands.
package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git/gitignore"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// HookName is the name of the gate that gates.precommit_hook adds.
const HookName = "pre-commit hook"

// ErrCannotRun is wrapped by the error for a gate that is switched on and can't be started.
var ErrCannotRun = errors.New("a gate that is switched on can't be run")

// A Suite is a project's gates, ready to run in one folder.
type Suite struct {
	Settings  config.Gates
	Dir       string
	Env       []string
	Changed   []string // the task's files, relative to Dir with slashes
	Verify    []string // the task's own commands
	Hook      string   // the repository's pre-commit hook, for gates.precommit_hook
	HookDir   string   // where git would run it
	HookIndex string   // an index that has the change staged
	Scratch   string   // a folder for files that the runners are given
	Secrets   redact.Secrets

	Sandbox *sandbox.Policy // nil for none
	AsHook  proc.Runner     // runs Hook, if the sandbox must let it use git

	Turn chan struct{} // if it is not nil, the gates only run while they hold its one place

	// Read gets the results of each gate but the hook and the syntax check, and reports whether to go on though it failed.
	Read func(line string, run results.Run) bool

	Started  func(command string)
	Finished func(protocol.GateReport)
	Notify   func(level protocol.Level, message string)
}

// Any reports whether the settings hold anything that checks a task's work.
func Any(s config.Gates) bool {
	return len(s.Commands) > 0 || s.Prek.Enabled || s.PrecommitHook || s.Judge.Enabled || s.Review.Enabled
}

type gate struct {
	name    string
	command proc.Command
	tests   bool // it may run some
	run     proc.Runner
}

// Run runs the gates. An error means that there is no verdict.
func (s Suite) Run(ctx context.Context) error {
	all := s.projectGates()
	if s.Settings.Syntax.Enabled {
		syntax, cleanUp := s.syntaxGates()
		defer cleanUp()
		all = append(syntax, all...)
	}
	for _, line := range s.Verify {
		all = append(all, s.shellGate(line))
	}
	return s.runEach(ctx, all)
}

// RunOnly runs some of the gates that [Suite.Read] was told of, each line as rewrite has it.
func (s Suite) RunOnly(ctx context.Context, lines []string, rewrite func(string) string) error {
	var all []gate
	for _, line := range lines {
		g := s.shellGate(rewrite(line))
		if prek := s.prekGate(); s.Settings.Prek.Enabled && line == prek.name {
			g = prek
		}
		g.name = line
		all = append(all, g)
	}
	return s.runEach(ctx, all)
}

func (s Suite) runEach(ctx context.Context, all []gate) error {
	var env []string
	for _, g := range all {
		if g.tests && env == nil {
			env = results.Env(s.Env, s.Dir, s.Scratch)
		}
		if g.tests {
			g.command.Env = env
		}
		if g.run == nil {
			g.run = s.Sandbox.Run
		}
		report, run, err := s.runInTurn(ctx, g)
		report.Command, report.Output, run.Output = s.Secrets.String(report.Command), s.Secrets.String(report.Output), s.Secrets.String(run.Output)
		for i := range run.Tests { // a test may be named after its parameters
			run.Tests[i].Name = s.Secrets.String(run.Tests[i].Name)
		}
		s.Finished(report)
		if err != nil {
			return err
		}
		goOn := g.tests && s.Read(g.name, run)
		if !report.OK && !goOn && s.Settings.FailFast {
			break
		}
	}
	return nil
}

func (s Suite) runInTurn(ctx context.Context, g gate) (protocol.GateReport, results.Run, error) {
	if s.Turn != nil {
		select {
		case s.Turn <- struct{}{}:
			defer func() { <-s.Turn }()
		case <-ctx.Done(): // the gate then ends at once, as stopped
		}
	}
	s.Started(g.name)
	return s.retry(ctx, g)
}

func (s Suite) shellGate(line string) gate {
	return gate{name: line, command: proc.Shell(line, s.Dir, s.Env), tests: true}
}

func (s Suite) prekGate() gate {
	argv := s.Settings.Prek.Argv
	return gate{name: strings.Join(argv, " "), command: proc.Command{Argv: argv, Dir: s.Dir, Env: s.Env}, tests: true}
}

func (s Suite) projectGates() []gate {
	var all []gate
	if s.Settings.PrecommitHook && s.Hook != "" {
		argv := []string{s.Hook}
		if info, err := os.Stat(s.Hook); err != nil || info.Mode()&0o100 == 0 || runtime.GOOS == "windows" {
			argv = []string{"sh", s.Hook}
		}
		all = append(all, gate{name: HookName, command: proc.Command{Argv: argv, Dir: cmp.Or(s.HookDir, s.Dir), Env: proc.Setenv(s.Env, "GIT_INDEX_FILE="+s.HookIndex)}, run: s.AsHook})
	}
	if s.Settings.Prek.Enabled {
		all = append(all, s.prekGate())
	}
	for _, line := range s.Settings.Commands {
		all = append(all, s.shellGate(line))
	}
	smart := s.Settings.Smart
	matters := func(file string) bool { return !gitignore.Covers(smart.SkipFor, file) }
	if smart.Enabled && len(all) > 0 && len(s.Changed) > 0 && !slices.ContainsFunc(s.Changed, matters) {
		s.Notify(protocol.LevelInfo, "the gates were skipped: every changed file matches gates.smart.skip_gates_for")
		return nil
	}
	return all
}

func (s Suite) syntaxGates() (all []gate, cleanUp func()) {
	settings, cleanUp := s.Settings.Syntax, func() {}
	if files := s.changedFiles(".py"); settings.CheckPython && len(files) > 0 {
		argv, env := strings.Fields(settings.PythonCommand), s.Env
		if _, err := proc.LookPath("python", env); err != nil && len(argv) > 0 && argv[0] == "python" {
			argv[0] = "python3"
		}
		if cache, err := os.MkdirTemp("", "harness-pycache-"); err == nil { // keeps __pycache__ out of the project
			env, cleanUp = proc.Setenv(env, "PYTHONPYCACHEPREFIX="+cache), func() { _ = os.RemoveAll(cache) }
		}
		const filesAtOnce = 200
		for chunk := range slices.Chunk(files, filesAtOnce) {
			all = append(all, gate{name: settings.PythonCommand, command: proc.Command{Argv: slices.Concat(argv, chunk), Dir: s.Dir, Env: env}})
		}
	}
	if settings.CheckTypeScript && len(s.changedFiles(".ts", ".tsx", ".mts", ".cts")) > 0 {
		all = append(all, gate{name: settings.TypeScriptCommand, command: proc.Shell(settings.TypeScriptCommand, s.Dir, s.Env)})
	}
	return all, cleanUp
}

// changedFiles returns the changed files of some types that still exist, spelled so that none is taken for a flag.
func (s Suite) changedFiles(extensions ...string) []string {
	var files []string
	for _, file := range s.Changed {
		if !slices.Contains(extensions, path.Ext(file)) {
			continue
		}
		if _, err := os.Stat(filepath.Join(s.Dir, file)); err == nil {
			files = append(files, "./"+file)
		}
	}
	return files
}

func (s Suite) retry(ctx context.Context, g gate) (protocol.GateReport, results.Run, error) {
	for try := 1; ; try++ {
		report, run, err := execute(ctx, g, s.Settings.Timeout.Duration())
		report.Tries, run.Flaky = try, report.OK && try > 1
		if report.OK && try > 1 {
			s.Notify(protocol.LevelWarning, fmt.Sprintf("the gate `%s` is flaky: it failed, then passed on try %d", g.name, try))
		}
		if report.OK || err != nil || try > s.Settings.Retries {
			return report, run, err
		}
		s.Notify(protocol.LevelInfo, fmt.Sprintf("the gate `%s` failed; retry %d of %d", g.name, try, s.Settings.Retries))
	}
}
