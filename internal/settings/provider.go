package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/protocol"
)

// A maker is a provider that needs no settings.
type maker struct {
	name             string
	protocol         protocol.WireProtocol
	keyVariables     []string
	endpointVariable string
}

// makers are in the order in which a default model is looked for.
func makers() []maker {
	return []maker{
		{"anthropic", protocol.WireMessages, []string{"ANTHROPIC_API_KEY"}, "ANTHROPIC_BASE_URL"},
		{"openai", protocol.WireResponses, []string{"OPENAI_API_KEY"}, "OPENAI_BASE_URL"},
		{"google", protocol.WireGenerateContent, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, "GOOGLE_GEMINI_BASE_URL"},
		{"ollama", protocol.WireOllamaChat, []string{"OLLAMA_API_KEY"}, "OLLAMA_HOST"},
	}
}

func findMaker(name string) maker {
	for _, m := range makers() {
		if m.name == name {
			return m
		}
	}
	if known := catalog.Kept(name); known.Endpoint != "" {
		return maker{protocol: protocol.WireChatCompletions, keyVariables: []string{known.KeyVariable}}
	}
	return maker{}
}

// ErrNoKey is wrapped by the error for a provider whose key is not set.
var ErrNoKey = errors.New("needs a key")

// Candidate returns the way to reach a model, named as [Settings.FullName] takes it, with the key that env or the settings hold.
func (s *Settings) Candidate(model string, env []string) (protocol.Candidate, error) {
	model, err := s.FullName(model, env, nil)
	if err != nil {
		return protocol.Candidate{}, err
	}
	name, id, _ := strings.Cut(model, "/")
	if name == "" || id == "" {
		return protocol.Candidate{}, errNeedsProvider(model)
	}
	name = s.providerNamed(name)
	c, keyVariables := s.reach(name, env)
	c.Model = id
	if c.Protocol == "" || c.Service != "" && c.Endpoint == "" {
		return c, fmt.Errorf("the provider %q is not known: use anthropic, openai, google or ollama, or give [providers.%s] a protocol and an endpoint in ~/.harness/config.toml", name, name)
	}
	ownEndpoint := c.Endpoint != "" && c.Endpoint != catalog.Kept(name).Endpoint
	if needsKey := s.Providers[name].APIKeyEnv != "" || !ownEndpoint && name != "ollama"; needsKey && c.APIKey == "" {
		return c, fmt.Errorf("%s %w: set %s", name, ErrNoKey, keyVariables[0])
	}
	if name == "openai" && ownEndpoint && s.Providers[name].Protocol == "" {
		if _, isOpenAIs := (catalog.Index{}).Lookup(name, id); !isOpenAIs {
			c.Protocol = protocol.WireChatCompletions // which every compatible server has
		}
	}
	if c.Protocol == protocol.WireOllamaChat {
		c.ContextTokens = s.Models[name+"/"+id].ContextTokens
	}
	return c, nil
}

func (s *Settings) providerNamed(name string) string {
	if _, own := s.Providers[name]; own {
		return name
	}
	if name = strings.ToLower(name); name == "gemini" {
		return "google"
	}
	return name
}

// Reach returns the way to reach a provider, with no model and whether or not it has a key.
func (s *Settings) Reach(provider string, env []string) protocol.Candidate {
	c, _ := s.reach(provider, env)
	return c
}

func (s *Settings) reach(name string, env []string) (c protocol.Candidate, keyVariables []string) {
	m, set := findMaker(name), s.Providers[name]
	c = protocol.Candidate{Protocol: cmp.Or(set.Protocol, m.protocol), Endpoint: set.Endpoint, Headers: set.Headers}
	if c.Provider = c.Protocol.Provider(); c.Provider != name {
		c.Service, c.Endpoint = name, cmp.Or(c.Endpoint, catalog.Kept(name).Endpoint)
	}
	if m.endpointVariable != "" {
		c.Endpoint = cmp.Or(strings.TrimSpace(proc.Getenv(env, m.endpointVariable)), c.Endpoint)
	}
	if c.Protocol == protocol.WireOllamaChat && c.Endpoint != "" {
		c.Endpoint = ollamaURL(c.Endpoint)
	}
	keyVariables = m.keyVariables
	if set.APIKeyEnv != "" {
		keyVariables = []string{set.APIKeyEnv}
	}
	for _, variable := range keyVariables {
		c.APIKey = cmp.Or(c.APIKey, strings.TrimSpace(proc.Getenv(env, variable)))
	}
	c.APIKey = cmp.Or(c.APIKey, set.APIKey)
	return c, keyVariables
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme and the port may be left out.
func ollamaURL(host string) string {
	if strings.Contains(host, "://") {
		return host
	}
	u, err := url.Parse("http://" + host)
	if err != nil {
		return host
	}
	name := u.Hostname()
	if name == "" || name == "0.0.0.0" { // where the server listens, which is not an address to call
		name = "127.0.0.1"
	}
	u.Host = net.JoinHostPort(name, cmp.Or(u.Port(), "11434"))
	return u.String()
}

// ReadyProviders returns the providers that have a key or an endpoint, the makers first. The one that is set always counts.
func (s *Settings) ReadyProviders(env []string) []string {
	var names []string
	for _, m := range makers() {
		names = append(names, m.name)
	}
	chosen := s.providerNamed(s.Provider)
	for _, name := range append(slices.Sorted(maps.Keys(s.Providers)), chosen) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		c := s.Reach(name, env)
		return name != chosen && c.APIKey == "" && (c.Endpoint == "" || name != "ollama" && s.Providers[name].Endpoint == "")
	})
}

// Servers returns the ready providers that are servers of the user's own, whose models no catalogue knows.
func (s *Settings) Servers(env []string) []string {
	return slices.DeleteFunc(s.ReadyProviders(env), func(name string) bool {
		c := s.Reach(name, env)
		compatible := c.Provider == "openai" && c.Endpoint != "" && c.Endpoint != catalog.Kept(name).Endpoint
		return !compatible && c.Protocol != protocol.WireOllamaChat
	})
}

// ErrNoModel says that nothing tells which model the built-in agent is to use.
var ErrNoModel = errors.New("no model is set up: set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or choose a local model such as ollama/qwen3")

// DefaultModel returns the built-in agent's model: the one that is set, else the default of the provider that is set, else of the first with a key.
func (s *Settings) DefaultModel(env []string) (string, error) {
	if s.Model != "" && (s.Agent == "" || s.Agent == "harness") {
		return s.Model, nil
	}
	providers := s.ReadyProviders(env)
	if s.Provider != "" {
		providers = []string{s.providerNamed(s.Provider)}
	}
	for _, name := range providers {
		if model := catalog.Kept(name).DefaultModel; model != "" {
			return name + "/" + model, nil
		}
	}
	return "", ErrNoModel
}

// KeyVariables returns the variables that hold the key of a model provider or of the search service.
func (s *Settings) KeyVariables() []string {
	names := append(catalog.KeyVariables(), "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_ADMIN_KEY", "CODEX_API_KEY", s.Web.SearchKeyEnv)
	for _, m := range makers() {
		names = append(names, m.keyVariables...)
	}
	for _, provider := range s.Providers {
		names = append(names, provider.APIKeyEnv)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
