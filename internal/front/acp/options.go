package acp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/protocol"
)

// agentsOwn is the value of a model or an effort that is left to the agent.
const agentsOwn = "default"

// learnModels leaves the session with no choice of model if its agent is too slow to name them.
func (s *session) learnModels(ctx context.Context, agent string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	listed, _ := s.service.Models(ctx, protocol.AgentParams{Agent: agent})
	s.models = listed.Models
}

// options returns the session's choices, as they stand.
func (s *session) options(ctx context.Context) []acp.SessionConfigOption {
	now, _ := s.service.Configure(ctx, protocol.ConfigureParams{SessionParams: s.params()}) // with no change, it fails only if the session is gone
	var modeChoices []acp.SessionConfigSelectOption
	for _, mode := range s.modes.AvailableModes {
		modeChoices = append(modeChoices, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(mode.Id), Name: mode.Name, Description: mode.Description})
	}
	options := []acp.SessionConfigOption{selector("mode", "Mode", acp.SessionConfigOptionCategoryMode, string(protocol.OrZero(now.PermissionMode)), modeChoices)}

	model := protocol.OrZero(now.Model)
	modelChoices, effortChoices := []acp.SessionConfigSelectOption{choice(agentsOwn, "Default")}, []acp.SessionConfigSelectOption{choice(agentsOwn, "Default")}
	for _, listed := range s.models {
		if listed.ID != agentsOwn {
			modelChoices = append(modelChoices, choice(listed.ID, cmp.Or(listed.Name, listed.ID)))
		}
		if listed.ID == model || listed.Default && model == "" {
			for _, effort := range protocol.OrZero(listed.Efforts) {
				effortChoices = append(effortChoices, choice(effort, effort))
			}
		}
	}
	if s.can.Model && len(s.models) > 0 {
		options = append(options, selector("model", "Model", acp.SessionConfigOptionCategoryModel, cmp.Or(model, agentsOwn), modelChoices))
	}
	if s.can.Effort && (len(effortChoices) > 1 || now.Effort != nil) {
		options = append(options, selector("effort", "Effort", acp.SessionConfigOptionCategoryThoughtLevel, cmp.Or(protocol.OrZero(now.Effort), agentsOwn), effortChoices))
	}
	return options
}

func choice(value, name string) acp.SessionConfigSelectOption {
	return acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(value), Name: name}
}

// selector adds the current value to the choices if they lack it, as when the user has named a model that the agent does not list.
func selector(id, name string, category acp.SessionConfigOptionCategory, current string, choices acp.SessionConfigSelectOptionsUngrouped) acp.SessionConfigOption {
	if !slices.ContainsFunc(choices, func(c acp.SessionConfigSelectOption) bool { return string(c.Value) == current }) {
		choices = append(choices, choice(current, current))
	}
	return acp.SessionConfigOption{Select: &acp.SessionConfigOptionSelect{
		Type: "select", Id: acp.SessionConfigId(id), Name: name, Category: &category,
		CurrentValue: acp.SessionConfigValueId(current), Options: acp.SessionConfigSelectOptions{Ungrouped: &choices},
	}}
}

func (s *server) SetSessionConfigOption(ctx context.Context, request acp.SetSessionConfigOptionRequest) (response acp.SetSessionConfigOptionResponse, err error) {
	set := protocol.OrZero(request.ValueId)
	session, err := s.find(set.SessionId)
	if err != nil {
		return response, err
	}
	change, value := protocol.ConfigureParams{SessionParams: session.params()}, string(set.Value)
	if value == agentsOwn {
		value = ""
	}
	switch set.ConfigId {
	case "mode":
		change.PermissionMode = new(protocol.PermissionMode(set.Value))
	case "model":
		change.Model, change.Effort = &value, new("") // another model may lack the effort
	case "effort":
		change.Effort = &value
	default:
		return response, translate(protocol.Errorf(protocol.ErrInvalidParams, "configId: %.80q is none of mode, model and effort", set.ConfigId))
	}
	_, err = session.service.Configure(ctx, change)
	return acp.SetSessionConfigOptionResponse{ConfigOptions: session.options(ctx)}, translate(err)
}
