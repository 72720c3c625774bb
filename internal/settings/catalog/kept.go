package catalog

import (
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// A Provider is a service in the built-in catalogue.
type Provider struct {
	DefaultModel string
	CheapModel   string
	Models       []Model
	// Endpoint and KeyVariable are set for a service that speaks Chat Completions at a fixed address.
	Endpoint, KeyVariable string
}

// Kept returns what the built-in catalogue says of a provider: nothing, if it is not there.
func Kept(provider string) Provider {
	return kept()[catwalkName(provider)]
}

func catwalkName(provider string) string {
	if provider == "google" {
		return string(catwalk.InferenceProviderGemini)
	}
	return provider
}

var kept = sync.OnceValue(func() map[string]Provider {
	providers := map[string]Provider{}
	for _, listed := range embedded.GetAll() {
		provider := Provider{DefaultModel: listed.DefaultLargeModelID, CheapModel: listed.DefaultSmallModelID}
		compatible := listed.Type == catwalk.TypeOpenAICompat || listed.Type == catwalk.TypeOpenRouter
		if variable, ok := strings.CutPrefix(listed.APIKey, "$"); ok && compatible && strings.HasPrefix(listed.APIEndpoint, "https://") {
			provider.Endpoint, provider.KeyVariable = listed.APIEndpoint, variable
		}
		for _, model := range listed.Models {
			provider.Models = append(provider.Models, convert(model))
		}
		provider.Models = overlay(recentModels(listed.ID), provider.Models)
		providers[string(listed.ID)] = provider
	}
	return providers
})

func convert(listed catwalk.Model) Model {
	model := Model{
		ID: listed.ID, Name: listed.Name, ContextTokens: listed.ContextWindow, MaxOutputTokens: listed.DefaultMaxTokens,
		Reasons: listed.CanReason, Efforts: listed.ReasoningLevels, Blind: !listed.SupportsImages,
	}
	// The catalogue writes 0 for a subscription and for a price that it lacks. Neither is free.
	if listed.CostPer1MIn <= 0 || listed.CostPer1MOut <= 0 {
		return model
	}
	model.Input, model.Output = &listed.CostPer1MIn, &listed.CostPer1MOut
	// Its two cache columns swap meanings from model to model. A read
	// costs less than plain input and a write more, which tells them apart.
	for _, price := range []float64{listed.CostPer1MInCached, listed.CostPer1MOutCached} {
		if price > 0 && price < *model.Input && (model.CacheRead == nil || price < *model.CacheRead) {
			model.CacheRead = &price
		}
	}
	if listed.CostPer1MInCached > listed.CostPer1MIn {
		model.CacheWrite = &listed.CostPer1MInCached
	}
	return model
}

// KeyVariables returns the variables in which the catalogue's compatible services keep their keys.
func KeyVariables() []string {
	var names []string
	for _, provider := range kept() {
		if provider.KeyVariable != "" {
			names = append(names, provider.KeyVariable)
		}
	}
	return names
}
