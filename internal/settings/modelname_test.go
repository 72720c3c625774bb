package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABareNameResolvesWhereItIsUnambiguous(t *testing.T) {
	const local = `providers.local = { protocol = "chat_completions", endpoint = "http://l/v1" }`
	const reseller = `providers.openrouter.api_key_env = "OPENROUTER_API_KEY"`
	for _, tt := range []struct{ settings, keys, model, want string }{
		{"", "ANTHROPIC", "claude-sonnet-4-6", "^anthropic/claude-sonnet-4-6$"},
		{"", "ANTHROPIC", "Sonnet[1m]", "^anthropic/claude-sonnet-5-5$"},
		{reseller, "ANTHROPIC OPENROUTER", "haiku", "^anthropic/claude-haiku-"},
		{reseller, "OPENROUTER", "haiku", "^openrouter/anthropic/claude-haiku-"},
		{"", "", "gpt-5", "^openai/gpt-5$"},
		{"", "OPENAI GEMINI", "pro", "could be any of openai/gpt-.*, google/gemini-"},
		{"", "ANTHROPIC", "sonet", "not known by that name: write it provider/model"},
		{local, "", "qwen3", "^local/qwen3$"},
		{"default_provider = 'local'\n" + local, "ANTHROPIC", "claude-sonnet-4-6", "^local/claude-sonnet-4-6$"},
		{"default_provider = 'local'\n" + local, "", "meta-llama/Llama-4", "^local/meta-llama/Llama-4$"},
		{"default_provider = 'local'\n" + local, "", "openai/gpt-5", "^openai/gpt-5$"},
		{"defaultProvider = 'Gemini'", "OPENAI", "pro", "^google/gemini-"},
		{"provider = 'openai'", "ANTHROPIC", "opus", "^anthropic/claude-opus-"},
		{"provider = 'openai'", "", "gpt-99", "^openai/gpt-99$"},
	} {
		s, err := loadUser(t, tt.settings)
		require.NoError(t, err)
		env := []string{}
		for maker := range strings.FieldsSeq(tt.keys) {
			env = append(env, maker+"_API_KEY=k")
		}
		got, err := s.FullName(tt.model, env, nil)
		if err != nil {
			got = err.Error()
		}
		assert.Regexp(t, tt.want, got, tt)
	}
}

func TestOtherSpellingsOfTheModelAndItsProvider(t *testing.T) {
	for text, want := range map[string]string{
		"default_model = 'openai/gpt-5'": "^openai/gpt-5$",
		"default_provider = 'google'":    "^google/gemini-",
		"default_provider = 'openrouter'\ndefault_model = 'anthropic/claude-haiku-4.5'": "^openrouter/anthropic/claude-haiku-4.5$",
	} {
		s, err := loadUser(t, text)
		require.NoError(t, err)
		assert.Empty(t, s.Warnings)
		model, err := s.DefaultModel([]string{"ANTHROPIC_API_KEY=k"})
		require.NoError(t, err)
		assert.Regexp(t, want, model)
	}
	s, err := loadUser(t, "model = 'a/b'\ndefault_model = 'c/d'")
	require.NoError(t, err)
	assert.Equal(t, "a/b", s.Model)
	assert.ErrorContains(t, s.Warnings[0], "set twice")
}
