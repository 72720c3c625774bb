package sessions

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

const maxTerminalSide = 1000

func invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.ErrInvalidParams, format, args...)
}

// modesByReach orders the permission modes from the least that an agent may do to the most.
func modesByReach() []protocol.PermissionMode {
	return []protocol.PermissionMode{
		protocol.ModePlan, protocol.ModeAsk, protocol.ModeDefault, protocol.ModeAcceptEdits, protocol.ModeUnattended, protocol.ModeBypass,
	}
}

func defaultMode(agent agents.Description) protocol.PermissionMode {
	if agent.Capabilities.Approvals {
		return protocol.ModeAsk
	}
	return protocol.ModeDefault
}

func hasMode(agent agents.Description, mode protocol.PermissionMode) bool {
	return mode == protocol.ModeDefault || mode == protocol.ModeUnattended || slices.Contains(agent.Capabilities.PermissionModes, mode)
}

// checkOptions refuses, by name, what the agent can't honour.
func checkOptions(agent agents.Description, config agents.Config) error {
	can := agent.Capabilities
	switch {
	case !slices.Contains(agent.Transports, config.Transport):
		return invalid("transport: %s has no %q; it has %v", agent.Name, config.Transport, agent.Transports)
	case !slices.Contains(modesByReach(), config.PermissionMode):
		return invalid("permissionMode: %q is none of plan, ask, accept_edits, unattended and bypass", config.PermissionMode)
	case !hasMode(agent, config.PermissionMode):
		return invalid("permissionMode: %s can't honour %s; leave it out, or use one of %v", agent.Name, config.PermissionMode, can.PermissionModes)
	case config.MaxTurns < 0:
		return invalid("maxTurns: it can't be negative")
	case config.ReplaceSystemPrompt && config.SystemPrompt == "":
		return invalid("replaceSystemPrompt: give the prompt that is to replace the agent's in systemPrompt")
	}
	for _, option := range []struct {
		name         string
		set, allowed bool
	}{
		{"model", config.Model != "", can.Model},
		{"effort", config.Effort != "", can.Effort},
		{"systemPrompt", config.SystemPrompt != "", can.SystemPrompt},
		{"maxTurns", config.MaxTurns > 0, can.MaxTurns},
		{"mcpServers", len(config.MCPServers) > 0, can.MCP},
		{"addDirs", len(config.AddDirs) > 0, can.AddDirs},
		{"replaceSystemPrompt", config.ReplaceSystemPrompt, can.ReplaceSystemPrompt},
	} {
		if option.set && !option.allowed {
			return invalid("%s: %s has no such option; leave it out", option.name, agent.Name)
		}
	}
	return nil
}

func checkTiers(tiers []protocol.Tier) error {
	for _, tier := range tiers {
		if tier != protocol.TierNeutral && tier != protocol.TierRaw && tier != protocol.TierLines {
			return invalid("events: %q is none of neutral, raw and lines", tier)
		}
	}
	return nil
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return invalid("env: %q can't be set: a name can't be empty or hold '=', and nothing can hold NUL", name)
		}
	}
	return nil
}

func checkSize(cols, rows int) error {
	if min(cols, rows) < 1 || max(cols, rows) > maxTerminalSide {
		return invalid("cols and rows: each must be from 1 to %d", maxTerminalSide)
	}
	return nil
}

// unusable is the refusal of a sound request that the state of the project does not allow.
func unusable(reason, format string, args ...any) error {
	err := protocol.Errorf(protocol.ErrProject, format, args...)
	err.Data = &protocol.ErrorData{Reason: reason}
	return err
}
