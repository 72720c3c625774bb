package doctor

import (
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings"
)

// Sandbox says whether the sandbox is on and can be had, and suggests it if it is off.
func Sandbox(resolved *settings.Resolved) Finding {
	var rules sandbox.Rules
	if s, err := resolved.User(); err == nil { // another finding names the fault
		rules = s.SandboxRules()
	}
	const off = "off, so agents and gates have all your rights"
	_, err := sandbox.Available(resolved.Env)
	switch on := rules.On || sandbox.Asked(resolved.Env); {
	case on && err != nil:
		return Finding{Problem, "sandbox", "asked for, so no agent will start, as " + err.Error()}
	case err != nil:
		return Finding{Note, "sandbox", off + "; to have it, " + err.Error()}
	case !on:
		return Finding{Note, "sandbox", off + ": `harness config set sandbox.agents true` confines them"}
	case rules.AllowHosts == nil:
		return Finding{Fine, "sandbox", "on, with an open network: sandbox.allow_hosts limits that"}
	}
	return Finding{Fine, "sandbox", "on, and only the agent's API and sandbox.allow_hosts can be reached"}
}
