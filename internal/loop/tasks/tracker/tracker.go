// Package tracker reaches task lists that are kept outside the project.
// The loop works on a copy in a JSON file, and tells the tracker only what has been verified.
package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/redact"
)

// InReview is the state of a task that is done, and whose issue a pull request is to close.
const InReview tasks.State = "in review"

// A Tracker is a task list that something else keeps.
type Tracker interface {
	// Fetch returns the tasks as a JSON task list.
	Fetch(ctx context.Context) ([]byte, error)
	// Set gives a task a state, with a note of why. It may be repeated.
	Set(ctx context.Context, id string, to tasks.State, note string) error
}

// New returns the tracker that settings name, or nil if the task list is a file.
func New(settings *config.Config, dir string, env []string) Tracker {
	switch named := settings.Tracker; named.Kind {
	case config.TrackerBeads:
		// A daemon that bd started would only be ended with it.
		return beads{cli{"bd", "install Beads and run `bd init`", dir, proc.Setenv(env, "BEADS_AUTO_START_DAEMON=false")}}
	case config.TrackerGitHub:
		return issues{config.ForgeGitHub, named.GitHub, func(context.Context) (forge.API, error) {
			return forge.GitHub("", cmp.Or(named.GitHub.Repo, "{owner}/{repo}"), dir, env), nil // gh fills these in from the git remote
		}}
	case config.TrackerGitea:
		return issues{config.ForgeGitea, named.Gitea, func(ctx context.Context) (forge.API, error) {
			place, err := forge.Find(ctx, git.Find(dir).With(env, 0), config.Forge{Kind: config.ForgeGitea, Remote: settings.Forge.Remote}, env)
			if err != nil {
				return forge.API{}, err
			}
			return place.Gitea(named.Gitea.Repo), nil
		}}
	}
	return nil
}

type cli struct {
	program, cure string
	dir           string
	env           []string
}

func (c cli) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	plain := proc.Unsetenv(c.env, "CLICOLOR_FORCE") // which would put colours in the JSON
	out, err := proc.Output(ctx, proc.Command{Argv: append([]string{c.program}, args...), Dir: c.dir, Env: plain}, nil)
	if errors.Is(err, proc.ErrNotFound) {
		return nil, fmt.Errorf("tracker.kind needs %s, which is not installed; %s", c.program, c.cure)
	}
	if err != nil {
		return nil, errors.New(redact.FromEnv(c.env).String(fmt.Sprintf("%s %s: %v", c.program, args[0], err)))
	}
	return out, nil
}

// An issue is a task of the JSON copy.
type issue struct {
	ID          string      `json:"id"`
	Title       string      `json:"title"`
	Status      tasks.State `json:"status"`
	Priority    any         `json:"priority,omitempty"`
	Description string      `json:"description,omitempty"`
	Acceptance  []string    `json:"acceptance,omitempty"`
	Notes       string      `json:"notes,omitempty"`
	DependsOn   []string    `json:"depends_on,omitempty"`
}

// encode drops dependencies on what the tracker did not list, which no run could ever meet.
func encode(issues []issue) ([]byte, error) {
	listed := make(map[string]bool, len(issues))
	for _, i := range issues {
		listed[i.ID] = true
	}
	for i := range issues {
		var kept []string
		for _, id := range issues[i].DependsOn {
			if listed[id] {
				kept = append(kept, id)
			}
		}
		issues[i].DependsOn = kept
	}
	return json.MarshalIndent(map[string]any{"version": 1, "tasks": issues}, "", "  ")
}
