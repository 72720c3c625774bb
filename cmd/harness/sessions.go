package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func sessionsCommand(a *app) *cobra.Command {
	var all bool
	var words string
	list := a.jsonFlag(&cobra.Command{
		Use: "list", Short: "List this folder's sessions, newest first", Args: noArgs, Aliases: []string{"ls"},
		RunE: func(*cobra.Command, []string) error { return a.listSessions(all, words) },
	})
	list.Flags().BoolVar(&all, "all", false, "those of every folder")
	list.Flags().StringVarP(&words, "search", "s", "", "only those with this `text` in their title or a message")
	cmd := family("sessions", "List, show, rename and delete sessions", list,
		a.jsonFlag(&cobra.Command{
			Use: "show ID", Short: "Print what was said and done", Args: arguments(1, 1), ValidArgsFunction: a.completeSessions,
			RunE: func(_ *cobra.Command, args []string) error { return a.showSession(args[0]) },
		}),
		&cobra.Command{
			Use: "rename ID TITLE", Short: "Give a session another title", Args: arguments(2, -1), ValidArgsFunction: a.completeSessions,
			RunE: func(_ *cobra.Command, args []string) error {
				return a.renameSession(args[0], strings.Join(args[1:], " "))
			},
		},
		&cobra.Command{
			Use: "delete ID...", Short: "Delete sessions; their usage stays in the ledger", Args: arguments(1, -1),
			Aliases: []string{"rm"}, SuggestFor: []string{"remove"}, ValidArgsFunction: a.completeSessions,
			RunE: func(_ *cobra.Command, ids []string) error { return a.deleteSessions(ids) },
		})
	cmd.SuggestFor = []string{"resume", "history"}
	return cmd
}

// sessionID completes an id from its beginning.
func (a *app) sessionID(start string) (string, error) {
	const shortest = len("s-abc")
	list, err := a.service.List(a.ctx, protocol.SessionListParams{})
	if err != nil || len(start) < shortest {
		return start, err
	}
	var ids []string
	for _, session := range list.Sessions {
		if strings.HasPrefix(session.SessionID, start) {
			ids = append(ids, session.SessionID)
		}
	}
	if len(ids) > 1 {
		return "", misuse("%s could be any of %s: give more of the id", start, strings.Join(ids, ", "))
	}
	return cmp.Or(append(ids, start)...), nil
}

func (a *app) listSessions(all bool, words string) error {
	params, table := protocol.SessionListParams{Cwd: a.dir}, a.table("ID,UPDATED,AGENT,STATE,TITLE")
	if all {
		params, table = protocol.SessionListParams{}, a.table("ID,UPDATED,AGENT,STATE,FOLDER,TITLE")
	}
	params.Query = words
	result, err := a.service.List(a.ctx, params)
	switch {
	case err != nil:
		return err
	case a.asJSON:
		return a.printJSON(result)
	case len(result.Sessions) == 0 && words != "":
		a.println("No session has that text.")
		return nil
	case len(result.Sessions) == 0 && all:
		a.println("There is no session yet.")
		return nil
	case len(result.Sessions) == 0:
		a.println("There is no session in this folder. --all lists those of the others.")
		return nil
	}
	for _, session := range result.Sessions {
		row := []string{session.SessionID, show.Clock(session.UpdatedAt), cmp.Or(session.Agent, show.Unknown), string(session.State)}
		if all {
			row = append(row, session.Cwd)
		}
		table.Add(append(row, show.Join(cmp.Or(session.Title, "(no title)"), session.Match))...)
	}
	a.print(table.String())
	return nil
}

func (a *app) showSession(start string) error {
	id, err := a.sessionID(start)
	if err != nil {
		return err
	}
	if id == "" {
		return misuse("the id is empty: harness sessions list gives them")
	}
	a.err = a.out // all of a transcript is its output
	p := &printer{app: a, dir: a.dir, streams: true}
	defer p.remark()
	return a.service.Replay(a.ctx, id, func(envelope protocol.Envelope) {
		p.see(envelope)
		if a.asJSON || envelope.ParentToolID != "" {
			return
		}
		switch e := envelope.Event.(type) {
		case protocol.UserMessage:
			for _, line := range show.Lines(show.Text(e.Text)) {
				p.remark(show.Accent("❯ ") + show.Bold(line))
			}
		case protocol.SessionRewound:
			p.remark(show.Warn(fmt.Sprintf("The conversation went back to before turn %d.", e.Iteration)), "")
		case protocol.GateFinished:
			p.remark(show.Progress(envelope)...)
		case protocol.IterationFinished:
			p.remark(show.Dim(show.Join(show.Line(e.Agent), show.Trouble(e.Agent, e.Outcome), show.Seconds(e.DurationSeconds), show.Spent(e.Usage, e.CostUSD, false))), "")
		}
	})
}

func (a *app) renameSession(start, title string) error {
	id, err := a.sessionID(start)
	if err != nil {
		return err
	}
	if _, err := a.service.Rename(a.ctx, protocol.RenameParams{SessionParams: protocol.SessionParams{SessionID: id}, Title: title}); err != nil {
		return err
	}
	a.printf("Renamed %s.", id)
	return nil
}

func (a *app) deleteSessions(starts []string) error {
	for _, start := range starts {
		id, err := a.sessionID(start)
		if err != nil {
			return err
		}
		if _, err := a.service.DeleteSession(a.ctx, protocol.SessionParams{SessionID: id}); err != nil {
			return err
		}
		a.printf("Deleted %s.", id)
	}
	return nil
}
