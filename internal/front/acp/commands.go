package acp

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// askForCommands offers ours alone if the agent can't name its own yet.
func (s *session) askForCommands(ctx context.Context) {
	listed, _ := s.service.Commands(ctx, s.params())
	s.offerCommands(ctx, listed.Commands)
}

func (s *session) offerCommands(ctx context.Context, agents []protocol.Command) {
	ours := []protocol.Command{
		{Name: "run", Description: "Work through the task list; a task is done only when the project's checks pass", Hint: "most iterations (optional)"},
		{Name: "undo", Description: "Take back the changes of the last turn"},
		{Name: "redo", Description: "Put back what was undone"},
	}
	var available []acp.AvailableCommand
	for i, command := range append(ours, agents...) {
		if i >= len(ours) && s.command("/"+command.Name) != nil {
			continue
		}
		offered := acp.AvailableCommand{Name: command.Name, Description: command.Description}
		if command.Hint != "" {
			offered.Input = &acp.AvailableCommandInput{Unstructured: &acp.UnstructuredCommandInput{Hint: command.Hint}}
		}
		available = append(available, offered)
	}
	s.send(ctx, acp.SessionUpdate{AvailableCommandsUpdate: &acp.SessionAvailableCommandsUpdate{SessionUpdate: "available_commands_update", AvailableCommands: available}})
}

// command returns the command that a prompt asks for, or nil if it is meant for the agent.
func (s *session) command(prompt string) func(context.Context) error {
	name, argument, _ := strings.Cut(strings.TrimSpace(prompt), " ")
	switch name {
	case "/run":
		return func(ctx context.Context) error { return s.run(ctx, strings.TrimSpace(argument)) }
	case "/undo":
		return func(ctx context.Context) error { return s.restore(ctx, "Undid", argument, s.service.Undo) }
	case "/redo":
		return func(ctx context.Context) error { return s.restore(ctx, "Redid", argument, s.service.Redo) }
	default:
		return nil
	}
}

func (s *session) restore(ctx context.Context, did, paths string, apply func(context.Context, protocol.ChangesParams) (protocol.ChangesResult, error)) error {
	result, err := apply(ctx, protocol.ChangesParams{SessionParams: s.params(), Paths: quote.Words(paths)})
	if err != nil {
		return err
	}
	text := result.Message
	if len(result.Changes) > 0 || text == "" {
		text = strings.TrimSpace(fmt.Sprintf("%s the changes to %d file(s). %s", did, len(result.Changes), text))
	}
	s.send(ctx, acp.UpdateAgentMessageText(text))
	return nil
}

// run is the verified loop, with the task list shown as the plan.
func (s *session) run(ctx context.Context, limit string) error {
	params := protocol.RunParams{WorkParams: protocol.WorkParams{SessionParams: s.params()}}
	if limit != "" {
		n, err := strconv.Atoi(limit)
		if err != nil {
			return protocol.Errorf(protocol.ErrInvalidParams, "/run takes the most iterations to make, such as /run 5")
		}
		params.MaxIterations = &n
	}
	if _, err := s.service.Run(ctx, params, nil); err != nil {
		return err
	}
	s.running = true
	defer func() { s.running = false }()

	uncancelled := context.WithoutCancel(ctx)
	active := map[string]bool{}
	stopped, err := follow[protocol.RunStopped](ctx, s, func(event protocol.Event) {
		switch e := event.(type) {
		case protocol.IterationStarted:
			active[protocol.OrZero(e.TaskID)] = true
			s.send(uncancelled, acp.UpdateAgentMessageText(fmt.Sprintf("\n\nTask %s: %s\n\n", protocol.OrZero(e.TaskID), protocol.OrZero(e.Title))))
		case protocol.IterationFinished:
			delete(active, protocol.OrZero(e.TaskID))
		default:
			return
		}
		s.showTasks(uncancelled, active)
	})
	if err != nil {
		return err
	}
	s.showTasks(uncancelled, nil)
	s.send(uncancelled, acp.UpdateAgentMessageText(strings.TrimRight(fmt.Sprintf("\n\nThe run ended: %s, %s", stopped.Reason, stopped.Detail), ", ")+"."))
	return nil
}

func (s *session) showTasks(ctx context.Context, active map[string]bool) {
	list, err := s.service.Tasks(ctx, s.params())
	if err != nil {
		return // the run says what is wrong with its list
	}
	entries := []acp.PlanEntry{}
	for _, task := range list.Tasks {
		entry := planEntry(task.Title, acp.PlanEntryStatusPending)
		switch {
		case active[task.ID]:
			entry.Status = acp.PlanEntryStatusInProgress
		case task.State == protocol.TaskDone:
			entry.Status = acp.PlanEntryStatusCompleted
		case task.State == protocol.TaskBlocked:
			entry.Content += " (blocked)"
		}
		entries = append(entries, entry)
	}
	s.send(ctx, acp.UpdatePlan(entries...))
}
