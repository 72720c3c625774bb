// Package doctor finds what would stop an agent or a run from working.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/host/scaffold"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/protocol"
)

// A Level is how much a [Finding] matters.
type Level string

// The levels. Only a problem makes the check fail.
const (
	Fine    Level = "ok"
	Note    Level = "note"
	Warning Level = "warning"
	Problem Level = "problem"
)

// A Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// State says in a word or two whether an agent can be used.
func State(agent protocol.AgentInfo) string {
	switch {
	case !agent.Installed:
		return "missing"
	case agent.LoggedIn == nil:
		return "installed"
	case *agent.LoggedIn:
		return "ready"
	}
	return "logged out"
}

// Agents reports on each agent. If they are all needed, one that can't be used is a problem.
func Agents(agents []protocol.AgentInfo, needed bool, report func(Finding)) {
	usable := false
	for _, agent := range agents {
		level, text := Fine, "logged in"
		switch hint := protocol.OrZero(agent.Hint); State(agent) {
		case "missing":
			level, text = Note, cmp.Or(hint, "not installed")
			if _, cure, ok := strings.Cut(hint, ". Install it"); ok && !needed { // where it was looked for matters only then
				text = "not installed. Install it" + cure
			}
		case "logged out":
			level, text = Warning, "not logged in: "+cmp.Or(hint, "run harness login "+agent.Name)
		case "installed":
			text = "installed; it does not tell whether it is logged in"
		}
		if agent.Version != nil {
			text = *agent.Version + ", " + text
		}
		usable = usable || level == Fine
		if needed && level != Fine {
			level = Problem
		}
		report(Finding{level, agent.Name, text})
	}
	if !usable && !needed {
		report(Finding{Problem, "agents", "none is ready: install one and log in, or set a key for the built-in one"})
	}
}

// project checks the folder of harness, the settings, git, the task list and the gates. It runs nothing of the project's.
func project(ctx context.Context, svc *service.Service, session protocol.SessionParams, at scope.Scope, report func(Finding)) {
	report(checkHome(at.Home))
	report(checkSnapshots(at.Home))
	resolved := settings.Resolve(at)
	if s, err := resolved.User(); err == nil {
		for _, warning := range s.Warnings {
			report(Finding{Warning, "settings", warning.Error()})
		}
		if s.Agent != "" && s.Agent != builtin.Name { // the built-in agent's is among the faults below
			if err := svc.Unusable(ctx, resolved, s.Agent, s.Model); err != nil {
				report(Finding{Problem, "settings", err.Error()})
			}
		}
	}
	for _, fault := range Faults(ctx, svc, resolved) {
		report(Finding{Problem, "settings", fault.Error()})
	}
	report(checkPrices(at.Home, time.Now()))
	report(checkGit(at))
	report(Sandbox(resolved))

	status, err := svc.Status(ctx, session)
	if err != nil {
		status.Problems = []string{err.Error()}
	}
	for _, problem := range status.Problems {
		report(Finding{Problem, "project", problem})
	}
	if status.Total > 0 {
		report(Finding{Fine, "tasks", fmt.Sprintf("%d of %d done in %s", status.Done, status.Total, status.PRD)})
	} else if len(status.Problems) == 0 {
		report(Finding{Note, "tasks", "no task list, which only harness run needs: harness init starts one"})
	}
	for _, plan := range scaffold.Plans(status.Cwd, status.PRD) {
		report(Finding{Note, "plan", scaffold.Describe(plan) + ": " + scaffold.HowToUseAPlan})
	}
	if status.InterruptedRun != nil {
		report(Finding{Warning, "run", "one was interrupted: harness run --resume carries it on"})
	}
	if loop, err := resolved.Loop(); err == nil { // status has named the fault otherwise
		checkLoop(loop, status, report)
	}
}

func checkHome(home string) Finding {
	err := os.MkdirAll(home, 0o700)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(home, "doctor-"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return Finding{Problem, "home", fmt.Sprintf("%v: set HARNESS_HOME to a folder that can be written", err)}
	}
	return Finding{Fine, "home", home}
}

func checkSnapshots(home string) Finding {
	size, limit := snapshot.Usage(home)
	return Finding{Fine, "snapshots", fmt.Sprintf("%d MiB on disk, of at most %d MiB; deleting a session frees its own", size>>20, limit>>20)}
}

func checkGit(at scope.Scope) Finding {
	if _, err := proc.LookPath("git", at.Env); err != nil {
		return Finding{Warning, "git", "not installed, so a run can't commit or work in parallel"}
	}
	repo := git.Find(at.Dir)
	if repo == nil {
		return Finding{Note, "git", "not a repository, so a run can't commit or work in parallel"}
	}
	if unfinished := repo.Unfinished(); unfinished != "" {
		return Finding{Problem, "git", "finish or abort this before a run: " + unfinished}
	}
	return Finding{Fine, "git", "a repository"}
}

func checkLoop(loop *config.Config, status protocol.StatusResult, report func(Finding)) {
	for _, name := range append([]string{loop.Loop.Agent}, loop.Loop.FallbackAgents...) {
		if name != "" && !slices.Contains(status.Agents, name) {
			report(Finding{Problem, "settings", fmt.Sprintf("[loop] names the agent %q, and there is none: harness agents lists them", name)})
		}
	}
	if gates.Any(loop.Gates) {
		report(Finding{Fine, "gates", cmp.Or(strings.Join(loop.Gates.Commands, "; "), "switched on")})
	} else if status.Total > 0 {
		report(Finding{Warning, "gates", "none, so a task is done when the agent says so: add commands to [gates] in ralph.toml"})
	}
	for _, key := range loop.Ignored {
		report(Finding{Note, "settings", fmt.Sprintf("%s:%d: nothing acts on %s", key.File, key.Line, key.Name)})
	}
}
