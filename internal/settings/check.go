package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/protocol"
)

// Errorf returns an error about a setting or table, which names the files that set it.
func (s *Settings) Errorf(key, format string, args ...any) error {
	var files []string
	for _, value := range s.Values {
		if value.Key == key || strings.HasPrefix(value.Key, key+".") {
			files = append(files, value.Files...)
		}
	}
	slices.Sort(files)
	return &tomlfile.Diagnostic{
		File: cmp.Or(strings.Join(slices.Compact(files), ", "), "settings"),
		Key:  tomlfile.ParseKey(key), Kind: tomlfile.BadValue, Text: key + ": " + fmt.Sprintf(format, args...),
	}
}

func (s *Settings) check() error {
	if s.MaxTurns < 0 {
		return s.Errorf("max_turns", "can't be negative")
	}
	for name, provider := range s.Providers {
		if provider.Protocol != "" && provider.Protocol.Provider() == "" {
			return s.Errorf(tomlfile.Key{"providers", name, "protocol"}.String(), "must be messages, responses, chat_completions, generate_content or ollama_chat")
		}
	}
	for name, runner := range s.Runners {
		if len(runner.Argv) == 0 {
			return s.Errorf(tomlfile.Key{"runners", name}.String(), "needs an argv")
		}
	}
	for name, model := range s.Models {
		key := tomlfile.Key{"models", name}.String()
		if !strings.Contains(name, "/") {
			return s.Errorf(key, `must be named "provider/model"`)
		}
		for _, price := range []*float64{model.Input, model.Output, model.CacheRead, model.CacheWrite} {
			if p := protocol.OrZero(price); !(p >= 0 && p < 1e9) {
				return s.Errorf(key, "a price is dollars for a million tokens, and not negative")
			}
		}
		if model.ContextTokens < 0 || model.MaxOutputTokens < 0 {
			return s.Errorf(key, "a size can't be negative")
		}
	}
	return s.checkSandbox()
}
