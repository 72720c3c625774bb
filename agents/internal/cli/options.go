package cli

import (
	"slices"

	"github.com/harnessd/harness/protocol"
)

// AllModes returns the permission modes of an agent that can honour every one.
func AllModes() []protocol.PermissionMode {
	return []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModeBypass, protocol.ModeUnattended}
}

// Unattended reports whether the agent must get on without a person, because there is none or because its mode says so.
func (c *Conversation) Unattended() bool {
	return c.Config.Unattended || c.Config.PermissionMode == protocol.ModeUnattended
}

// WithDefault marks the model that the agent's own settings name, if they name one, and adds it if the list lacks it.
func WithDefault(models []protocol.Model, id string) []protocol.Model {
	if id == "" {
		return models
	}
	if !slices.ContainsFunc(models, func(model protocol.Model) bool { return model.ID == id }) {
		models = append(models, protocol.Model{ID: id, Name: id})
	}
	for i := range models {
		models[i].Default = models[i].ID == id
	}
	return models
}

// MCPConfig returns the servers as the mcpServers file that several CLIs read.
func MCPConfig(servers []protocol.MCPServer) []byte {
	type entry struct {
		Type    string            `json:"type"`
		Command string            `json:"command,omitempty"`
		Args    []string          `json:"args,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
		URL     string            `json:"url,omitempty"`
		Headers map[string]string `json:"headers,omitempty"`
	}
	entries := map[string]entry{}
	for _, s := range servers {
		entries[s.Name] = entry{Type: "stdio", Command: s.Command, Args: s.Args, Env: s.Env}
		if s.URL != "" {
			entries[s.Name] = entry{Type: "http", URL: s.URL, Headers: s.Headers}
		}
	}
	return Encode(Object{"mcpServers": entries})
}
