package tomlfile

import (
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type editCase struct {
	text, key string
	value     any
	want      string
}

func editCases() []editCase {
	return []editCase{
		{"", "a", 1, "a = 1\n"},
		{"a = [\n 1,\n] # why\nb = 2", "a", 3, "a = 3 # why\nb = 2"},
		{"b = 2", "a", 1, "b = 2\na = 1\n"},
		{"# top\n\n# of t\n[t]\n", "a", 1, "# top\n\na = 1\n\n# of t\n[t]\n"},
		{"[t]\r\nx = 1\r\n\r\n# next\r\n[u]\r\n", "t.y", 2, "[t]\r\nx = 1\r\ny = 2\r\n\r\n# next\r\n[u]\r\n"},
		{"t.x = 1\n[u]\n", "t.y", 2, "t.x = 1\nt.y = 2\n[u]\n"},
		{"[t]\nu.x = 1\n", "t.v.y", 2, "[t]\nu.x = 1\n\n[t.v]\ny = 2\n"},
		{"[t.u]\nx = 1\n", "t.y", 2, "[t.u]\nx = 1\n\n[t]\ny = 2\n"},
		{"t = { x = 1 } # why\n", "t.y", 2, "t = {x = 1, y = 2} # why\n"},
		{"t = { x = 1, y = 2 }\n", "t.x", nil, "t = {y = 2}\n"},
		{"s = '''\n[t]\nx = 1\n'''\n", "t.x", 2, "s = '''\n[t]\nx = 1\n'''\n\n[t]\nx = 2\n"},
		{"[Mcp-Servers.a]\nx = 1\n[mcp_servers.a.env]\nK = 'v'\n# b\n[mcp_servers.A]\n", "mcp_servers.a", nil, "# b\n[mcp_servers.A]\n"},
		{"[[hooks]]\nevent = 'stop'\n", "agent", "x", "agent = 'x'\n\n[[hooks]]\nevent = 'stop'\n"},
	}
}

func TestEdit(t *testing.T) {
	for _, c := range editCases() {
		got, err := schema().Edit([]byte(c.text), ParseKey(c.key), c.value)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got))
	}
}

func TestAKeyInTwoSpellingsIsChangedInBoth(t *testing.T) {
	for _, text := range []string{"t = {x = 7, X = 7}\n", "[t]\nx = 7\nX = 7\n", "t = {x = 7}\nT.x = 7\n"} {
		set, err := schema().Edit([]byte(text), Key{"t", "x"}, 8)
		require.NoError(t, err)
		assert.NotContains(t, string(set), "7", text)
		assert.Contains(t, string(set), "8", text)
		unset, err := schema().Edit([]byte(text), Key{"t", "x"}, nil)
		require.NoError(t, err)
		assert.NotContains(t, string(unset), "7", text)
	}
}

// FuzzEdit checks that an edit which leaves valid TOML has set its key, and that a second changes nothing.
func FuzzEdit(f *testing.F) {
	for _, c := range editCases() {
		f.Add(c.text, c.key)
	}
	f.Fuzz(func(t *testing.T, text, key string) {
		path := ParseKey(key)
		if path == nil {
			return
		}
		once, err := schema().Edit([]byte(text), path, "marker")
		if err != nil || toml.Unmarshal(once, new(map[string]any)) != nil {
			return
		}
		assert.Contains(t, string(once), "'marker'")
		twice, err := schema().Edit(once, path, "marker")
		require.NoError(t, err)
		assert.Equal(t, string(once), string(twice))
	})
}
