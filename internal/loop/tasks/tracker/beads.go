package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/proc"
)

type beads struct{ cli }

type bead struct {
	ID, Title, Status, Description, Design, Notes, Assignee string

	Acceptance string `json:"acceptance_criteria"`
	Type       string `json:"issue_type"`
	Created    string `json:"created_at"`
	Priority   int
	BlockedBy  []string  `json:"blocked_by"`
	DeferUntil time.Time `json:"defer_until"`
}

// isWork is false for what only groups other issues, or keeps Beads' own records.
func (b bead) isWork() bool {
	others := []string{"epic", "milestone", "molecule", "gate", "merge-request", "message", "event", "agent", "role", "rig"}
	return !slices.Contains(others, b.Type) && b.Status != "tombstone" && b.Status != "pinned"
}

// list runs a command that prints issues: as a list, as one alone, or as either in an envelope.
func (b beads) list(ctx context.Context, command string, args ...string) ([]bead, error) {
	out, err := b.run(ctx, append([]string{command, "--json"}, args...)...)
	if err != nil {
		return nil, err
	}
	return beadsIn(command, out)
}

func beadsIn(command string, out []byte) ([]bead, error) {
	if data := gjson.GetBytes(out, "data"); data.Exists() {
		out = []byte(data.Raw)
	}
	if gjson.GetBytes(out, "id").Exists() {
		out = fmt.Appendf(nil, "[%s]", out)
	}
	var all []bead
	if err := json.Unmarshal(out, &all); err != nil {
		return nil, fmt.Errorf("`bd %s --json` gave no list of issues (%w); upgrade Beads", command, err)
	}
	return all, nil
}

func (b beads) Fetch(ctx context.Context) ([]byte, error) {
	all, err := b.list(ctx, "list", "--limit", "0", "--all")
	if err != nil && strings.Contains(err.Error(), "unknown flag") { // early versions list closed issues unasked
		all, err = b.list(ctx, "list", "--limit", "0")
	}
	if err != nil {
		return nil, err
	}
	ready, err := b.list(ctx, "ready", "--limit", "0")
	if err != nil {
		return nil, err
	}
	// Not every version lists dependencies with the issues.
	waiting, err := b.list(ctx, "blocked")
	if err != nil {
		return nil, err
	}
	return copyOfBeads(all, ready, waiting, sync.OnceValue(func() string { return b.actor(ctx) }))
}

// copyOfBeads makes the task list from what bd list, bd ready and bd blocked have printed.
func copyOfBeads(all, ready, waiting []bead, actor func() string) ([]byte, error) {
	all = slices.DeleteFunc(all, func(one bead) bool { return !one.isWork() })
	slices.SortFunc(all, func(a, b bead) int { return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID)) })
	view := board{work: byID(all), ready: byID(ready), waiting: byID(waiting), actor: actor}
	var issues []issue
	for _, one := range all {
		issues = append(issues, view.issue(one))
	}
	return encode(issues)
}

func byID(list []bead) map[string]bead {
	found := make(map[string]bead, len(list))
	for _, one := range list {
		found[one.ID] = one
	}
	return found
}

// actor returns the name under which bd would claim an issue here.
func (b beads) actor(ctx context.Context) string {
	if named := cmp.Or(proc.Getenv(b.env, "BEADS_ACTOR"), proc.Getenv(b.env, "BD_ACTOR")); named != "" {
		return named
	}
	git := b.cli
	git.program = "git"
	name, _ := git.run(ctx, "config", "user.name") // there may be none
	return cmp.Or(strings.TrimSpace(string(name)), proc.Getenv(b.env, "USER"))
}

// A board is what Beads says of its issues at one time, by their ids.
type board struct {
	work, ready, waiting map[string]bead
	actor                func() string
}

func (v board) issue(b bead) issue {
	i := issue{
		ID: b.ID, Title: b.Title, Status: tasks.Blocked, Priority: b.Priority, Description: b.Description,
		Acceptance: strings.FieldsFunc(b.Acceptance, func(r rune) bool { return r == '\n' }),
		Notes:      strings.TrimSpace(b.Design + "\n" + b.Notes), DependsOn: v.waiting[b.ID].BlockedBy,
	}
	for n, line := range i.Acceptance {
		i.Acceptance[n] = strings.TrimPrefix(strings.TrimSpace(line), "- ")
	}
	if b.Status == "closed" {
		i.Status = tasks.Done
	} else if v.isForUs(b) {
		i.Status = tasks.Open
	}
	return i
}

// isForUs reports whether an issue may be worked on now, or once the tasks that it depends on are done.
func (v board) isForUs(b bead) bool {
	started := b.Status == "in_progress"
	if !started && b.Status != "open" || b.DeferUntil.After(time.Now()) {
		return false
	}
	if started && b.Assignee != "" && b.Assignee != v.actor() {
		return false
	}
	blockers := v.waiting[b.ID].BlockedBy
	for _, id := range blockers {
		if _, isTask := v.work[id]; !isTask { // such as an epic, which no run closes
			return false
		}
	}
	_, isReady := v.ready[b.ID]
	return isReady || started || len(blockers) > 0 // bd ready leaves out what has been started
}

// Set reads the issue back, since some versions of bd refuse a change and exit with 0.
func (b beads) Set(ctx context.Context, id string, to tasks.State, note string) error {
	args, want := []string{"update", "--status=" + string(to)}, string(to)
	if to == tasks.Done || to == InReview { // no forge would close it
		args, want = []string{"close", "--reason=" + note}, "closed"
	}
	if _, err := b.run(ctx, append(args, "--", id)...); err != nil {
		return err
	}
	shown, err := b.list(ctx, "show", "--", id)
	if err != nil {
		return err
	}
	if status := byID(shown)[id].Status; status != want {
		return fmt.Errorf("bd %s left %s %s, and not %s: run `bd show %s` to see what holds it", args[0], id, cmp.Or(status, "unlisted"), want, id)
	}
	return nil
}
