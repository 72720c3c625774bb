package settings

import (
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// A Hook is a command that the built-in agent runs at an event.
type Hook struct {
	Event          string `toml:"event"`
	Matcher        string `toml:"matcher"`
	Command        string `toml:"command"`
	TimeoutSeconds int    `toml:"timeout_seconds" also:"timeout"`
}

// Items reads [hooks] as one hook, or else as hooks by their events: [[hooks.pre_tool_use]], or pre_tool_use = "command".
func (Hook) Items(table map[string]any) (items []any) {
	for _, event := range slices.Sorted(maps.Keys(table)) {
		if tomlfile.SchemaOf[Hook]().Has(tomlfile.Key{event}) {
			return []any{table}
		}
		hooks, isList := table[event].([]any)
		if !isList {
			hooks = []any{table[event]}
		}
		for _, hook := range hooks {
			fields, isTable := hook.(map[string]any)
			if !isTable {
				fields = map[string]any{"command": hook}
			}
			item := map[string]any{"event": event}
			maps.Copy(item, fields)
			items = append(items, item)
		}
	}
	return items
}
