package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/text/quote"
)

// Catalog returns all that is known of models.
func (s *Settings) Catalog() catalog.Index { return catalog.Open(s.home, s.Models) }

// IsBare reports whether a model's name leaves its provider open.
func (s *Settings) IsBare(model string) bool {
	first, _, hasSlash := strings.Cut(model, "/")
	// With a provider set, a slash may be part of the id, as in meta-llama/Llama-4.
	return !hasSlash || s.Provider != "" && s.Reach(s.providerNamed(first), nil).Protocol == ""
}

// FullName returns "provider/model" for that, for a model's own name, or for a family's such as sonnet.
// served holds the full names of the models that the user's own servers have, as far as they were asked.
func (s *Settings) FullName(model string, env, served []string) (string, error) {
	if !s.IsBare(model) {
		return model, nil
	}
	index, servers := s.Catalog(), s.Servers(env)
	at := func(providers ...string) (names []string) {
		for _, provider := range providers {
			ids := index.Named(provider, model)
			if full := provider + "/" + model; slices.Contains(served, full) || slices.Contains(served, full+":latest") {
				ids = []string{model}
			}
			for _, id := range ids {
				names = append(names, provider+"/"+id)
			}
		}
		return names
	}
	makers, ready, chosen := []string{"anthropic", "openai", "google"}, s.ReadyProviders(env), s.providerNamed(s.Provider)
	var choices [][]string // the first that is not empty decides
	if chosen != "" {
		choices = append(choices, at(chosen))
		if !slices.Contains(makers, chosen) || slices.Contains(servers, chosen) { // what was meant for it must go nowhere else
			choices = append(choices, []string{chosen + "/" + model})
		}
	}
	// A maker comes before the services that sell its models on.
	direct := slices.DeleteFunc(slices.Clone(ready), func(name string) bool { return !slices.Contains(makers, name) && !slices.Contains(servers, name) })
	choices = append(choices, at(direct...), at(ready...), at(makers...))
	if chosen != "" {
		choices = append(choices, []string{chosen + "/" + model})
	}
	if len(servers) == 1 && served == nil { // it has not said what it has
		choices = append(choices, []string{servers[0] + "/" + model})
	}
	for _, names := range choices {
		if len(names) == 1 {
			return names[0], nil
		}
		if len(names) > 1 {
			return "", fmt.Errorf("the model %q could be any of %s: name one of those", model, quote.List(names))
		}
	}
	return "", errNeedsProvider(model)
}

func errNeedsProvider(model string) error {
	return fmt.Errorf("the model %q is not known by that name: write it provider/model, such as anthropic/%s", model, catalog.Kept("anthropic").DefaultModel)
}

// placeModel reads provider = "openrouter" with model = "anthropic/claude-opus-5" as that service's model, and not as the maker's.
func (s *Settings) placeModel() {
	if s.Provider == "" || !strings.Contains(s.Model, "/") || s.Agent != "" && s.Agent != "harness" {
		return
	}
	if _, listed := s.Catalog().Lookup(s.Provider, s.Model); listed {
		s.Model = s.Provider + "/" + s.Model
	}
}
