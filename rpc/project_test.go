package rpc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestAProjectIsSetUpThroughTheProtocol(t *testing.T) {
	d := start(t)
	d.write("go.mod", "module example\n")
	d.write("HARNESS.md", "mine")
	made := result[protocol.InitResult](d, "project/init", nil)
	assert.Contains(t, made.Gates, "go test ./...")
	assert.Contains(t, made.Files, protocol.InitFile{Path: ".ralph/ralph.toml"})
	assert.Equal(t, "mine", d.read("HARNESS.md"))

	assert.False(t, result[protocol.TrustResult](d, "project/trust", nil).Trusted)
	assert.True(t, result[protocol.TrustResult](d, "project/trust", params{"trusted": true}).Trusted)
	assert.True(t, result[protocol.TrustResult](d, "project/trust", nil).Trusted)
	assert.False(t, result[protocol.TrustResult](d, "project/trust", params{"trusted": false}).Trusted)

	d.write("ralph.toml", `runners.planner.argv = ["sh", "-c", "grep -q 'a login page' && echo '- [ ] Log in' >.ralph/PRD.md", "-"]`)
	d.refused(protocol.ErrInvalidParams, "nothing to plan from", "project/plan", params{"agent": "planner"})
	plan := result[protocol.PlanResult](d, "project/plan", params{"agent": "planner", "goal": "a login page"})
	assert.Equal(t, []any{true, 1, protocol.StatusSucceeded}, []any{plan.Changed, plan.Total, plan.Status})

	d.write("ralph.toml", "loop.agent = 'nobody'")
	examined := result[protocol.DoctorResult](d, "project/doctor", nil)
	require.False(t, examined.OK)
	assert.Contains(t, examined.Checks, protocol.DoctorCheck{
		Level: "problem", Subject: "settings", Text: `[loop] names the agent "nobody", and there is none: harness agents lists them`,
	})
}
