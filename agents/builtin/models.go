package builtin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/chat"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/protocol"
)

// Models lists the models of the providers that are set up, and those that the user's own servers have.
func (a agent) Models(ctx context.Context, env []string) ([]protocol.Model, error) {
	s, _, err := a.settings("")
	if err != nil {
		return nil, err
	}
	served := servedModels(ctx, s, env)
	preferred, _ := defaultModel(s, env, func() []string { return served }) // there may be none
	models := []protocol.Model{}
	index := s.Catalog()
	add := func(id, name string) {
		if !slices.ContainsFunc(models, func(m protocol.Model) bool { return m.ID == id }) {
			models = append(models, described(protocol.Model{ID: id, Name: name, Default: id == preferred}, index))
		}
	}
	for _, provider := range s.ReadyProviders(env) {
		for _, model := range index.Models(provider) {
			add(provider+"/"+model.ID, model.Name)
		}
	}
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(s.Models)), served) {
		add(id, id)
	}
	return models, nil
}

// described adds a model's efforts and inputs, if the catalogue has it.
func described(m protocol.Model, index catalog.Index) protocol.Model {
	provider, id, _ := strings.Cut(m.ID, "/")
	facts, listed := index.Listed(provider, id)
	if !listed {
		return m
	}
	efforts, inputs := append([]string{}, facts.Efforts...), []string{"text", "image"}
	if m.DefaultEffort = defaultEffort(provider, facts); len(efforts) == 0 && m.DefaultEffort != "" { // each stands for a budget of tokens
		efforts = []string{"low", "medium", "high"}
	}
	if facts.Blind {
		inputs = inputs[:1]
	}
	m.Efforts, m.Inputs = &efforts, &inputs
	return m
}

// CheckModel goes by the user's settings, the catalogue and the lists of their own servers. It does not try a key.
func (a agent) CheckModel(ctx context.Context, env []string, name string) protocol.Compatibility {
	found := protocol.Compatibility{Status: protocol.SupportUnknown}
	dir := proc.Getenv(env, "PWD")
	s, _, err := a.settings(dir)
	if err != nil {
		found.Reason = err.Error()
		return found
	}
	m, err := chooseModel(ctx, s, s.Catalog(), name, env)
	if m.candidate.APIKey != "" {
		found.AuthModes = []string{"api_key"}
	}
	switch {
	case err != nil && s.IsBare(name): // a server of the user's that is not running now may have it
		found.Reason = err.Error() + "."
	case err != nil:
		found.Status, found.Reason = protocol.Unsupported, err.Error()+"."
	case m.known || slices.Contains(servedModels(ctx, s, env), m.name):
		found.Status, found.Reason = protocol.Supported, m.name+" is a known model, and its provider is set up."
		return found
	default:
		found.Reason = m.name + " is not in the catalogue or a server's list: harness models test says whether it answers."
	}
	for _, other := range append(slices.Clone(s.FallbackModels), "") {
		if fallback, err := chooseModel(ctx, s, s.Catalog(), other, env); err == nil && fallback.name != m.name {
			found.FallbackModel = &fallback.name
			break
		}
	}
	return found
}

// servedModels asks the user's own servers for their models, and returns them as provider/model.
func servedModels(ctx context.Context, s *settings.Settings, env []string) []string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	servers := s.Servers(env)
	lists := make([][]string, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() {
			ids, _ := chat.Models(ctx, s.Reach(server, env)) // one that is not running has none
			for _, id := range ids {
				lists[i] = append(lists[i], server+"/"+id)
			}
		})
	}
	asking.Wait()
	return slices.Concat(lists...)
}
