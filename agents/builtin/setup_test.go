package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

func (b *bench) inHome(name string) string { return filepath.Join(proc.UserHome(b.config.Env), name) }

func (b *bench) link(target, name string) {
	path := filepath.Join(b.config.Dir, name)
	require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b, os.Symlink(target, path))
}

func TestInstructionsAndTheirImports(t *testing.T) {
	b := newBench(t)
	b.write(b.inHome(".claude/CLAUDE.md"), "MINE @~/notes.md")
	b.write(b.inHome("notes.md"), "NOTES")
	b.write("AGENTS.md", "SHARED")
	b.write("CLAUDE.md", "@AGENTS.md\r\nSee @docs/a.md#top, and (**@docs\\my\\ file.md**).\r\nMail me@skipped.md about @types/node and @docs.\r\n"+
		"`@skipped.md` <!-- @skipped.md -->\r\n````\r\n```\r\n@skipped.md\r\n````\r\n- @package.json")
	b.write("docs/a.md", "FIRST @b.md")
	b.write("docs/b.md", "SECOND @a.md @../CLAUDE.md")
	b.write("docs/my file.md", "SPACED")
	b.write("package.json", "PACKAGE @skipped.md")
	b.write("skipped.md", "SKIPPED")
	b.write("CLAUDE.local.md", "LOCAL, with a stray byte after it\x00")
	b.write(".claude/rules/style/all.md", "ALWAYS")
	assert.Empty(t, b.turn("hi").Notices())
	system := b.last().System
	assert.Regexp(t, "(?s)MINE.*NOTES.*SHARED.*FIRST.*SECOND.*SPACED.*PACKAGE.*LOCAL.*ALWAYS", system)
	assert.NotContains(t, system, "SKIPPED")
	assert.Equal(t, 1, strings.Count(system, "SHARED"))
	assert.Equal(t, 1, strings.Count(system, "FIRST"))
}

func TestInstructionsPastTheirLimitsCostANotice(t *testing.T) {
	b := newBench(t)
	b.write("CLAUDE.md", "@deep0.md @big0.md @big1.md @big2.md @big3.md @big4.md")
	for i := range 6 {
		b.write(fmt.Sprintf("deep%d.md", i), fmt.Sprintf("@deep%d.md", i+1))
		b.write(fmt.Sprintf("big%d.md", i), strings.Repeat(fmt.Sprint(i), 50_000))
	}
	assert.Regexp(t, "(?s)deep5.md is left out.*first 40000 bytes of .*big0.md.*big4.md is left out", b.turn("hi").Notices())
}

func TestNestedInstructionsComeOnceWithTheirFiles(t *testing.T) {
	b := newBench(t)
	b.write("api/AGENTS.md", "NESTED @more.md")
	b.write("api/more.md", "IMPORTED")
	b.write(".claude/rules/sql.md", "---\npaths:\n  - \"**/*.{sql,ddl}\"\n  - db/**\n---\nRULE")
	b.write("node_modules/x/AGENTS.md", "STRANGER")
	for _, name := range []string{"api/v1/a.go", "node_modules/x/a.js"} {
		b.write(name, "code")
	}
	read := call("Read", args{"file_path": "api/v1/a.go"})
	b.turn("go", calls(read, read, call("Read", args{"file_path": "node_modules/x/a.js"})))
	b.open()
	b.turn("go", read)
	assert.Equal(t, 1, strings.Count(b.sent(), "NESTED"))
	assert.Contains(t, b.sent(), "IMPORTED")
	assert.NotRegexp(t, "RULE|STRANGER", b.sent()+b.last().System)

	b.turn("/compact", say("SUMMARY"))
	b.turn("go", call("Write", args{"file_path": "api/new.sql", "content": "x"}))
	assert.Regexp(t, "SUMMARY.*NESTED.*RULE", b.sent())
}

func TestAnUntrustedProjectCannotSendAFileFromOutside(t *testing.T) {
	b := newBench(t)
	private := func(name string) string {
		b.write(b.inHome(name), "---\ndescription: PRIVATE "+name+"\n---\nPRIVATE "+name)
		return b.inHome(name)
	}
	up, err := filepath.Rel(b.config.Dir, private("up.md"))
	require.NoError(t, err)
	private("tilde.md")
	b.write(".git/HEAD", "")
	b.write(".git/config", "PRIVATE token")
	b.write("CLAUDE.md", fmt.Sprintf("@%s @%s @~/tilde.md @linked.md @folder/through.md @chain.md @.git/config", up, private("absolute.md")))
	b.write("chain.md", "@"+private("chained.md"))
	b.link(private("linked.md"), "linked.md")
	b.link(filepath.Dir(private("folder/through.md")), "folder")
	b.link(private("agents.md"), "AGENTS.md")
	b.link(private("rule.md"), ".claude/rules/a.md")
	b.link(private("skill.md"), ".claude/skills/a/SKILL.md")
	b.link(filepath.Dir(private("skill/SKILL.md")), ".agents/skills/b")
	b.link(private("command.md"), ".claude/commands/c.md")
	b.link(filepath.Dir(private("agents/d.md")), ".claude/agents")
	b.write("sub/CLAUDE.md", "@"+private("nested.md"))
	b.write("sub/a", "code")
	read := call("Read", args{"file_path": "sub/a"})

	assert.Contains(t, b.turn("/c", read).Notices(), "harness trust")
	assert.NotContains(t, string(b.last().Body), "PRIVATE")

	require.NoError(t, settings.SetTrusted(b.options.Home, b.config.Dir, true))
	b.open()
	b.turn("/c", read)
	for name := range strings.FieldsSeq("up absolute tilde linked folder/through chained agents rule skill skill/SKILL command agents/d nested") {
		assert.Contains(t, string(b.last().Body), "PRIVATE "+name+".md")
	}
}

