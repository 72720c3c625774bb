package rpc

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

func TestOpenedSessionRemembersAndTheDefaultDoesNot(t *testing.T) {
	d := start(t)
	opened := result[protocol.OpenResult](d, "session/open", params{"agent": "puppet"})
	require.Equal(t, protocol.ModeAsk, opened.PermissionMode)
	require.Equal(t, "1  ask", d.say(opened.SessionID, "recall").Text)
	second := d.say(opened.SessionID, "recall")
	require.Equal(t, "2  ask", second.Text)
	require.Equal(t, 2, second.Iteration)
	require.EqualValues(t, 120, *second.Usage.TotalTokens)
	require.Equal(t, 0.25, *second.CostUSD)
	require.Len(t, all[protocol.AttemptCompleted](d.Events()), 2)

	for range 2 {
		require.Equal(t, "1  unattended", d.begin(params{"agent": "puppet", "prompt": "recall"})().Text)
	}
	require.NoError(t, d.Close())
}

func TestConfigureTakesEffectOnTheNextTurn(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet", "model": "small"})
	d.say(id, "hello")
	set := result[protocol.ConfigureResult](d, "session/configure", params{"sessionId": id, "permissionMode": "plan"})
	require.Equal(t, "small", *set.Model)
	d.refused(protocol.ErrInvalidParams, "effort: puppet has no such option", "session/configure", params{"sessionId": id, "effort": "high"})
	require.Equal(t, "2 small plan", d.say(id, "recall").Text)
	require.Equal(t, "3 large plan", d.begin(params{"sessionId": id, "prompt": "recall", "model": "large"})().Text)
}

func TestWhatAnAgentCannotHonourIsRefusedByName(t *testing.T) {
	d := start(t)
	for field, value := range map[string]any{
		"permissionMode": "plan", "model": "m", "transport": "pty", "cwd": "missing", "fork": true, "env": params{"A=B": "c"}, "maxTurns": 3,
	} {
		d.refused(protocol.ErrInvalidParams, field+":", "session/open", params{"agent": "plain", field: value})
	}
	require.Empty(t, result[protocol.SessionListResult](d, "session/list", nil).Sessions)
}

func TestSessionPastTheLimitDisturbsNoOther(t *testing.T) {
	d := start(t)
	var id string
	for range 256 {
		id = d.open(params{"agent": "plain"})
	}
	d.refused(protocol.ErrBusy, "256 sessions are open", "session/open", params{"agent": "plain"})
	require.Equal(t, "hello", d.say(id, "hello").Text)
	d.ok("session/close", params{"sessionId": id})
	d.open(params{"agent": "plain"})
}

func TestApprovals(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet"})
	decide := func(decision string) string {
		step := d.begin(params{"sessionId": id, "prompt": "ask make"})
		asked := next[protocol.PermissionRequested](d)
		require.Equal(t, "make", *asked.Command)
		require.Equal(t, protocol.SessionWaiting, result[protocol.SessionListResult](d, "session/list", nil).Sessions[0].State)
		answer := params{"sessionId": id, "permissionId": asked.PermissionID, "decision": decision, "message": "why"}
		d.ok("permission/respond", answer)
		d.refused(protocol.ErrInvalidParams, "resolved already", "permission/respond", answer)
		require.EqualValues(t, decision, next[protocol.PermissionResolved](d).Decision)
		return step().Text
	}
	require.Equal(t, "deny why", decide("deny"))
	require.Equal(t, "allow why", decide("allow"))
	require.Equal(t, "allow_always why", decide("allow_always"))
	require.Equal(t, "allow_always ", d.say(id, "ask make").Text)

	step := d.begin(params{"sessionId": id, "prompt": "ask another"})
	next[protocol.PermissionRequested](d)
	d.ok("stop", params{"sessionId": id})
	resolved := next[protocol.PermissionResolved](d)
	require.Equal(t, protocol.Deny, resolved.Decision)
	require.True(t, resolved.Unanswered)
	require.Equal(t, protocol.StatusCancelled, step().Status)

	step = d.begin(params{"sessionId": id, "prompt": "ask another"})
	next[protocol.PermissionRequested](d)
	require.NoError(t, d.Close())
	require.Equal(t, "deny Nobody is there to ask.", step().Text)
}

