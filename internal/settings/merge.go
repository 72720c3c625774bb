package settings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/redact"
)

// Check returns what would keep a config.toml from being read.
func Check(file *tomlfile.Document) error {
	return new(Settings).merge([]*tomlfile.Document{file}, file.File)
}

// merge fills s in. A file other than the user's own counts as far as s is trusted.
func (s *Settings) merge(files []*tomlfile.Document, usersOwn string) error {
	merged, origins := map[string]any{}, map[string][]string{}
	for _, file := range files {
		if err := file.Decode(&Settings{}); err != nil {
			return err
		}
		s.Warnings = append(s.Warnings, file.Warnings...)
		accepted := file.File != s.unaccepted
		l := layer{file: file.File, trusted: s.Trusted && accepted || file.File == usersOwn, origins: origins}
		l.layOver(merged, file.Table, nil)
		if len(l.ignored) > 0 && accepted {
			text := fmt.Sprintf("%v ignored until you trust this folder with `harness trust`", slices.Compact(l.ignored))
			s.Warnings = append(s.Warnings, &tomlfile.Diagnostic{File: file.File, Kind: tomlfile.Untrusted, Text: text})
		}
	}
	for _, leaf := range tomlfile.Leaves(merged) {
		if len(leaf.Key) > 2 && slices.Contains([]string{"api_key", "headers", "env"}, leaf.Key[2]) {
			leaf.Value = redact.Mask
		}
		s.Values = append(s.Values, Value{leaf.Key.String(), leaf.Value, origins[leaf.Key.String()]})
	}
	if err := Schema().Document("settings", nil, merged).Decode(s); err != nil {
		return err
	}
	return s.check()
}

// A layer is one file, as it is laid over those before it.
type layer struct {
	file    string
	trusted bool
	origins map[string][]string // the files that have set each key
	ignored []string            // for want of trust
}

// layOver lets a value replace an earlier one. But rules, hooks and sources add up, so that no file can
// drop a denial, and a server or a runner is replaced whole, since half of each would be neither.
func (l *layer) layOver(earlier, table map[string]any, at tomlfile.Key) {
	// These can only narrow permissions, or choose among the user's own providers.
	harmless := []string{"format_version", "provider", "model", "fallback_models", "cheap_model", "effort", "max_turns", "permissions.deny", "permissions.ask"}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := at.With(name)
		inner, isTable := table[name].(map[string]any)
		list, isList := table[name].([]any)
		switch {
		case isTable:
			result, _ := earlier[name].(map[string]any)
			if result == nil || len(key) == 2 && (key[0] == "mcp_servers" || key[0] == "runners") {
				result = map[string]any{}
			}
			l.layOver(result, inner, key)
			if len(result) > 0 {
				earlier[name] = result
			}
		case !l.trusted && !slices.Contains(harmless, key.String()) && !tightens(key, table[name], earlier[name]):
			l.ignored = append(l.ignored, key[:min(2, len(key))].String())
		case isList && slices.Contains([]string{"permissions", "hooks", "skill_sources", "sandbox", "web"}, key[0]):
			before, _ := earlier[name].([]any)
			earlier[name] = append(append([]any{}, before...), list...)
			l.origins[key.String()] = append(l.origins[key.String()], l.file)
		default:
			earlier[name] = table[name]
			l.origins[key.String()] = []string{l.file}
		}
	}
}
