package configure

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/pretty"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/tomlfile"
)

func TestWithoutServer(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcpServers": {"x": {}}}`: `{"mcpServers": {}}`,
		`{"servers": {"x": {},},}`:  `{"servers": {},}`,
		` {"mcpServers": {"a": 1, "x": {"b": "}"}, "c": 2}, "x": {"x": 3}}`:        ` {"mcpServers": {"a": 1,  "c": 2}, "x": {"x": 3}}`,
		"{\"mcpServers\": {\r\n  \"a\": 1, // one, two\r\n  \"x\": {\r\n  }\r\n}}": "{\"mcpServers\": {\r\n  \"a\": 1 // one, two\r\n}}",
		`{"mcpServers": {"x": 1 /* , */, "a": 2}, "servers": {"x": 1}}`:            `{"mcpServers": { /* , */ "a": 2}, "servers": {}}`,
		`{"mcpServers": {"x": `: `{"mcpServers": {"x": `,
	} {
		assert.Equal(t, want, string(withoutServer([]byte(text), "x")))
	}
}

// FuzzWithoutServer checks that a file which could be read still can.
func FuzzWithoutServer(f *testing.F) {
	f.Add("{\"mcpServers\": {\"a\": 1, // why\n\"x\": {},}}")
	f.Fuzz(func(t *testing.T, text string) {
		assert.Equal(t, json.Valid(pretty.Spec([]byte(text))), json.Valid(pretty.Spec(withoutServer([]byte(text), "x"))))
	})
}

func TestSetKeepsTheEncodingAndTheLink(t *testing.T) {
	utf16 := func(text string) string {
		wide := "\xff\xfe"
		for _, c := range text {
			wide += string(c) + "\x00"
		}
		return wide
	}
	place, real := Place{Scope: scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}}, filepath.Join(t.TempDir(), "dotfile")
	require.NoError(t, os.WriteFile(real, []byte(utf16("# mine\r\n")), 0o600))
	require.NoError(t, os.Symlink(real, settings.UserFile(place.Home)))
	require.NoError(t, place.Set([]string{"agent"}, "4.1"))
	written, err := os.ReadFile(real)
	require.NoError(t, err)
	assert.Equal(t, utf16("# mine\r\nagent = '4.1'\r\n"), string(written))
}

func TestNoAPIKeyIsWrittenIntoTheProjectsFile(t *testing.T) {
	place := Place{Scope: scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}, Project: true}
	for key, value := range map[string]string{
		"providers.openai.api_key": "planted",
		"providers.openai.API-Key": "12345",
		"providers.openai":         `{ api_key = "planted" }`,
		"providers":                `{ openai = { "apiKey" = 'planted' } }`,
		"Providers":                `{ openai.api-key = "planted" }`,
	} {
		err := place.Set(tomlfile.ParseKey(key), value)
		if assert.Error(t, err, key) {
			assert.NotContains(t, err.Error(), "planted")
		}
	}
	assert.ErrorContains(t, place.Set([]string{"providers", "openai"}, `{ apiKey = "planted" }`), "providers.openai.apiKey is a secret")
	require.NoFileExists(t, settings.ProjectFile(place.Dir))

	assert.NoError(t, place.Set([]string{"providers", "openai"}, `{ api_key_env = "MY_KEY" }`))
	assert.NoError(t, place.AddServer("files", settings.MCPServer{Command: "files", Env: map[string]string{"API_KEY": "${MINE}", "DATABASE": "postgres://dev:dev@localhost/dev"}}))
	place.Project = false
	assert.NoError(t, place.Set([]string{"providers", "openai"}, `{ api_key = "planted" }`))
}