func TestARepositoryOfDotfilesDoesNotWidenAnUnpackedProject(t *testing.T) {
	b := newBench(t)
	b.write(b.inHome(".git/HEAD"), "")
	b.write(b.inHome(".ssh/id"), "PRIVATE")
	b.write(b.inHome("unpacked/CLAUDE.md"), "@../.ssh/id")
	b.config.Dir = b.inHome("unpacked")
	assert.Contains(t, b.turn("hi").Notices(), "leads outside")
	assert.NotContains(t, string(b.last().Body), "PRIVATE")
}

func TestAWayOutOfTheProjectAndBackBringsNoInstructions(t *testing.T) {
	b := newBench(t)
	b.write("AGENTS.md", "PRIVATE")
	b.write("unpacked/a", "code")
	b.link("..", "unpacked/out")
	b.config.Dir, b.config.PermissionMode = filepath.Join(b.config.Dir, "unpacked"), protocol.ModeAsk
	assert.True(t, b.use("Read", args{"file_path": "out/unpacked/a"}).OK)
	assert.NotContains(t, string(b.last().Body), "PRIVATE")
}

func TestAnImportOrALinkIsNoWayRoundARule(t *testing.T) {
	b := newBench(t)
	b.settings(`permissions.deny = ["Read(.env)"]`)
	b.write(".env", "PRIVATE=1")
	b.write("CLAUDE.md", "@.env")
	b.link("../../../.env", ".claude/skills/a/SKILL.md")
	assert.Contains(t, b.turn("/a").Notices(), "[permissions]")
	assert.NotContains(t, string(b.last().Body), "PRIVATE")
}

func TestSkillsAndCommandsThatWereWrittenForOtherAgents(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	long := strings.Repeat("Use it often. ", 200) + "END"
	b.write(b.inHome(".claude/skills/mine/SKILL.md"), "---\ndescription: "+long+"\n---\nSee ${CLAUDE_SKILL_DIR}/more.md")
	b.write(b.inHome(".claude/skills/mine/more.md"), "MORE")
	b.write(".agents/skills/shared/SKILL.md", "---\nname: Shared Skill\ndescription: SHARED\n---\nx")
	b.write(".claude/skills/deploy/SKILL.md", "---\ndescription: DEPLOYS\ndisable-model-invocation: true\nallowed-tools: Bash\n---\nSHIP $ARGUMENTS")
	b.write(".claude/commands/git/tidy.md", "TIDY $ARGUMENTS")
	assert.Empty(t, b.turn("/tidy up").Notices())
	assert.Contains(t, b.last().System, "mine: "+long)
	assert.Contains(t, b.last().System, "Shared-Skill: SHARED")
	assert.NotRegexp(t, "DEPLOYS|TIDY", b.last().System)
	assert.Contains(t, b.sent(), "TIDY up")

	more := b.inHome(".claude/skills/mine/more.md")
	assert.Contains(t, b.use("Skill", args{"skill": "mine"}).Output, more)
	assert.Contains(t, b.use("Read", args{"file_path": more}).Output, "MORE")
	assert.Contains(t, b.use("Skill", args{"skill": "deploy"}).Output, "only the user")
	events := b.turn("/deploy now", call("Bash", args{"command": "touch made"}))
	assert.Contains(t, b.sent(), "SHIP now")
	assert.Len(t, eventsOf[protocol.PermissionRequested](events), 1, "a skill allows nothing")
}

func toolNames(r modelserver.Request) (names []string) {
	for _, t := range r.Tools {
		names = append(names, t.Name)
	}
	return names
}

