package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/settings/configure"
	"github.com/harnessd/harness/protocol"
)

const modelTestTime = time.Minute

func modelsCommand(a *app) *cobra.Command {
	// modelCommand gives run the settings, and the agent of --agent, else of the settings, else the built-in one.
	modelCommand := func(cmd *cobra.Command, run func(s *settings.Settings, agent, model string) error) *cobra.Command {
		agent := cmd.Flags().StringP("agent", "a", "", "the agent's `name`; by default the one that is set, else the built-in one")
		complete(cmd, "agent", a.completeAgents)
		cmd.RunE = func(_ *cobra.Command, args []string) error {
			s, err := a.resolve().User()
			if err != nil {
				return err
			}
			return run(s, cmp.Or(*agent, s.Agent, builtin.Name), strings.Join(args, ""))
		}
		return cmd
	}
	set := &cobra.Command{Use: "set MODEL", Short: "Make a model, and its agent, the default", Args: arguments(1, 1)}
	place := a.placeFlag(set)
	return family("models", "List, choose and test models, and update their prices",
		modelCommand(a.jsonFlag(&cobra.Command{Use: "list", Short: "List an agent's models", Args: noArgs, Aliases: []string{"ls"}}), a.listModels),
		modelCommand(set, func(s *settings.Settings, agent, model string) error {
			if !set.Flags().Changed("agent") && strings.Contains(model, "/") && agent != "opencode" {
				agent = builtin.Name
			}
			return a.setModel(place(), s, agent, model)
		}),
		modelCommand(&cobra.Command{Use: "test [MODEL]", Short: "Ask a model for one word, to see that it answers", Args: arguments(0, 1)}, a.testModel),
		updateModelsCommand(a))
}

func updateModelsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "update", Short: "Fetch today's models, sizes and prices", Args: noArgs}
	url := cmd.Flags().String("url", catalog.Service, "the `address` of the catalogue's service")
	cmd.RunE = func(*cobra.Command, []string) error {
		count, err := catalog.Update(a.ctx, a.scope.Home, *url)
		if err != nil {
			return fmt.Errorf("%w; the prices are as they were: check the network, or name a mirror with --url", err)
		}
		a.printf("Stored the sizes and prices of %s.", show.Plural(count, "model"))
		return nil
	}
	return cmd
}

func (a *app) listModels(s *settings.Settings, agent, _ string) error {
	result, err := a.service.Models(a.ctx, protocol.AgentParams{Agent: agent})
	switch {
	case err != nil:
		return err
	case a.asJSON:
		return a.printJSON(result)
	case len(result.Models) == 0 && agent == builtin.Name:
		return fmt.Errorf("%w; for another agent's models add --agent NAME", settings.ErrNoModel)
	case len(result.Models) == 0:
		return fmt.Errorf("%s does not list its models", agent)
	}
	index := s.Catalog()
	table := a.table(",MODEL,CONTEXT,$/M IN,$/M OUT,NAME", 2, 3, 4)
	for _, model := range result.Models {
		mark := ""
		if chosen := s.Model != "" && agent == s.Agent; chosen && model.ID == s.Model || !chosen && model.Default {
			mark = "*"
		}
		provider, id, ok := strings.Cut(model.ID, "/")
		if !ok {
			provider, id = "", model.ID
		}
		known, _ := index.Lookup(provider, id)
		table.Add(mark, model.ID, show.Count(protocol.NonZero(known.ContextTokens)), show.Dollars(known.Input, false), show.Dollars(known.Output, false), model.Name)
	}
	a.print(table.String())
	return nil
}

func (a *app) setModel(place configure.Place, s *settings.Settings, agent, model string) error {
	if _, err := doctor.Named(a.ctx, a.service.Service, protocol.SessionParams{}, []string{agent}); err != nil {
		return err
	}
	if agent == builtin.Name {
		candidate, err := s.Candidate(model, a.scope.Env)
		if candidate.Protocol == "" {
			return misuse("%v; for another agent's model add --agent NAME", err)
		}
		if err != nil {
			a.warn(err.Error())
		}
		if _, known := s.Catalog().Lookup(cmp.Or(candidate.Service, candidate.Provider), candidate.Model); !known {
			a.warn(model + " is not in the catalogue, so it has no price; harness models update fetches a newer catalogue, and harness models test says whether it answers")
		}
	}
	key := []string{"model"}
	if _, err := place.Apply(configure.Change{Path: []string{"agent"}, Value: agent}, configure.Change{Path: key, Value: model}); err != nil {
		return err
	}
	a.printf("The default is now the agent %s with %s, in %s.", agent, model, show.Path(a.dir, place.File(key)))
	return a.warnIfOverridden(key, place.File(key))
}

// testModel takes a real turn, in an empty folder, so that it tries all that a real one needs.
func (a *app) testModel(s *settings.Settings, agent, model string) (err error) {
	if strings.Contains(model, "/") && agent == s.Agent && agent != "opencode" {
		agent = builtin.Name
	}
	if model == "" && agent == cmp.Or(s.Agent, builtin.Name) {
		model = s.Model
	}
	empty, err := os.MkdirTemp("", "harness-model-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	opened, err := a.service.Open(a.ctx, protocol.OpenParams{Agent: agent, Model: model, Cwd: empty})
	if err != nil {
		return err
	}
	session := protocol.SessionParams{SessionID: opened.SessionID}
	defer func() {
		_, deleteErr := a.service.DeleteSession(context.Background(), session)
		err = errors.Join(err, deleteErr)
	}()
	a.service.Drain() // nobody is asked anything
	began := time.Now()
	result, err := a.service.Follow(a.ctx, protocol.StepParams{
		WorkParams: protocol.WorkParams{SessionParams: session, TimeoutSeconds: modelTestTime.Seconds()},
		Prompt:     new("Reply with the one word OK, and use no tool."),
	}, func(envelope protocol.Envelope) {
		if started, ok := envelope.Event.(protocol.AgentStarted); ok {
			model = cmp.Or(protocol.OrZero(started.Model), model)
		}
	})
	if err != nil || result.Status != protocol.StatusSucceeded {
		return cmp.Or(err, a.ctx.Err(), errors.New(show.Trouble(agent, result.Outcome)))
	}
	a.println(show.Mark(true) + " " + show.Line(show.Join(fmt.Sprintf("%s answered %.60q", cmp.Or(model, agent), result.Text),
		show.Seconds(time.Since(began).Seconds()), show.Spent(result.Usage, result.CostUSD, false))))
	return nil
}
