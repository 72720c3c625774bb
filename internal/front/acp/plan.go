package acp

import (
	"context"
	"slices"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/protocol"
)

// offerPlan asks whether the plan that the agent has proposed is to be carried out, and returns the mode for that, or "".
func (s *session) offerPlan(ctx context.Context, plan protocol.PlanProposed) protocol.PermissionMode {
	options := []acp.PermissionOption{{OptionId: acp.PermissionOptionId(protocol.ModeAsk), Name: "Yes, and ask before each change", Kind: acp.PermissionOptionKindAllowOnce}}
	if slices.Contains(s.can.PermissionModes, protocol.ModeAcceptEdits) {
		options = append(options, acp.PermissionOption{OptionId: acp.PermissionOptionId(protocol.ModeAcceptEdits), Name: "Yes, and accept edits", Kind: acp.PermissionOptionKindAllowAlways})
	}
	const no = acp.PermissionOptionId(protocol.ModePlan)
	options = append(options, acp.PermissionOption{OptionId: no, Name: "No, go on planning", Kind: acp.PermissionOptionKindRejectOnce})
	about := acp.ToolCallUpdate{ToolCallId: acp.ToolCallId(plan.MessageID), Title: acp.PatchSet("Carry out this plan?"), Kind: acp.PatchSet(acp.ToolKindSwitchMode)}
	picked := s.choose(ctx, about, options)
	approved := picked != "" && picked != no
	s.send(ctx, finished(plan.MessageID, approved, "", nil))
	if !approved {
		return ""
	}
	return protocol.PermissionMode(picked)
}
