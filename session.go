package harness

import (
	"cmp"
	"context"
	"errors"

	"github.com/harnessd/harness/protocol"
)

// Diff returns what a turn changed. Turns are numbered as [Result.Iteration] is, and 0 stands for the last.
func (c *Client) Diff(ctx context.Context, iteration int) (protocol.ChangesResult, error) {
	return c.service.Diff(ctx, protocol.ChangesParams{SessionParams: c.session, Iteration: iteration})
}

// DiffAll returns what all the turns have changed together, less what is undone.
func (c *Client) DiffAll(ctx context.Context) (protocol.ChangesResult, error) {
	return c.service.Diff(ctx, protocol.ChangesParams{SessionParams: c.session, All: true})
}

// Undo takes back what a turn changed, or only the paths given. If that would lose a later edit, it touches nothing.
func (c *Client) Undo(ctx context.Context, iteration int, paths ...string) (protocol.ChangesResult, error) {
	return c.service.Undo(ctx, protocol.ChangesParams{SessionParams: c.session, Iteration: iteration, Paths: paths})
}

// Redo is the reverse of [Client.Undo].
func (c *Client) Redo(ctx context.Context, iteration int, paths ...string) (protocol.ChangesResult, error) {
	return c.service.Redo(ctx, protocol.ChangesParams{SessionParams: c.session, Iteration: iteration, Paths: paths})
}

// Rewind takes the conversation and the files back to just before a turn. The session in params is ignored.
func (c *Client) Rewind(ctx context.Context, params protocol.RewindParams) (protocol.RewindResult, error) {
	params.SessionParams = c.session
	return c.service.Rewind(ctx, params)
}

// Configure changes the model, the effort or the permission mode. The session in change is ignored.
func (c *Client) Configure(ctx context.Context, change protocol.ConfigureParams) (protocol.ConfigureResult, error) {
	change.SessionParams = c.session
	return c.service.Configure(ctx, change)
}

// Rename gives the session another title.
func (c *Client) Rename(ctx context.Context, title string) error {
	_, err := c.service.Rename(ctx, protocol.RenameParams{SessionParams: c.session, Title: title})
	return err
}

// History returns the session's events so far, after those that a fork or an import has inherited.
// Turns that were rewound are there too, and so is the [protocol.SessionRewound] that dropped them.
func (c *Client) History(ctx context.Context) (events []Event, err error) {
	err = c.service.Replay(ctx, c.SessionID(), func(envelope protocol.Envelope) { events = append(events, eventOf(envelope)) })
	return events, err
}

// Commands returns the agent's own commands and skills.
func (c *Client) Commands(ctx context.Context) ([]protocol.Command, error) {
	listed, err := c.service.Commands(ctx, c.session)
	return listed.Commands, err
}

// Models returns those that the agent names.
func (c *Client) Models(ctx context.Context) ([]protocol.Model, error) {
	listed, err := c.service.Models(ctx, protocol.AgentParams{Agent: c.agent, Env: c.config.open.Env})
	return listed.Models, err
}

// CheckModel says whether a model works with the agent as it is installed and logged in. It does not call the model.
func (c *Client) CheckModel(ctx context.Context, model string) (protocol.Compatibility, error) {
	return c.service.Compatibility(ctx, protocol.CompatibilityParams{Agent: c.agent, Model: model, Env: c.config.open.Env})
}

// Sessions lists the stored sessions of the options' folder, newest first, for [WithResume].
// Unless query is empty, it lists only those that have it in their title or in a message.
func Sessions(ctx context.Context, query string, options ...Option) ([]protocol.SessionInfo, error) {
	_, stored, err := start(options)
	if err != nil {
		return nil, err
	}
	listed, err := stored.List(ctx, protocol.SessionListParams{Cwd: stored.Scope().Dir, Query: query})
	return listed.Sessions, errors.Join(err, stored.Close())
}

// Conversations lists those that were begun in the agent's own CLI, in the options' folder, for [WithImport].
func Conversations(ctx context.Context, options ...Option) ([]protocol.AgentConversation, error) {
	config, stored, err := start(options)
	if err != nil {
		return nil, err
	}
	listed, err := stored.Conversations(ctx, protocol.ConversationsParams{Agent: config.open.Agent, Env: config.open.Env})
	return listed.Conversations, cmp.Or(err, stored.Close())
}
