package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/pretty"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

const mcpFile = ".mcp.json"

// ListsServers reports whether a key at the top of .mcp.json holds the servers. VS Code writes "servers".
func ListsServers(key string) bool {
	return tomlfile.Bare(key) == "mcpservers" || tomlfile.Bare(key) == "servers"
}

func readMCP(path string) (*tomlfile.Document, error) {
	text, _, err := textfile.Read(path, tomlfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	servers, err := decodeMCP(text)
	if err != nil {
		return nil, &tomlfile.Diagnostic{File: path, Kind: tomlfile.Malformed, Text: err.Error()}
	}
	return Schema().Document(path, nil, servers), nil
}

// decodeMCP returns .mcp.json as the same servers would be in config.toml.
func decodeMCP(text []byte) (map[string]any, error) {
	errForm := errors.New(`it must have the form {"mcpServers": {"NAME": {"command": "..."}}}`)
	var file map[string]any
	// Spec blanks out comments and trailing commas, and moves nothing.
	if text = pretty.Spec(text); len(bytes.TrimSpace(text)) > 0 {
		err := json.Unmarshal(text, &file)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w; mend the JSON there", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		if err != nil {
			return nil, errForm
		}
	}
	servers := map[string]any{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(file))) { // so that mcpServers wins
		switch table, isTable := file[key].(map[string]any); {
		case ListsServers(key) && (isTable || file[key] == nil):
			maps.Copy(servers, table)
		case ListsServers(key), table["command"] != nil, table["url"] != nil: // the last two are servers with no list around them
			return nil, errForm
		}
	}
	return map[string]any{"mcp_servers": servers}, nil
}

// Check returns why the server can't be used, if that is known without trying.
func (m MCPServer) Check() error {
	if m.Type == "sse" {
		return errors.New("give it a streamable HTTP address in place of SSE")
	}
	return nil
}

// Expand returns the server with each ${NAME} and ${NAME:-default} filled in from env.
func (m MCPServer) Expand(name string, env []string) protocol.MCPServer {
	server := protocol.MCPServer{
		Name: name, Command: expand(m.Command, env), URL: expand(m.URL, env),
		Env: expandAll(m.Env, env), Headers: expandAll(m.Headers, env),
	}
	for _, arg := range m.Args {
		server.Args = append(server.Args, expand(arg, env))
	}
	return server
}

func expandAll(values map[string]string, env []string) map[string]string {
	expanded := map[string]string{}
	for name, value := range values {
		expanded[name] = expand(value, env)
	}
	return expanded
}

// expand leaves a bare $NAME alone, as it may be meant for a shell.
func expand(text string, env []string) string {
	return regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllStringFunc(text, func(variable string) string {
		inner := strings.TrimPrefix(variable[2:len(variable)-1], "env:") // VS Code writes ${env:NAME}
		name, fallback, _ := strings.Cut(inner, ":-")
		return cmp.Or(proc.Getenv(env, name), fallback)
	})
}
