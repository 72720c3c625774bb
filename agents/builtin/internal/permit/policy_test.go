package permit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

func policy(t testing.TB, dir string, rules settings.Permissions) *Policy {
	p, err := New(rules, tool.Place{Dir: dir, UserHome: "/home/u"})
	require.NoError(t, err)
	return p
}

func onLine(p *Policy, mode protocol.PermissionMode, line string) Verdict {
	verdict, _ := p.Decide(mode, "Bash", &tool.Call{Effect: tool.Executes, Subject: line, Dir: p.place.Dir})
	return verdict
}

func TestNothingRidesOnAnAllowedPrefix(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{Allow: []string{"Bash(git status:*)", "Bash(go test *)", "Bash(make)"}})
	for _, line := range []string{
		"git status", `"git" st\atus -s # x`, "git status && go test ./... 2>&1 | make", "go test $PKG *.go >/dev/null", "go test $(git status)", "make <<'E'\n$(bad)\nE",
	} {
		assert.Equal(t, Allow, onLine(p, "ask", line), line)
	}
	for _, line := range []string{
		"git statusx", "git", "make install", "./git status", "git status && bad", "git status; bad", "git status | bad", "git status\nbad", "git status & bad",
		"git status $(bad)", "git status \"`bad`\"", "git status <(bad)", "git status > file", "git status >& file", "git status &>> file", "git status < file",
		"make <<E\n$(bad)\nE", "PATH=. git status", "export PATH=.; git status", "git() { make; }; git status", "git status ${x:=y}", "git status ${x@P}",
		"git status $((a))", "for PATH in .; do make; done", "git $x", "git status '", "git status \r# ; bad", "git status {PATH}>/dev/null", "# only",
	} {
		assert.Equal(t, Ask, onLine(p, "ask", line), line)
	}
}

func TestDenyWinsInEveryMode(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{
		Allow: []string{"Bash"}, Ask: []string{"Bash(npm publish:*)"},
		Deny: []string{"Bash(rm:*)", "Bash(git push:*)", "Edit(secrets/**)", "Read(~/.ssh/**)"},
	})
	for want, lines := range map[Verdict][]string{
		Deny: {
			"rm x", "ok && /bin/rm x", "echo $(r\\m x)", "X=1 sudo -u me rm x", "ls | xargs rm", `bash -o pipefail -c 'ok; eval "rm x"'`, "f() { rm x; }",
			`find . -exec rm {} \;`, "git push -f", "git -C . push", "echo > secrets/a", "cat < ~/.ssh/id", "cat ~/.ssh/id",
		},
		Ask:   {"$cmd x", "git $verb", "r{m,} x", "echo x | sh", "((", "npm publish", strings.Repeat("(", longestLine+1)},
		Allow: {"echo rm", "git status $x", "git commit -m push", "rmdir x", "[ -f x ]", "bash script.sh", "bash --version", "echo > other", "find . -name '*.go'", "timeout 5 go test $x"},
	} {
		for _, line := range lines {
			for _, mode := range []protocol.PermissionMode{"ask", "accept_edits", "bypass", "unattended"} {
				assert.Equal(t, want, onLine(p, mode, line), "%.40s", line)
			}
		}
	}
}

func TestModes(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{})
	p.Memory, p.Writable = "/memory", []string{"/scratch"}
	for _, tt := range []struct {
		effect  tool.Effect
		subject string
		want    string // in plan, ask, accept_edits, unattended and bypass: Deny, ask (?) or allow (+)
	}{
		{tool.Harmless, "", "+++++"}, {tool.Reads, "/p/a", "+++++"}, {tool.Reads, "/p2/a", "???++"},
		{tool.Writes, "/p/a", "D?+++"}, {tool.Writes, "/p2/a", "D???+"}, {tool.Writes, "/scratch/a", "D??++"}, {tool.Writes, "/memory/a", "D++++"},
		{tool.Writes, "/p/.git/config", "D???+"}, {tool.Writes, "/p/.harness/config.toml", "D???+"},
		{tool.Writes, "/p/.Claude/settings.local.json", "D??++"}, {tool.Writes, "/p/.ralph/ralph.toml", "D??++"}, {tool.Writes, "/p/.ralph/PRD.md", "D?+++"},
		{tool.Executes, "ls", "D??++"}, {tool.Fetches, "host", "???++"}, {tool.Acts, "", "D??++"}, {tool.Delegates, "codex", "D??++"},
	} {
		got := ""
		for _, mode := range []protocol.PermissionMode{"plan", "ask", "accept_edits", "unattended", "bypass"} {
			verdict, _ := p.Decide(mode, "Any", &tool.Call{Effect: tt.effect, Subject: tt.subject})
			got += string("D?+"[verdict])
		}
		assert.Equal(t, tt.want, got, tt)
	}
}

