package builtin_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func (b *bench) asks(name string, input args) bool {
	b.Helper()
	return len(eventsOf[protocol.PermissionRequested](b.turn("go", call(name, input)))) > 0
}

func (b *bench) asksToRun(line string) bool { return b.asks("Bash", args{"command": line}) }

func TestReadingDoesNotAskUntilTheShellIsAltered(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode, b.host.Decision = protocol.ModeAsk, protocol.Allow
	b.write("sub/found", "")
	assert.False(t, b.asksToRun("cd sub && ls"))
	assert.Contains(t, b.sent(), "found")
	assert.True(t, b.asksToRun("CI=1 touch made"))
	assert.False(t, b.asksToRun("ls .."))
	assert.True(t, b.asksToRun("cd ../.."))
	assert.True(t, b.asksToRun("ls"), "the shell has left the project")
	assert.True(t, b.asksToRun("cd "+b.config.Dir+"; export PATH=$PWD:$PATH"))
	assert.True(t, b.asksToRun("ls"))
}

func TestReadingByCommandIsNoWayRoundAHook(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	b.settings(`hooks = [{event = "before_tool", matcher = "Read", command = "exit 2"}]`)
	assert.True(t, b.asksToRun("cat a"))
}

// choose runs a form of /permissions, picks all that it offers, and returns that.
func (b *bench) choose(command string) (offered []string) {
	b.host.OnEvent = func(event protocol.Event) {
		if asked, ok := event.(protocol.QuestionRequested); ok {
			offered = asked.Questions[0].Options
			b.host.Answers = []protocol.Answer{offered}
		}
	}
	b.turn(command)
	b.host.OnEvent, b.host.Answers = nil, nil
	return offered
}

func TestWhatIsSavedHoldsWordForWordAndInThatFolderAlone(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode, b.host.Decision = protocol.ModeAsk, protocol.Allow
	b.settings(`permissions.ask = ["Bash(mkdir:*)"]`)
	write := func(path string) bool { return b.asks("Write", args{"file_path": path, "content": "x"}) }
	for _, line := range []string{"touch a*", "mkdir -p sub", "touch " + key} {
		b.asksToRun(line)
	}
	for _, path := range []string{"a", ".git/config", b.inHome(".bashrc")} {
		write(path)
	}
	assert.Equal(t, "Saved: nothing.", b.turn("/permissions save").Text(), "the question was declined")
	want := []string{"any edit in the project, except to protected files", `the command "touch a*" in ` + b.config.Dir}
	assert.Equal(t, want, b.choose("/permissions save"))
	assert.NotContains(t, b.sent(), "/permissions")

	b.open()
	assert.Contains(t, b.turn("/permissions").Text(), want[1])
	assert.False(t, b.asksToRun("touch a*"))
	assert.False(t, write("b"))
	assert.True(t, write(".harness/config.toml.new"))
	assert.True(t, b.asksToRun("touch ab"))
	assert.True(t, b.asksToRun("touch a*; touch c"))
	assert.False(t, b.asksToRun("cd sub"))
	assert.True(t, b.asksToRun("touch a*"))

	other := newBench(t)
	other.options.Home, other.config.PermissionMode = b.options.Home, protocol.ModeAsk
	assert.True(t, other.asks("Write", args{"file_path": "a", "content": "x"}))

	b.settings(`permissions.ask = ["Bash(touch:*)"]`)
	b.open()
	assert.True(t, b.asksToRun("touch a*"), "a rule that came later still wins")
	assert.Equal(t, want, b.choose("/permissions forget"))
	assert.True(t, write("d"))
}

func TestSavedGrantsAreReadFromTheHomeAlone(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	sample, err := os.ReadFile("testdata/grants-v1.json")
	require.NoError(t, err)
	folder, err := filepath.EvalSymlinks(b.config.Dir)
	require.NoError(t, err)
	name, edit := fmt.Sprintf("grants/%.16x.json", sha256.Sum256([]byte(folder))), args{"file_path": "a", "content": "x"}

	b.write(".harness/"+name, string(sample))
	b.write(".claude/settings.local.json", `{"permissions": {"allow": ["Write"]}}`)
	assert.True(t, b.asks("Write", edit))

	b.write(filepath.Join(b.options.Home, name), string(sample))
	assert.False(t, b.asks("Write", edit))
	assert.Contains(t, b.turn("/permissions").Text(), `the command "go test ./..." in /home/user/project`)

	for text, want := range map[string]string{`{"version": 2, "grants": 7}`: "newer harness", `{"grants": [`: "mend or delete"} {
		b.write(filepath.Join(b.options.Home, name), text)
		b.open()
		events := b.turn("go", call("Write", args{"file_path": want, "content": "x"}))
		assert.Contains(t, events.Notices(), want)
		assert.Len(t, eventsOf[protocol.PermissionRequested](events), 1)
	}
}