func TestQuestions(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet"})
	step := d.begin(params{"sessionId": id, "prompt": "question"})
	asked := next[protocol.QuestionRequested](d).QuestionID
	d.refused(protocol.ErrInvalidParams, "answers:", "question/respond", params{"sessionId": id, "questionId": asked, "answers": []string{"a", "b"}})
	d.ok("question/respond", params{"sessionId": id, "questionId": asked, "answers": []string{"b"}})
	require.Equal(t, "[[b]]", step().Text)
	require.Equal(t, "[]", d.begin(params{"agent": "puppet", "prompt": "question"})().Text)
}

func TestEveryWayOutOfATurnEndsWhatItStarted(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet"})
	timedOut := d.begin(params{"sessionId": id, "prompt": "hang", "timeoutSeconds": 0.5})()
	require.Equal(t, protocol.StatusTimedOut, timedOut.Status)
	require.Equal(t, 124, timedOut.ReturnCode)
	require.EqualValues(t, 120, *timedOut.Usage.TotalTokens, "what was streamed was spent")
	require.False(t, next[protocol.ToolFinished](d).OK)

	require.Contains(t, d.say(id, "panic").Error.Message, "a bug")
	require.Equal(t, "3  ask", d.say(id, "recall").Text)
	require.Len(t, all[protocol.IterationFinished](d.Events()), 3)
}

func TestStepStopStepInOneWrite(t *testing.T) {
	d := start(t)
	require.NoError(t, d.SendRaw(`{"id":101,"method":"step","params":{"agent":"puppet","prompt":"hang"}}
{"id":102,"method":"stop"}
{"id":103,"method":"step","params":{"agent":"puppet","prompt":"hello"}}
`))
	for id, want := range map[int]protocol.Status{101: protocol.StatusCancelled, 103: protocol.StatusSucceeded} {
		var step protocol.StepResult
		require.NoError(t, d.ExpectResult(id, &step))
		require.Equal(t, want, step.Status)
	}
}

func TestSteering(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet"})
	step := d.begin(params{"sessionId": id, "prompt": "hang"})
	next[protocol.ToolStarted](d)
	require.False(t, result[protocol.SteerResult](d, "session/steer", params{"sessionId": id, "text": "go left"}).Queued)
	require.Equal(t, "go left", step().Text)
	next[protocol.IterationFinished](d)

	id = d.open(params{"agent": "plain"})
	d.begin(params{"sessionId": id, "prompt": "hang", "timeoutSeconds": 1})
	require.True(t, result[protocol.SteerResult](d, "session/steer", params{"sessionId": id, "text": "go right"}).Queued)
	require.Equal(t, protocol.StatusTimedOut, next[protocol.IterationFinished](d).Status)
	require.Equal(t, "go right", next[protocol.IterationFinished](d).Text)
}

func TestAttachmentsReachTheAgentAsText(t *testing.T) {
	d := start(t)
	d.write("notes.md", "a ``` fence")
	text := d.begin(params{"agent": "plain", "prompt": "Look.", "attachments": []params{
		{"type": "text", "text": "x := 1", "path": "a.go", "range": params{"start": 3}}, {"type": "file", "path": "notes.md"},
	}})().Text
	require.Equal(t, "Look.\n\nFrom a.go, range {\"start\":3}:\n```\nx := 1\n```\n\nThe file notes.md:\n````\na ``` fence\n````", text)

	for says, attachment := range map[string]params{
		"takes no images": {"type": "image", "mimeType": "image/png", "data": "AAAA"},
		"no such file":    {"type": "file", "path": "missing"},
		"base64":          {"type": "image", "mimeType": "image/png", "data": "!"},
	} {
		d.refused(protocol.ErrInvalidParams, says, "step", params{"agent": "plain", "prompt": "Look.", "attachments": []params{attachment}})
	}
}

