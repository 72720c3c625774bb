package loop

import (
	"context"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
)

// checkAtStart says now what would otherwise be found out in the morning.
func (c *coordinator) checkAtStart(ctx context.Context) {
	b := c.opening
	c.warnOfMisplacedSandbox(b.Settings)
	c.warnOfIgnoredKeys(b.Settings)
	if c.record.Params.Follow {
		c.warnOfUnknownPrices(b.Settings)
		return
	}
	c.warnOfList(b.List)
	if b.Next(nil) < 0 {
		return
	}
	c.warnOfUnknownPrices(b.Settings)
	done, blocked := b.Count()
	open, most := len(b.List.Tasks)-done-blocked, c.maxIterations(b.Settings)
	if most > 0 && open > most-c.counted {
		c.Warn("there are %d open tasks but iterations for only %d; raise the limit, which is loop.max_iterations unless the run was given one, to finish the list", open, most-c.counted)
	}
	unverified := func(task tasks.Task) bool { return task.State == tasks.Open && len(task.Verify) == 0 }
	if !gates.Any(b.Settings.Gates) && slices.ContainsFunc(b.List.Tasks, unverified) {
		c.Warn("there are no gates, so a task is done on the agent's word; set gates.commands in ralph.toml")
	}
	c.tryGatesIfDue(ctx, b)
}

func (c *coordinator) tryGatesIfDue(ctx context.Context, b schedule.Board) {
	for _, memory := range b.Memory {
		if len(memory.Work) > 0 {
			return // unfinished work is in the tree, and is expected to fail the gates
		}
	}
	if b.Settings.Gates.CheckAtStart && c.pool == nil && (gates.Any(b.Settings.Gates) || (c.isolated || c.sandbox != nil) && c.runsCommitHook(b.Settings)) {
		c.tryGates(ctx, b)
	}
}

// WarnInReport warns once of something that the user believes to be in force. Nobody reads the notices of a detached run, so its report has it too.
func (r *Run) WarnInReport(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	r.keepForReport(&r.record.Warnings, message)
	r.WarnOnce("%s", message)
}

// keepForReport adds an item to a list in the run's record, and reports whether it did. The list is bounded, and has no repeats.
func (r *Run) keepForReport(list *[]string, item string) bool {
	const mostKept = 100
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(*list, item) || len(*list) >= mostKept {
		return false
	}
	*list = append(slices.Clip(*list), item)
	return true
}

// warnOfIgnoredKeys is there for the misspelt limit or guard, which the user believes to be in force.
func (r *Run) warnOfIgnoredKeys(settings *config.Config) {
	var names []string
	for _, key := range settings.Ignored {
		if key.Name != "sandbox" { // that has a warning of its own
			names = append(names, key.Name)
		}
	}
	if len(names) > 0 {
		r.WarnInReport("nothing acts on these settings, so correct or remove them; `harness doctor` gives their lines: %s", quote.List(names))
	}
}

// warnOfUnknownPrices names the agents whose turns a budget would not see.
func (r *Run) warnOfUnknownPrices(settings *config.Config) {
	usd, tokens := r.budget.Limits()
	if usd == 0 && tokens == 0 {
		return
	}
	names, models := r.candidates(settings), r.models()
	for _, gate := range []config.Opinion{settings.Gates.Judge, settings.Gates.Review.Opinion} {
		if gate.Enabled {
			names, models[gate.Agent] = append(names, gate.Agent), gate.Model
		}
	}
	for _, name := range names {
		if agent, err := r.host.Agent(name); err == nil {
			can := agent.Describe().Capabilities
			r.warnIfUnmetered(name, can.Usage, can.Cost || usd == 0 || can.Usage && r.host.Priced(models[name]))
		}
	}
}

func (r *Run) warnIfUnmetered(agent string, counted, priced bool) {
	usd, tokens := r.budget.Limits()
	if usd > 0 && !priced {
		r.WarnOnce("no price is known for %s, so the dollar budget counts its tokens at its provider's highest price, or not at all if it can't tell those; name a model with a price, or set loop.budget_tokens or loop.max_runtime_seconds", agent)
	}
	if tokens > 0 && !counted {
		r.WarnOnce("%s reports no usage, so the token budget can't count its turns; set loop.max_runtime_seconds", agent)
	}
}
