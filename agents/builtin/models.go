package builtin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/chat"
	"github.com/harnessd/harness/internal/settings"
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
	add := func(id, name string) {
		if !slices.ContainsFunc(models, func(m protocol.Model) bool { return m.ID == id }) {
			models = append(models, protocol.Model{ID: id, Name: name, Default: id == preferred})
		}
	}
	index := s.Catalog()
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
