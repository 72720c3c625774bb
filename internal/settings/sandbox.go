package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// Sandbox confines the processes that work for a session. Its manual is docs/SANDBOX.md.
type Sandbox struct {
	Agents     bool     `toml:"agents"`
	Writable   []string `toml:"writable"`
	Readable   []string `toml:"readable"`
	Hidden     []string `toml:"hidden"`
	AllowHosts []string `toml:"allow_hosts"`
	AgentEnv   []string `toml:"agent_env"`
}

// SandboxRules returns the settings as the sandbox takes them.
func (s *Settings) SandboxRules() sandbox.Rules {
	set := s.Sandbox
	rules := sandbox.Rules{On: set.Agents, Writable: set.Writable, Readable: set.Readable, Hidden: slices.Clone(set.Hidden), AgentEnv: set.AgentEnv, Keys: s.KeyVariables()}
	for _, path := range set.Hidden { // a worktree has its own copy, and can also read the project's
		if anchored := sandbox.Anchor(s.Project, path); anchored != path && s.Project != "" {
			rules.Hidden = append(rules.Hidden, anchored)
		}
	}
	for _, warning := range s.Warnings {
		if len(warning.Key) > 0 && warning.Key[0] == "sandbox" {
			rules.Unread = append(rules.Unread, warning.Error())
		}
	}
	// An empty list allows no host, and so is not the same as none.
	if slices.ContainsFunc(s.Values, func(v Value) bool { return v.Key == "sandbox.allow_hosts" }) {
		rules.AllowHosts = append([]string{}, set.AllowHosts...)
	}
	return rules
}

// tightens reports whether a value can only make the sandbox stricter than the earlier files left it.
func tightens(key tomlfile.Key, value, earlier any) bool {
	switch key.String() {
	case "sandbox.agents":
		return value == true
	case "sandbox.hidden":
		return true
	case "sandbox.allow_hosts":
		return earlier == nil
	}
	return false
}

func (s *Settings) checkSandbox() error {
	for _, entry := range s.Sandbox.AllowHosts {
		if err := sandbox.CheckHost(entry); err != nil {
			return s.Errorf("sandbox.allow_hosts", "%.80q: %v", entry, err)
		}
	}
	for key, paths := range map[string][]string{"writable": s.Sandbox.Writable, "readable": s.Sandbox.Readable, "hidden": s.Sandbox.Hidden} {
		for _, path := range paths {
			// Such a path would match nothing, and a secret would stay in view without a word.
			if key != "writable" && strings.HasPrefix(path, "$") || strings.ContainsRune(path, 0) {
				return s.Errorf("sandbox."+key, "%.80q: write a path, which may start with ~/ and have wildcards, but no variable", path)
			}
			if slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return name != "**" && strings.Contains(name, "**") }) {
				return s.Errorf("sandbox."+key, "%.80q: ** stands for whole folders, so write it between slashes, as in **/*.pem", path)
			}
			if strings.Contains(path, "**") && (!filepath.IsLocal(path) || strings.HasPrefix(path, "~")) {
				return s.Errorf("sandbox."+key, "%.80q: ** is only for paths that are relative to the project, since it is searched whenever a process starts", path)
			}
		}
	}
	return nil
}