func TestAnUnattendedLineMayNotWriteWhatAnEditMayNot(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{})
	for want, lines := range map[Verdict][]string{
		Ask:   {"echo x > .harness/config.toml", "cd .git && tee hooks/pre-commit", "cp x .mcp.json", "f=.git/config; sed -i s/a/b/ $f"},
		Allow: {"cat .git/config > copy", "cp .mcp.json copy", "git commit -am x 2>&1", "echo x >> .gitignore", "rm -rf /tmp/clone/.git", "rm -rf $unknown"},
	} {
		for _, line := range lines {
			assert.Equal(t, want, onLine(p, "unattended", line), line)
			assert.Equal(t, Allow, onLine(p, "bypass", line), line)
		}
	}
}

func TestPathsAreResolvedThroughLinks(t *testing.T) {
	root := tooltest.Folder(t, map[string]string{"p[1]/src/a": "", "p[1]/keys/k": "", "out/x": ""})
	for link, target := range map[string]string{
		"via": "p[1]", "p[1]/src/out": "../../out", "p[1]/src/dangling": "../../out/new", "p[1]/src/k": "../keys/k", "p[1]/src/loop": "loop", "p[1]/docs": "../out",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for _, project := range []string{"p[1]", "via"} {
		dir := filepath.Join(root, project)
		p := policy(t, dir, settings.Permissions{Allow: []string{"Edit(src/**)", "Edit(docs/**)", "Edit(*.md)"}, Deny: []string{"Read(./keys)"}})
		for name, want := range map[string]Verdict{
			"src/a": Allow, "src/new/deep": Allow, "src/loop": Allow, "any/b.md": Allow, "other": Ask, "src/../other": Ask,
			"src/out/x": Ask, "src/dangling": Ask, "docs/x": Ask, "src/k": Deny, "keys/new": Deny,
		} {
			got, _ := p.Decide("ask", "Write", &tool.Call{Effect: tool.Writes, Subject: filepath.Join(dir, name)})
			assert.Equal(t, want, got, "%s in %s", name, project)
		}
	}
}

func TestWhatASearchPassesOver(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{Deny: []string{"Read(.env)"}, Ask: []string{"Read(private/**)"}})
	assert.False(t, p.Hides("/p", "/p/a"))
	assert.True(t, p.Hides("/p", "/p/private/a"))
	assert.False(t, p.Hides("/p/private", "/p/private/a"), "the user was asked about that folder")
	assert.True(t, p.Hides("/p/private", "/p/private/.env"))
}

func TestRulesByName(t *testing.T) {
	p := policy(t, "/p", settings.Permissions{Allow: []string{"mcp__db", "WebFetch(domain:*.go.dev)"}, Deny: []string{"mcp__db__drop*", "webfetch(bad.example)"}})
	for call, want := range map[[2]string]Verdict{
		{"mcp__db__query"}: Allow, {"mcp__db2__query"}: Ask, {"mcp__db__drop_all"}: Deny,
		{"WebFetch", "pkg.go.dev"}: Allow, {"WebFetch", "go.dev.example"}: Ask, {"WebFetch", "BAD.example."}: Deny,
	} {
		got, _ := p.Decide("ask", call[0], &tool.Call{Effect: tool.Fetches, Subject: call[1]})
		assert.Equal(t, want, got, call)
	}
	got, _ := p.Decide("unattended", "Task", &tool.Call{Effect: tool.Delegates, Subject: "codex"})
	assert.Equal(t, Ask, got, "another agent is no way round the rules")
}

func TestARuleThatCannotBeReadIsAnError(t *testing.T) {
	for _, text := range []string{"", "Bash(", "Bash()", "Bash(a && b)", "Bash(git * main)", "Edit([)", "git status", "WebSearch(x)"} {
		_, err := New(settings.Permissions{Deny: []string{text}}, tool.Place{})
		assert.ErrorContains(t, err, "can't be read", text)
	}
}

func FuzzRulesAndLines(f *testing.F) {
	f.Add("Bash(git status:*)", "git status $(x) > y")
	f.Add("Edit(src/**)", "sudo sh -c 'a > src/b'")
	f.Fuzz(func(t *testing.T, rule, line string) {
		p, err := New(settings.Permissions{Allow: []string{rule}, Deny: []string{rule, "Bash(bad:*)"}}, tool.Place{Dir: "/p"})
		if err == nil {
			assert.NotEqual(t, Allow, onLine(p, "bypass", "bad\n"+line))
			assert.NotEqual(t, Allow, onLine(p, "ask", line), "what a rule allows, it also denies")
		}
	})
}
