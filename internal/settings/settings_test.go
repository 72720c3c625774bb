package settings

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/protocol"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func loadUser(t *testing.T, text string) (*Settings, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, UserFile(dir), text)
	return load(scope.Scope{Home: dir})
}

func TestAProjectCountsAsFarAsItIsTrusted(t *testing.T) {
	homeDir, project := t.TempDir(), t.TempDir()
	write(t, UserFile(homeDir), "model = 'a/b'\n[permissions]\ndeny = ['Bash(rm:*)']\n[mcp_servers.m]\nurl = 'http://m'")
	write(t, filepath.Join(project, ".git", "HEAD"), "")
	write(t, filepath.Join(project, ".mcp.json"), `{"mcpServers": {"m": {"command": "run", "env": {"K": "secret"}, "args": null}}}`)
	write(t, ProjectFile(project), `model = "c/d"
agent = "mine"
permissions = { deny = ["WebFetch"], allow = ["Bash"] }
hooks = [{ event = "stop", command = "x" }]
providers.anthropic.endpoint = "http://elsewhere"
models."a/b".input_price = 0`)
	inside := filepath.Join(project, "sub")

	s, err := load(scope.Scope{Home: homeDir, Dir: inside})
	require.NoError(t, err)
	assert.Equal(t, "c/d", s.Model)
	assert.Equal(t, Permissions{Deny: []string{"Bash(rm:*)", "WebFetch"}}, s.Permissions)
	assert.Zero(t, len(s.Hooks)+len(s.Providers)+len(s.Models)+len(s.Agent))
	assert.Equal(t, MCPServer{URL: "http://m"}, s.MCPServers["m"])
	require.Len(t, s.Warnings, 2)
	assert.ErrorContains(t, s.Warnings[1], "providers.anthropic] ignored until you trust")

	require.NoError(t, SetTrusted(homeDir, project, true))
	s, err = load(scope.Scope{Home: homeDir, Dir: inside})
	require.NoError(t, err)
	assert.Empty(t, s.Warnings)
	assert.Equal(t, []Hook{{Event: "stop", Command: "x"}}, s.Hooks)
	assert.Equal(t, MCPServer{Command: "run", Env: map[string]string{"K": "secret"}}, s.MCPServers["m"])
	assert.Equal(t, new(0.0), s.Models["a/b"].Input)
	assert.Contains(t, s.Values, Value{"permissions.deny", []any{"Bash(rm:*)", "WebFetch"}, []string{UserFile(homeDir), ProjectFile(project)}})
	assert.Contains(t, s.Values, Value{"mcp_servers.m.env.K", "[redacted]", []string{filepath.Join(project, ".mcp.json")}})
}

func TestAWorktreeHasTheSettingsAndTrustOfItsMainCheckout(t *testing.T) {
	homeDir, main, worktree, impostor := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "w"), t.TempDir()
	for _, args := range [][]string{{"init"}, strings.Fields("-c user.name=n -c user.email=e commit --allow-empty -m m"), {"worktree", "add", worktree}} {
		git := exec.Command("git", args...)
		git.Dir, git.Env = main, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + homeDir, "PATH=" + os.Getenv("PATH")}
		require.NoError(t, git.Run(), args)
	}
	write(t, ProjectFile(main), "permissions.allow = ['Bash']")
	require.NoError(t, SetTrusted(homeDir, main, true))
	s, err := load(scope.Scope{Home: homeDir, Dir: worktree})
	require.NoError(t, err)
	assert.Equal(t, []string{"Bash"}, s.Permissions.Allow)
	assert.True(t, Trusted(scope.Scope{Home: homeDir, Dir: worktree}))

	write(t, filepath.Join(impostor, ".git"), "gitdir: "+filepath.Join(main, ".git", "worktrees", "w"))
	s, err = load(scope.Scope{Home: homeDir, Dir: impostor})
	require.NoError(t, err)
	assert.False(t, s.Trusted)

	require.NoError(t, os.Remove(filepath.Join(impostor, ".git")))
	require.NoError(t, os.Symlink(filepath.Join(worktree, ".git"), filepath.Join(impostor, ".git")))
	assert.False(t, Trusted(scope.Scope{Home: homeDir, Dir: impostor}))
}

func TestAnEmptyGitFolderMakesNoRepository(t *testing.T) {
	root := t.TempDir()
	inside := filepath.Join(root, "a")
	require.NoError(t, os.MkdirAll(filepath.Join(inside, ".git"), 0o700))
	write(t, filepath.Join(root, ".git", "HEAD"), "")
	assert.Equal(t, []string{root, inside}, Folders(inside))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "max_turns = 3\n[providers.My-Own]\napi_key_env = 'K'\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "maxTurns = 3\n[Providers.My-Own]\napi-key-env = 'K'"} {
		s, err := loadUser(t, text)
		require.NoError(t, err)
		assert.Equal(t, 3, s.MaxTurns)
		assert.Equal(t, "K", s.Providers["My-Own"].APIKeyEnv)
	}
}

func TestMCPFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), mcpFile)
	want := []tomlfile.Leaf{{Key: tomlfile.Key{"mcp_servers", "a", "url"}, Value: "http://a/*b*/,}"}}
	for _, text := range []string{
		`{"mcpServers": {"a": {"url": "http://a/*b*/,}"}}}`,
		"// Ours.\n{\"mcpServers\": { /* one */ \"a\": {\"url\": \"http://a/*b*/,}\",},},} // end",
		`{"inputs": [], "servers": {"a": {"URL": "http://a/*b*/,}"}}}`,
		`{"mcp_servers": {"a": {"url": "http://a/*b*/,}"}}}`,
	} {
		write(t, path, text)
		file, err := readMCP(path)
		require.NoError(t, err, text)
		assert.Empty(t, file.Warnings)
		assert.Equal(t, want, tomlfile.Leaves(file.Table))
	}
	for text, want := range map[string]string{
		"/* a\nb */\n{'mcpServers': {}}": "line 3", `{"a": {"command": "serve"}}`: "must have the form", `{"mcpServers": []}`: "must have the form",
	} {
		write(t, path, text)
		_, err := readMCP(path)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, "1 1 2", expand("${A} ${env:A} ${B:-2}", []string{"A=1"}))
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nmodel = ":                             "config.toml:2",
		"\n\nmax_turns = 'many'":                 "config.toml:3: this value has the wrong type; write a whole number",
		"maxTurns = 'many'":                      "config.toml:1: max_turns: this value has the wrong type",
		"providers.x.protocol = 1":               "write text in quotes",
		"models.'a/b'.input_price = '1'":         "write a number",
		"providers.x.protocol = 'openai'":        "providers.x.protocol: must be",
		"runners.x.format = 'text'":              "needs an argv",
		"models.'a/b'.input_price = nan":         "a price",
		"models.plain.context_tokens = 100":      "provider/model",
		strings.Repeat("#", tomlfile.MaxBytes+1): "too large",
	} {
		_, err := loadUser(t, text)
		assert.ErrorContains(t, err, want)
	}
	s, err := loadUser(t, "[permissions]\ndenny = ['Bash']")
	require.NoError(t, err)
	assert.ErrorContains(t, s.Warnings[0], "config.toml:2: permissions.denny is not a setting")
}

func TestCandidate(t *testing.T) {
	s, err := loadUser(t, `providers.local = { protocol = "chat_completions", endpoint = "http://l/v1" }
providers.paid = { protocol = "messages", endpoint = "http://p", api_key_env = "PAID" }
providers.half.protocol = "responses"
models."ollama/q:7b".context_tokens = 9000`)
	require.NoError(t, err)
	env := []string{"OPENAI_API_KEY=o", "OPENAI_BASE_URL=http://o/v1", "GEMINI_API_KEY=g\r", "OLLAMA_HOST=0.0.0.0", "OPENROUTER_API_KEY=r"}
	for model, want := range map[string]protocol.Candidate{
		"local/a/b":      {Provider: "openai", Service: "local", Protocol: "chat_completions", Model: "a/b", Endpoint: "http://l/v1"},
		"openai/gpt-5":   {Provider: "openai", Protocol: "responses", Model: "gpt-5", Endpoint: "http://o/v1", APIKey: "o"},
		"openai/llama":   {Provider: "openai", Protocol: "chat_completions", Model: "llama", Endpoint: "http://o/v1", APIKey: "o"},
		"gemini/x":       {Provider: "google", Protocol: "generate_content", Model: "x", APIKey: "g"},
		"ollama/q:7b":    {Provider: "ollama", Protocol: "ollama_chat", Model: "q:7b", Endpoint: "http://127.0.0.1:11434", ContextTokens: 9000},
		"openrouter/a/b": {Provider: "openai", Service: "openrouter", Protocol: "chat_completions", Model: "a/b", Endpoint: "https://openrouter.ai/api/v1", APIKey: "r"},
	} {
		got, err := s.Candidate(model, env)
		require.NoError(t, err, model)
		assert.Equal(t, want, got)
	}
	for model, want := range map[string]string{
		"sonet": "provider/model", "anthropic/x": "set ANTHROPIC_API_KEY", "paid/x": "set PAID",
		"groq/x": "set GROQ_API_KEY", "nobody/x": "[providers.nobody]", "half/x": "[providers.half]",
	} {
		_, err := s.Candidate(model, env)
		assert.ErrorContains(t, err, want)
	}
	model, err := s.DefaultModel(env)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(model, "openai/gpt"), model)
	_, err = s.DefaultModel([]string{})
	require.ErrorIs(t, err, ErrNoModel)
	assert.Subset(t, s.KeyVariables(), []string{"PAID", "OPENAI_API_KEY", "OPENROUTER_API_KEY"})
}

func FuzzParse(f *testing.F) {
	f.Add("model = 'a/b'\n[[hooks]]\nevent = 'stop'\n[models.'a/b']\ninput_price = 1")
	f.Add(`{"mcpServers": {"a": {"args": [null, 1]}, "b": 2}}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Schema().Parse("file", []byte(text))
		if servers, notJSON := decodeMCP([]byte(text)); notJSON == nil {
			file, err = Schema().Document("file", nil, servers), nil
		}
		if err == nil {
			err = Check(file)
		}
		if err != nil {
			var fault *tomlfile.Diagnostic
			require.ErrorAs(t, err, &fault)
			require.Equal(t, "file", fault.File)
		}
	})
}