func TestAnotherAgentIsHandedTheConversationWithinABudget(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet", "events": []string{}})
	d.say(id, "the goal")
	for range 10 {
		d.say(id, strings.Repeat("filler ", 1000))
	}
	d.say(id, "the latest")
	step := d.begin(params{"sessionId": id, "agent": "plain", "prompt": "go on"})()
	require.Equal(t, "plain", step.Agent)
	require.Regexp(t, `(?s)the goal.*left out.*the latest.*go on$`, step.Text)
	require.Less(t, len(step.Text), 50<<10)
	require.Equal(t, "again", d.say(id, "again").Text)
}

func TestSubAgentIsCountedAndGetsNoMoreThanItsParent(t *testing.T) {
	d := start(t)
	d.write(".ralph/ralph.toml", "[runners.theirs]\nargv = ['sh', '-c', 'touch ran']\n")
	id := d.open(params{"agent": "puppet", "permissionMode": "plan"})
	step := d.say(id, "delegate puppet")
	require.Equal(t, "1  plan <nil>", step.Text)
	require.EqualValues(t, 240, *step.Usage.TotalTokens)
	require.Equal(t, 0.5, *step.CostUSD)
	for _, envelope := range d.Events() {
		if delta, ok := envelope.Event.(protocol.TextDelta); ok {
			require.Equal(t, delta.Text == "1  plan", envelope.ParentToolID == "t1")
		}
	}
	require.Contains(t, d.say(id, "delegate plain").Text, "can't honour plan")
	require.Contains(t, d.say(id, "delegate theirs").Text, "not trusted")
}

