package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/protocol"
)

// modesByReach goes from the least that an agent may do to the most.
func modesByReach() []protocol.PermissionMode {
	return []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModeUnattended, protocol.ModeBypass}
}

// modeNamed also knows the names that Claude Code uses.
func modeNamed(name string) protocol.PermissionMode {
	name = strings.ToLower(strings.ReplaceAll(name, "-", "_"))
	return cmp.Or(map[string]protocol.PermissionMode{
		"acceptedits": protocol.ModeAcceptEdits, "bypasspermissions": protocol.ModeBypass, "dontask": protocol.ModeAsk, "auto": protocol.ModeAcceptEdits,
	}[name], protocol.PermissionMode(name))
}

// checkMode refuses a mode that is not known, which would otherwise leave a sub-agent with all its parent's rights.
func (s SubAgent) checkMode() error {
	if s.PermissionMode != "" && s.PermissionMode != protocol.ModeDefault && !slices.Contains(modesByReach(), s.PermissionMode) {
		return fmt.Errorf("its permission mode %q is not one of %v", s.PermissionMode, modesByReach())
	}
	return nil
}

// lesserMode returns wanted if it allows less than mode.
func lesserMode(mode, wanted protocol.PermissionMode) protocol.PermissionMode {
	order := modesByReach()
	if i := slices.Index(order, wanted); i >= 0 && i < slices.Index(order, mode) {
		return wanted
	}
	return mode
}

// mode returns the permission mode that holds for the worker now.
func (w *worker) mode() protocol.PermissionMode {
	mode := *cmp.Or(w.switched.Load(), &w.config.PermissionMode)
	if w.sub != nil {
		return lesserMode(mode, w.sub.PermissionMode)
	}
	return mode
}

// SwitchMode can't enter or leave unattended, whose sandbox a shell has from its start or not at all.
func (c *conversation) SwitchMode(_ context.Context, mode protocol.PermissionMode) bool {
	if mode == protocol.ModeDefault {
		mode = protocol.ModeAsk
	}
	if !slices.Contains(modesByReach(), mode) || mode == protocol.ModeUnattended || c.config.PermissionMode == protocol.ModeUnattended {
		return false
	}
	c.switched.Store(&mode)
	return true
}