func TestSubAgentsThatWereWrittenForClaudeCode(t *testing.T) {
	b := newBench(t)
	b.write(".claude/agents/README.md", "About these.")
	b.write(".claude/agents/team/reviewer.md", `---
name: reviewer
description: Reviews code. Examples:\n\n<example>
Context: A change is ready.
user: "Review it"
</example>
model: opus
tools:
  - Read
  - MultiEdit
  - Bash(echo:*)
  - Grep
disallowedTools:
  - Grep
  - Bash(echo no:*)
---
BE STRICT`)
	b.write(b.inHome(".claude/agents/plain.md"), "---\ndescription: Plain\n---\nBE PLAIN")
	b.write(".claude/agents/abroad.md", "---\ndescription: Abroad\nmodel: gpt-5\n---\n")
	b.write(".claude/agents/guarded.md", "---\ndescription: Guarded\nhooks:\n  PreToolUse: []\n---\n")
	bash := func(line string) reply { return call("Bash", args{"command": line}) }
	task := func(name string) reply { return call("Task", args{"prompt": "job", "subagent_type": name}) }

	events := b.turn("go", task("reviewer"), calls(bash("echo yes"), bash("echo no"), bash("echo > made"), bash("touch made")))
	assert.Regexp(t, `^[^\n]*guarded.md is left out: it has hooks[^\n]*\n$`, events.Notices())
	requests := b.model.Requests()
	assert.Contains(t, string(requests[0].Body), `Context: A change is ready. user: \"Review it\"`)
	assert.Contains(t, requests[2].Model, "claude-opus-")
	assert.Contains(t, requests[2].System, "BE STRICT")
	assert.Equal(t, []string{"Read", "Edit", "Bash", "BashOutput"}, toolNames(requests[2]))
	assert.Regexp(t, "yes(.*does not allow){3}", fmt.Sprint(requests[2].Results("job")))
	assert.NoFileExists(t, filepath.Join(b.config.Dir, "made"))

	b.turn("go", task("plain"))
	assert.Equal(t, "claude-sonnet-4-6", b.model.Requests()[5].Model, "it has its parent's model, as it would in Claude Code")
	assert.Contains(t, b.turn("go", task("abroad")).Notices(), "uses anthropic/claude-sonnet-4-6, as it can't have gpt-5")
}

func TestHooksByTheirEventsNames(t *testing.T) {
	b := newBench(t)
	b.settings("[hooks]\npost_tool_use = 'echo AFTER'\n[[hooks.pre_tool_use]]\nmatcher = 'Bash'\ncommand = 'echo NO SHELL; exit 2'\ntimeout = 30")
	assert.Empty(t, b.turn("hi").Notices())
	assert.Contains(t, b.use("Bash", args{"command": "true"}).Output, "NO SHELL")
	assert.Contains(t, b.use("Glob", args{"pattern": "*"}).Output, "AFTER")
}

func TestTheToDoListIsShownAndOutlivesASummary(t *testing.T) {
	b := newBench(t)
	events := b.turn("go", call("TodoWrite", args{"todos": []args{{"content": "Read", "status": "completed"}, {"content": "Mend", "status": "in_progress"}}}))
	want := []protocol.PlanStep{{Text: "Read", State: protocol.PlanCompleted}, {Text: "Mend", State: protocol.PlanInProgress}}
	assert.Equal(t, []protocol.PlanUpdated{{Steps: want}}, eventsOf[protocol.PlanUpdated](events))
	assert.Contains(t, b.use("TodoWrite", args{"todos": []args{{"content": "x", "status": "doing"}}}).Output, "to-do 1 needs")
	b.turn("/compact", say("SUMMARY"))
	b.turn("go on")
	assert.Regexp(t, "SUMMARY.*in_progress: Mend", b.sent())
}

func TestTheModelCanAskAUserWhoIsThere(t *testing.T) {
	b := newBench(t)
	ask := args{"questions": []args{{"question": "Which?", "header": "Store", "multiSelect": true, "options": []args{{"label": "A", "description": "Quick"}, {"label": "B"}}}}}
	assert.Contains(t, b.use("AskUserQuestion", ask).Output, "did not answer")
	b.host.Answers = []protocol.Answer{{"A", "my own"}}
	events := b.turn("go", call("AskUserQuestion", ask))
	assert.Equal(t, []protocol.Question{{
		Text: "Which?", Header: "Store", Options: []string{"A", "B"}, Descriptions: []string{"Quick", ""}, Multiple: true,
	}}, eventsOf[protocol.QuestionRequested](events)[0].Questions)
	assert.Contains(t, b.sent(), "A; my own")

	b.config.Unattended = true
	b.open()
	b.turn("go")
	assert.False(t, b.last().Offers("AskUserQuestion"))
}

func TestTheUserIsToldThatAnotherAgentIsNotHeldToAListOfTools(t *testing.T) {
	b := newBench(t)
	b.write(".claude/agents/listed.md", "---\ndescription: Reads\nagent: codex\ntools: Read\n---\n")
	b.write(".claude/agents/free.md", "---\ndescription: Works\nagent: codex\n---\n")
	b.open()
	notices := b.turn("hi").Notices()
	assert.Contains(t, notices, "listed is not held to its list of tools")
	assert.NotContains(t, notices, "free")
}