func TestResumeAfterAKill(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "puppet", "model": "small"})
	d.say(id, "<first> & \u2028")
	d.begin(params{"sessionId": id, "prompt": "hang"})
	next[protocol.ToolStarted](d)

	later := d.another()
	later.refused(protocol.ErrBusy, "another daemon", "session/open", params{"resume": id})
	require.Equal(t, protocol.SessionElsewhere, result[protocol.SessionListResult](later, "session/list", params{"cwd": d.dir}).Sessions[0].State)
	d.Kill()
	journal, err := os.OpenFile(filepath.Join(d.home, "sessions", id, "events.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = journal.WriteString(`{"seq":99,"type":"te`)
	require.NoError(t, err)
	require.NoError(t, journal.Close())

	later.refused(protocol.ErrNoSession, "resume", "step", params{"sessionId": id, "prompt": "hello"})
	require.Equal(t, id, later.open(params{"resume": id}))
	require.Equal(t, "t1", next[protocol.ToolFinished](later).ToolID)
	require.Equal(t, 2, next[protocol.IterationFinished](later).Iteration)
	step := later.say(id, "recall")
	require.Equal(t, "3 small ask", step.Text)
	require.Equal(t, 3, step.Iteration)

	var sent, replayed []json.RawMessage
	for _, message := range append(d.Received(), later.Received()...) {
		if seq := gjson.GetBytes(message.Params, "seq"); seq.Exists() {
			sent = append(sent, message.Params)
			require.EqualValues(t, len(sent), seq.Int())
		}
	}
	for more := true; more; {
		page := result[protocol.EventsResult](later, "session/events", params{"sessionId": id, "afterSeq": len(replayed), "limit": 4})
		replayed, more = append(replayed, page.Events...), page.More
	}
	require.Equal(t, sent, replayed)

	later.ok("session/delete", params{"sessionId": id})
	later.refused(protocol.ErrNoSession, id, "session/events", params{"sessionId": id})
}

func TestMessageQueuedAtAKillIsGivenBackOnce(t *testing.T) {
	d := start(t)
	id := d.open(params{"agent": "plain"})
	d.ok("session/steer", params{"sessionId": id, "text": "hang"})
	next[protocol.ToolStarted](d)
	d.ok("session/steer", params{"sessionId": id, "text": "and then the docs"})
	d.Kill()

	later := d.another()
	for range 2 {
		later.open(params{"resume": id})
		later.ok("session/close", params{"sessionId": id})
	}
	notices := all[protocol.Notice](later.Events())
	require.Len(t, notices, 1)
	require.Contains(t, notices[0].Message, "and then the docs")
}

func TestStoredSessionOfVersion1Opens(t *testing.T) {
	d := start(t)
	require.NoError(t, os.CopyFS(filepath.Join(d.home, "sessions"), os.DirFS("testdata/sessions-v1")))
	stored := result[protocol.SessionListResult](d, "session/list", nil).Sessions[0]
	require.Equal(t, "hello", stored.Title)
	require.Len(t, result[protocol.EventsResult](d, "session/events", params{"sessionId": stored.SessionID}).Events, int(stored.LastSeq))
	d.open(params{"resume": stored.SessionID, "cwd": d.dir})
	require.Equal(t, "2 small ask", d.say(stored.SessionID, "recall").Text)
	require.Contains(t, d.begin(params{"sessionId": stored.SessionID, "agent": "plain", "prompt": "go on"})().Text, "hello")
}

func TestStoredForkOfARewoundSessionOpens(t *testing.T) {
	d := start(t)
	require.NoError(t, os.CopyFS(filepath.Join(d.home, "sessions"), os.DirFS("testdata/fork-v1")))
	stored := result[protocol.SessionListResult](d, "session/list", params{"query": "renamed"}).Sessions[0]
	require.NotEmpty(t, stored.ParentID)
	inherited := params{"sessionId": stored.SessionID, "inherited": true, "types": []string{"user_message", "session_rewound"}}
	require.Len(t, result[protocol.EventsResult](d, "session/events", inherited).Events, 3)
	d.open(params{"resume": stored.SessionID, "cwd": d.dir})
	told := d.begin(params{"sessionId": stored.SessionID, "agent": "plain", "prompt": "go on"})().Text
	require.Regexp(t, "(?s)kept.*own", told)
	require.NotContains(t, told, "dropped")
}

func TestForkBranchesWhereItWasMade(t *testing.T) {
	d := start(t)
	parent := d.open(params{"agent": "puppet"})
	d.say(parent, "shared")
	prompt, late := d.open(params{"resume": parent, "fork": true}), d.open(params{"resume": parent, "fork": true})
	require.Equal(t, "2  ask", d.say(prompt, "recall").Text)
	d.say(parent, "only the parent's")
	told := d.say(late, "go on").Text
	require.Contains(t, told, "shared")
	require.NotContains(t, told, "only the parent's")
}

func TestUndoAndRedo(t *testing.T) {
	d := start(t)
	d.write("a.txt", "old\n")
	id := d.open(params{"agent": "puppet"})
	session := params{"sessionId": id}
	d.refused(protocol.ErrInvalidParams, "no turn yet", "session/undo", session)
	require.Equal(t, 1, d.say(id, "write a.txt new").FilesChanged)

	diff := result[protocol.ChangesResult](d, "session/diff", session)
	require.Equal(t, []protocol.Change{{Path: "a.txt", OldText: new("old\n"), NewText: new("new")}}, diff.Changes)
	require.Contains(t, *diff.Unified, "-old\n+new")
	d.ok("session/undo", session)
	require.Equal(t, "old\n", d.read("a.txt"))
	d.ok("session/redo", session)
	require.Equal(t, "new", d.read("a.txt"))
	require.Contains(t, d.say(id, "hello").Text, "undone your changes to 1 file(s): a.txt")

	d.write("a.txt", "the user's")
	refusal := d.refused(protocol.ErrProject, "a.txt", "session/undo", params{"sessionId": id, "iteration": 1})
	require.Equal(t, "conflict", refusal.Data.Reason)
	require.Equal(t, "the user's", d.read("a.txt"))
}

func TestDiffOfATaskOutsideGitLeavesOutTheLoopsRecords(t *testing.T) {
	d := start(t)
	d.write(".ralph/PRD.md", "- [ ] One\n")
	d.write(".ralph/ralph.toml", `runners.mine.argv = ["sh", "-c", "echo hi >made; echo '- [x] One' >.ralph/PRD.md", "-"]`)
	require.True(t, d.begin(params{"agent": "mine"})().TaskDone)
	for _, change := range result[protocol.ChangesResult](d, "session/undo", nil).Changes {
		require.Contains(t, []string{"made", ".ralph/PRD.md", ".ralph/progress.md"}, change.Path)
	}
	require.Equal(t, "- [ ] One\n", d.read(".ralph/PRD.md"))
}

func TestRawAndLinesTiers(t *testing.T) {
	d := start(t)
	d.write(".ralph/ralph.toml", "[runners.script]\nargv = ['sh', 'agent.sh', '-']\n")
	d.write("agent.sh", `printf '{"n":12345678901234567890.10,"s":"<\377>"}\n  plain \n\n'; echo oops >&2`)
	d.begin(params{"agent": "script", "prompt": "go", "events": []string{"raw", "lines"}})()
	var values []string
	for _, raw := range all[protocol.Raw](d.Events()) {
		values = append(values, string(raw.Value))
	}
	require.Equal(t, []string{"{\"n\":12345678901234567890.10,\"s\":\"<\ufffd>\"}", `"  plain "`, "null"}, values)
	require.Len(t, all[protocol.StdoutLine](d.Events()), 3)
	require.Equal(t, "oops", next[protocol.StderrLine](d).Line)
	require.Empty(t, textOf(d.Events()))

	d.begin(params{"agent": "script", "prompt": "go"})()
	require.Len(t, all[protocol.Raw](d.Events()), 3, "the tiers were for that step")
	require.Contains(t, textOf(d.Events()), "plain")
}

func TestUntrustedProjectRunsOnlyWhatTheClientNames(t *testing.T) {
	d := start(t)
	d.write("claude", "#!/bin/sh\ntouch ran\n")
	d.write(".ralph/ralph.toml", `
[loop]
agent = "theirs"
[runners.theirs]
argv = ["./claude"]
format = "claude"
[runners.plain]
argv = ["./claude"]
`)
	require.Contains(t, string(result[json.RawMessage](d, "agents/list", nil)), `"theirs"`)
	require.Equal(t, "untrusted", d.refused(protocol.ErrProject, "harness trust", "step", params{"prompt": "hello"}).Data.Reason)
	require.Equal(t, "hello", d.begin(params{"agent": "plain", "prompt": "hello"})().Text)
	require.NoFileExists(t, filepath.Join(d.dir, "ran"))
	d.begin(params{"agent": "theirs", "prompt": "hello"})()
	require.FileExists(t, filepath.Join(d.dir, "ran"))
}

func TestJournalThatCannotBeWrittenFailsTheTurn(t *testing.T) {
	d := start(t)
	require.NoError(t, os.WriteFile(filepath.Join(d.home, "sessions"), nil, 0o600))
	step := d.begin(params{"agent": "puppet", "prompt": "hang"})()
	require.Equal(t, protocol.StatusFailed, step.Status)
	require.Contains(t, step.Error.Message, "HARNESS_HOME")
	require.Equal(t, step.Error, next[protocol.IterationFinished](d).Error)
}

func TestPlantedKeyIsNeitherSentNorStored(t *testing.T) {
	const key = "sk-planted-0123456789"
	d := start(t)
	id := d.open(params{"agent": "puppet", "env": params{"SOME_API_KEY": key}})
	require.Equal(t, "bad key [redacted]", d.say(id, "spell "+key).Error.Message)
	require.NoError(t, d.Close())
	require.Equal(t, "[redacted]", textOf(d.Events()))
	for _, message := range d.Received() {
		require.NotContains(t, string(message.Raw), key)
	}
	require.NoError(t, filepath.WalkDir(d.home, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NotContains(t, string(data), key, path)
		}
		return err
	}))
}

func TestClosingASessionCancelsAStepThatHasYetToStart(t *testing.T) {
	t.Parallel()
	d := start(t)
	for range 10 {
		session := d.open(params{"agent": "puppet"})
		step := d.begin(params{"sessionId": session, "prompt": "hang"})
		d.ok("session/close", params{"sessionId": session})
		require.Equal(t, protocol.StatusCancelled, step().Status)
	}
}
