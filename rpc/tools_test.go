//go:build unix

package rpc

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func oneTool() []params { return []params{{"name": "look"}} }

func TestACallWaitsOnlyForAClientThatMayAnswerIt(t *testing.T) {
	editor := place(t).attach()
	watcher := editor.attach()
	begin := func(client daemon) (session, callID string) {
		session = client.open(params{"agent": "puppet", "tools": oneTool()})
		watcher.ok("session/open", params{"resume": session})
		client.begin(params{"sessionId": session, "prompt": "call look"})
		return session, next[protocol.ToolCallRequested](watcher).CallID
	}
	// These two are the oldest, so they have outlasted the grace once the others have failed.
	slow, slowCall := begin(editor)
	quitter := editor.attach()
	inherited, inheritedCall := begin(quitter)
	editor.ok("session/open", params{"resume": inherited, "tools": oneTool()})
	quitter.ok("tool/decline", params{"sessionId": inherited, "callId": inheritedCall})

	begin(quitter)
	quitter.Kill()
	declined, declinedCall := begin(editor)
	editor.ok("tool/decline", params{"sessionId": declined, "callId": declinedCall})
	unfollowed, _ := begin(editor)
	editor.ok("session/unsubscribe", params{"sessionId": unfollowed})
	for range 3 {
		assert.Contains(t, next[protocol.IterationFinished](watcher).Text, "No client that runs this tool is there")
	}

	for session, callID := range map[string]string{slow: slowCall, inherited: inheritedCall} {
		editor.ok("tool/respond", params{"sessionId": session, "callId": callID, "output": "seen"})
		assert.Equal(t, "seen", next[protocol.IterationFinished](watcher).Text)
	}
}

func TestOptionalToolsAreKeptForAnAgentThatTakesThem(t *testing.T) {
	d := start(t)
	d.refused(protocol.ErrInvalidParams, "toolsOptional", "session/open", params{"agent": "plain", "tools": oneTool()})
	session := d.open(params{"agent": "plain", "tools": oneTool(), "toolsOptional": true})
	assert.Equal(t, "no tools", d.say(session, "call look").Text)

	step := d.begin(params{"sessionId": session, "agent": "puppet", "prompt": "\ncall look"})
	d.ok("tool/respond", params{"sessionId": session, "callId": next[protocol.ToolCallRequested](d).CallID, "output": "seen"})
	assert.Equal(t, "seen", step().Text)

	d.begin(params{"sessionId": session, "agent": "plain", "prompt": "hi"})()
	assert.Contains(t, all[protocol.Notice](d.Events()), protocol.Notice{Level: protocol.LevelInfo, Message: "plain can't be given tools, so it works without yours."})
}

func TestACallNamesTheFoldersOfAResumedSession(t *testing.T) {
	d, library := start(t), t.TempDir()
	session := d.open(params{"agent": "puppet", "addDirs": []string{library}})
	d.ok("session/close", params{"sessionId": session})
	d.open(params{"resume": session, "tools": oneTool()})
	d.begin(params{"sessionId": session, "prompt": "call look"})
	assert.Equal(t, []string{library}, next[protocol.ToolCallRequested](d).AddDirs)
}
