package loop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestARequestWithATitleMeetsNoOtherTask(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two")+"- [-] caf\xe9\n", commits)
	r.step()
	r.step()
	list := todo("new") + r.read("TODO.md")
	r.write("TODO.md", list)

	ctx, stale := t.Context(), protocol.TaskParams{TaskID: "2", Title: "two"}
	refused := func(_ any, err error) {
		t.Helper()
		assert.ErrorContains(t, err, `task 2 is now "one"`)
	}
	refused(Accept(stale).AtRest(ctx, r.project, r.host))
	refused(Reject(protocol.RejectParams{TaskParams: stale}).AtRest(ctx, r.project, r.host))
	refused(Reject(protocol.RejectParams{TaskParams: stale, Message: "again", FollowUp: true}).AtRest(ctx, r.project, r.host))
	refused(Unblock(protocol.UnblockParams{TaskID: "2", Title: "two"}).AtRest(ctx, r.project, r.host))
	refused(Publish(protocol.PublishParams{TaskID: "2", Title: "two"}).AtRest(ctx, r.project, r.host))
	refused(r.project.Diff(ctx, nil, stale))
	refused(r.project.History(ctx, nil, stale))
	assert.Equal(t, list, r.read("TODO.md"))

	require.NoError(t, r.project.Unblock(ctx, r.host, protocol.UnblockParams{TaskID: "4", Title: "caf\uFFFD"}))
	assert.Equal(t, protocol.TaskOpen, r.tasks()[3].State)
}

func TestAnUnblockingShowsWhileAnAgentWorksInTheFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] one\n- [-] two\n- [-] three\n", "")
	turns := make(chan struct{})
	r.plays["a"] = func(p *play) { p.finish(); p.edit("TODO.md", "[-] three", "[x] three"); turns <- struct{}{}; <-turns }
	run, wait := r.start(protocol.RunParams{})
	<-turns
	require.NoError(t, run.Unblock(t.Context(), protocol.UnblockParams{TaskID: "2"}))

	var states []protocol.TaskState
	for _, task := range r.tasks() {
		states = append(states, task.State)
	}
	assert.Equal(t, []protocol.TaskState{protocol.TaskOpen, protocol.TaskOpen, protocol.TaskBlocked}, states, "no tick counts yet")
	run.Dismiss()
	turns <- struct{}{}
	wait()
}

func TestAnUnblockingOutlastsAListThatIsPutBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- [ ] one\n- [-] two\n", "")
	turns := make(chan struct{})
	r.plays["a"] = func(p *play) { turns <- struct{}{}; <-turns; p.sh("rm TODO.md") }
	run, wait := r.start(protocol.RunParams{})
	<-turns
	require.NoError(t, run.Unblock(t.Context(), protocol.UnblockParams{TaskID: "2"}))
	run.Dismiss()
	turns <- struct{}{}
	wait()
	assert.Equal(t, "- [ ] one\n- [ ] two\n", r.read("TODO.md"))
}

func TestTasksThatAreUntickedAreNotDoneAgainWithoutAWord(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits)
	r.run(protocol.RunParams{}, "complete")
	assert.NotContains(t, r.notices(), "open again")
	r.write("TODO.md", todo("one", "two", "three"))
	r.step()
	assert.Contains(t, r.notices(), "stop and tick them: 1, 2")
}
