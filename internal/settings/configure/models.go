package configure

import (
	"errors"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// checkModels refuses a model that the built-in agent would be given and can't reach, as every turn would then fail.
// One that only lacks its key is let through, since that can come later.
func (p Place) checkModels(change Change) error {
	s, err := settings.Resolve(p.Scope).User()
	if err != nil || len(change.Path) != 1 {
		return nil // settings that can't be read are reported by the change itself, if it does not mend them
	}
	models, cure := []any{change.Value}, ""
	switch tomlfile.Bare(change.Path[0]) {
	case "model", "defaultmodel":
		if s.Agent != "" && s.Agent != "harness" {
			return nil
		}
		cure = "; for another agent's model, use harness models set --agent NAME MODEL"
	case "fallbackmodels":
		models, _ = change.Value.([]any)
		if one, ok := change.Value.([]string); ok {
			models = []any{one[0]}
		}
	case "cheapmodel":
	default:
		return nil
	}
	for _, model := range models {
		name, isName := model.(string)
		if _, err := s.Candidate(name, p.Env); isName && name != "" && err != nil && !errors.Is(err, settings.ErrNoKey) {
			return refuse("%s was not changed: %v%s", change.Path, err, cure)
		}
	}
	return nil
}
