// Package settings resolves the settings of a request, and decides which folders are trusted.
// It is also the schema of config.toml, whose manual is docs/SETTINGS.md.
package settings

import (
	"path/filepath"

	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/protocol"
)

// Settings are the values of all files, merged.
type Settings struct {
	FormatVersion int `toml:"format_version"`

	Agent          string   `toml:"agent"`
	Provider       string   `toml:"provider" also:"default_provider"` // of the built-in agent's models that name none
	Model          string   `toml:"model" also:"default_model"`       // of Agent, or of the built-in agent if that is not set
	FallbackModels []string `toml:"fallback_models"`
	CheapModel     string   `toml:"cheap_model"`
	Effort         string   `toml:"effort"`
	MaxTurns       int      `toml:"max_turns"`
	SkillSources   []string `toml:"skill_sources"` // folders and git URLs

	Providers   map[string]Provider      `toml:"providers"`
	Models      catalog.Catalog          `toml:"models"`
	Runners     map[string]config.Runner `toml:"runners"`
	MCPServers  map[string]MCPServer     `toml:"mcp_servers"` // those of .mcp.json too
	Permissions Permissions              `toml:"permissions"`
	Sandbox     Sandbox                  `toml:"sandbox"`
	Web         Web                      `toml:"web"`
	Hooks       []Hook                   `toml:"hooks"`

	Project  string                 `toml:"-"` // the folder whose .harness and .mcp.json apply
	Trusted  bool                   `toml:"-"`
	Values   []Value                `toml:"-"` // all that was set, in the order of the keys
	Warnings []*tomlfile.Diagnostic `toml:"-"` // what was passed over, and why

	home       string
	unaccepted string // the project's file, if a change to it is held
}

// A Provider is a model API of the user's own, or changes to a known one.
type Provider struct {
	Protocol  protocol.WireProtocol `toml:"protocol"`
	Endpoint  string                `toml:"endpoint"`
	APIKeyEnv string                `toml:"api_key_env"`
	APIKey    string                `toml:"api_key"`
	Headers   map[string]string     `toml:"headers"`
}

// An MCPServer is a Command to start or a URL to reach.
type MCPServer struct {
	Command string            `toml:"command"`
	Args    []string          `toml:"args"`
	Env     map[string]string `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
	Type    string            `toml:"type"` // as .mcp.json has it: stdio or http
}

// Permissions are rules for the built-in agent, such as Bash(git status:*).
type Permissions struct {
	Deny  []string `toml:"deny"`
	Ask   []string `toml:"ask"`
	Allow []string `toml:"allow"`
}

// Web configures WebFetch and WebSearch.
type Web struct {
	AllowPrivate    []string `toml:"allow_private"` // hosts, addresses and CIDR ranges
	SearchURL       string   `toml:"search_url"`    // holds {query}
	SearchKeyEnv    string   `toml:"search_key_env"`
	SearchKeyHeader string   `toml:"search_key_header"`
}

// A Value is one setting and where it came from.
type Value struct {
	Key   string   `json:"key"`   // dotted, as TOML writes it
	Value any      `json:"value"` // "[redacted]" for a key, a header or a variable
	Files []string `json:"files"` // more than one for a list that files add to
}

// Text returns a string as it is, and any other value as TOML writes it.
func (v Value) Text() string {
	if text, ok := v.Value.(string); ok {
		return text
	}
	text, _ := tomlfile.Encode(v.Value) // it was read from TOML or JSON
	return text
}

// UserFile returns the path of the user's settings.
func UserFile(home string) string { return filepath.Join(home, "config.toml") }

// ProjectFile returns the path of a project's settings.
func ProjectFile(project string) string { return filepath.Join(project, ".harness", "config.toml") }

// ServersFile returns the path of the MCP servers that a project shares with other agents.
func ServersFile(project string) string { return filepath.Join(project, mcpFile) }

// Schema returns the keys of config.toml.
func Schema() tomlfile.Schema { return tomlfile.SchemaOf[Settings]() }
