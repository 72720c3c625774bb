package configure

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// ServerKey returns the key of an MCP server's table.
func ServerKey(name string) tomlfile.Key { return tomlfile.Key{"mcp_servers", name} }

// AddServer writes an MCP server's table, in place of any of that name.
func (p Place) AddServer(name string, server settings.MCPServer) error {
	changes := []Change{{Path: ServerKey(name)}}
	add := func(key string, value any, set bool) {
		if set {
			changes = append(changes, Change{ServerKey(name).With(key), value})
		}
	}
	add("command", server.Command, server.Command != "")
	add("args", server.Args, len(server.Args) > 0)
	add("env", server.Env, len(server.Env) > 0)
	add("url", server.URL, server.URL != "")
	add("headers", server.Headers, len(server.Headers) > 0)
	_, err := p.Apply(changes...)
	return err
}

// RemoveServer takes an MCP server out of the first file that has it, and returns
// that file, or "". It looks in the project's files, and then, unless p.Project, in the user's.
func (p Place) RemoveServer(name string) (file string, err error) {
	project, key := Place{p.Scope, true, p.Around}, ServerKey(name)
	if changed, err := project.Apply(Change{Path: key}); changed || err != nil {
		return project.File(key), err
	}
	shared := settings.ServersFile(filepath.Dir(filepath.Dir(project.File(key))))
	changed, err := p.rewrite(shared, func(text []byte) ([]byte, error) { return withoutServer(text, name), nil })
	if changed || err != nil {
		return shared, err
	}
	if changed, err := p.Apply(Change{Path: key}); changed || err != nil {
		return p.File(key), err
	}
	return "", nil
}

// withoutServer returns a .mcp.json that no longer has the server. Its comments stay.
func withoutServer(text []byte, name string) []byte {
	strict := pretty.Spec(text) // with blanks for comments and trailing commas
	if !gjson.ValidBytes(strict) {
		return text
	}
	for listKey, list := range gjson.ParseBytes(strict).ForEach {
		for key, server := range list.ForEach {
			if settings.ListsServers(listKey.Str) && key.Str == name {
				return withoutServer(withoutMember(text, key.Index, server.Index+len(server.Raw), list.Index+len(list.Raw)-1), name)
			}
		}
	}
	return text
}

// withoutMember cuts text[start:end] and one comma out of an object whose closing brace is at closing.
func withoutMember(text []byte, start, end, closing int) []byte {
	const blanks = " \t\r\n"
	after := pretty.Spec(slices.Concat(text[end:closing], []byte("0"))) // with a value after it, a last comma is not blanked
	before := bytes.TrimRight(pretty.Spec(text[:start]), blanks)
	head, tail := text[:start], text[end:]
	if comma := len(after) - len(bytes.TrimLeft(after, blanks)); after[comma] == ',' {
		tail = slices.Concat(tail[:comma], tail[comma+1:])
	} else if comma := len(before) - 1; before[comma] == ',' {
		head = slices.Concat(head[:comma], head[comma+1:])
	}
	line, rest, _ := bytes.Cut(tail, []byte("\n"))
	if unindented := bytes.TrimRight(head, " \t"); bytes.HasSuffix(unindented, []byte("\n")) && len(bytes.TrimSpace(line)) == 0 {
		head, tail = unindented, rest
	}
	return slices.Concat(head, tail)
}
