package builtin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/harnessd/harness/chat"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

const (
	assumedContext = 128_000 // of a model that nothing is known of; a context_length error corrects the guess
	largestReply   = 32_000  // tokens, unless the settings ask for more
)

// A model is a candidate, and what is known of it.
type model struct {
	name      string // provider/model
	candidate protocol.Candidate
	known     bool // the catalogue or the settings have it

	contextTokens, maxOutputTokens int64

	defaultEffort string // at which it thinks unless the user says otherwise; empty to leave that to the provider

	textTools    bool // it has no native tool calls
	blind        bool // it takes no images
	strict       bool // its provider holds it to the schemas of tools
	holdsAnswers bool // and to the schema of an answer
	assumed      bool // contextTokens is a guess
}

// defaultModel returns the model that the settings give, or else the first of a server's. served is called only if that would help.
func defaultModel(s *settings.Settings, env []string, served func() []string) (string, error) {
	name, err := s.DefaultModel(env)
	if err == nil {
		return fullName(s, name, env, served)
	}
	for _, name := range served() {
		if s.Provider == "" || strings.HasPrefix(name, s.Provider+"/") {
			return name, nil
		}
	}
	return "", protocol.Errorf(protocol.ErrAgentUnavailable, "%v", err)
}

func fullName(s *settings.Settings, name string, env []string, served func() []string) (string, error) {
	if !s.IsBare(name) {
		return name, nil
	}
	name, err := s.FullName(name, env, served())
	if err != nil {
		return "", protocol.Errorf(protocol.ErrInvalidParams, "model: %v", err)
	}
	return name, nil
}

// chooseModel resolves name, or the default if that is empty. An error is a *protocol.Error.
func chooseModel(ctx context.Context, s *settings.Settings, index catalog.Index, name string, env []string) (_ model, err error) {
	served := func() []string { return servedModels(ctx, s, env) }
	if name == "" {
		name, err = defaultModel(s, env, served)
	} else {
		name, err = fullName(s, name, env, served)
	}
	if err != nil {
		return model{}, err
	}
	candidate, err := s.Candidate(name, env)
	if errors.Is(err, settings.ErrNoKey) {
		return model{}, protocol.Errorf(protocol.ErrAgentUnavailable, "%v", err)
	}
	if err != nil {
		return model{}, protocol.Errorf(protocol.ErrInvalidParams, "model: %v", err)
	}
	m := model{candidate: candidate}
	m.name = m.provider() + "/" + candidate.Model
	facts, known := index.Describe(m.provider(), candidate.Model)
	m.known, m.textTools, m.contextTokens = known, facts.TextTools, cmp.Or(facts.ContextTokens, assumedContext)
	if candidate.Protocol == protocol.WireOllamaChat {
		m.contextTokens = cmp.Or(candidate.ContextTokens, chat.DefaultOllamaContext)
	}
	m.maxOutputTokens = cmp.Or(s.Models[m.name].MaxOutputTokens, min(facts.MaxOutputTokens, largestReply, m.contextTokens/5))
	m.strict = m.provider() == "openai" && m.isMakers()
	m.holdsAnswers = m.isMakers() && m.provider() != "google"
	m.assumed = facts.ContextTokens == 0 && candidate.Protocol != protocol.WireOllamaChat
	if known || m.isMakers() { // else only its name is like one that we know
		m.defaultEffort = defaultEffort(m.provider(), facts)
	}
	return m, nil
}

// defaultEffort returns the effort that the model's maker starts it at, which then also shows its thinking.
func defaultEffort(provider string, facts catalog.Model) string {
	hasOwnAPI := provider == "anthropic" || provider == "google"
	switch {
	case !facts.Reasons:
		return ""
	case len(facts.Efforts) == 0 && hasOwnAPI: // it thinks within a budget of tokens
		return "medium"
	case slices.Contains(facts.Efforts, "medium") && !hasOwnAPI:
		return "medium"
	case slices.Contains(facts.Efforts, "high"):
		return "high"
	default:
		return ""
	}
}

func (m model) provider() string { return cmp.Or(m.candidate.Service, m.candidate.Provider) }

// isMakers reports whether the model is served by Anthropic, OpenAI or Google, over that maker's own API.
func (m model) isMakers() bool {
	c := m.candidate
	return c.Service == "" && c.Protocol != protocol.WireChatCompletions && c.Protocol != protocol.WireOllamaChat
}

// cheaper names the model for side work. An endpoint that serves a model we don't know may have no other.
func (m model) cheaper(s *settings.Settings) string {
	if cheap := catalog.Kept(m.provider()).CheapModel; s.CheapModel == "" && m.known && cheap != "" {
		return m.provider() + "/" + cheap
	}
	return cmp.Or(s.CheapModel, m.name)
}

// noTools matches how Ollama, OpenRouter, llama.cpp, vLLM and OpenAI say that a model can't call tools.
// The refusal of one tool's schema must not pass for that.
var noTools = pattern.New(`support (tools|tool use|tool call|function call)|--jinja|enable-auto-tool-choice|'tools' is not supported`)

// learn reads a refusal for what the model lacks, and says what will be done about it. It returns "" if nothing can be.
// An effort that the user chose is never given up.
func (m *model) learn(failure *protocol.Failure, sent protocol.ChatParams, chosenEffort string) string {
	said := strings.ToLower(failure.Message)
	refused := failure.Category == protocol.CategoryUnsupported || failure.Category == protocol.CategoryInvalidRequest
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
	}
	switch {
	case failure.Category == protocol.CategoryUnsupported && noTools.In(said) && !m.textTools:
		m.textTools = true
		return m.name + " has no native tool calls, so it will make them as text."
	case refused && sent.OutputSchema != nil && mentions("format", "schema") && !mentions("function", "tools."):
		m.holdsAnswers = false
		return m.name + " can't be held to the answer's schema, so it is only asked to keep to it: " + failure.Message
	case refused && mentions("thinking", "reasoning", "effort") && m.defaultEffort != "" && chosenEffort == "":
		m.defaultEffort = "" // OpenAI shows reasoning only to organisations that it has verified
		return m.name + " refused to be asked for its thinking, so that is left to it: " + failure.Message
	case refused && mentions("strict", "invalid schema") && m.strict:
		m.strict = false
		return m.name + " refused a strict schema, so its tools go without: " + failure.Message
	case refused && mentions("image") && !m.blind:
		m.blind = true
		return m.name + " refused an image, so images are left out: " + failure.Message
	default:
		return ""
	}
}
