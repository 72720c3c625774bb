package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// These are the most tasks that a run works on at once, on one machine and on a fleet.
const (
	MaxWorkers      = 64
	MaxFleetWorkers = 1000
)

// firstFault returns the name of a setting whose value can't be used, and what to write instead.
func (c *Config) firstFault() (name, cure string) {
	faults := map[string]string{}
	c.checkNumbers(faults)
	c.checkWords(faults)
	for name, globs := range map[string][]string{
		"gates.protect": c.Gates.Protect, "gates.protect_existing": c.Gates.ProtectExisting,
		"gates.smart.skip_gates_for": c.Gates.Smart.SkipFor, "parallel.copy": c.Parallel.Copy,
	} {
		for _, glob := range globs {
			if !doublestar.ValidatePattern(glob) {
				faults[name] = fmt.Sprintf("has the broken glob %q; close its brackets or escape them", glob)
			}
		}
	}
	for name, runner := range c.Runners {
		if len(runner.Argv) == 0 || runner.Argv[0] == "" {
			faults["runners."+name+".argv"] = `must name a program, such as ["my-agent", "-"]`
		}
		if !slices.Contains([]string{"", "pipe", "pty"}, runner.Transport) {
			faults["runners."+name+".transport"] = "must be pipe or pty"
		}
	}
	if len(faults) == 0 {
		return "", ""
	}
	name = slices.Min(slices.Collect(maps.Keys(faults)))
	return name, faults[name]
}

func (c *Config) checkNumbers(faults map[string]string) {
	for name, value := range map[string]float64{
		"loop.max_iterations":              float64(c.Loop.MaxIterations),
		"loop.no_progress_limit":           float64(c.Loop.NoProgressLimit),
		"loop.runner_timeout_seconds":      float64(c.Loop.RunnerTimeout),
		"loop.max_attempts_per_task":       float64(c.Loop.MaxAttemptsPerTask),
		"loop.sleep_seconds_between_iters": float64(c.Loop.SleepBetween),
		"loop.rate_limit_per_hour":         float64(c.Loop.RateLimitPerHour),
		"loop.budget_usd":                  c.Loop.BudgetUSD,
		"loop.budget_tokens":               float64(c.Loop.BudgetTokens),
		"loop.max_runtime_seconds":         float64(c.Loop.MaxRuntime),
		"gates.timeout_seconds":            float64(c.Gates.Timeout),
		"gates.retries":                    float64(c.Gates.Retries),
	} {
		if !(value >= 0) { // NaN too
			faults[name] = "must be 0 or more"
		}
	}
	if !(c.Forge.Poll > 0) {
		faults["forge.poll_seconds"] = "must be more than 0"
	}
	if !(c.Fleet.LostAfter >= 5) {
		faults["fleet.lost_after_seconds"] = "must be 5 or more"
	}
	if c.Fleet.Queue == "" {
		faults["fleet.queue"] = "must not be empty"
	}
	if c.Parallel.MaxWorkers < 1 || c.Parallel.MaxWorkers > MaxWorkers {
		faults["parallel.max_workers"] = fmt.Sprintf("must be from 1 to %d", MaxWorkers)
	}
}

func (c *Config) checkWords(faults map[string]string) {
	oneOf := func(name, value string, choices ...string) {
		if value != "" && !slices.Contains(choices, value) {
			faults[name] = fmt.Sprintf("is %q; write one of %s", value, strings.Join(choices, ", "))
		}
	}
	oneOf("tracker.kind", c.Tracker.Kind, TrackerAuto, "markdown", "json", "yaml", TrackerBeads, TrackerGitHub, TrackerGitea)
	oneOf("forge.kind", c.Forge.Kind, ForgeGitHub, ForgeGitLab, ForgeGitea)
	oneOf("git.branch_strategy", c.Git.BranchStrategy, BranchNone, BranchPerPRD, BranchPerTask)
	oneOf("gates.require", c.Gates.Require, RequireAny, RequireChecked, RequireProven)
	oneOf("parallel.strategy", c.Parallel.Strategy, "queue", StrategyGroup)
	oneOf("parallel.merge_policy", c.Parallel.MergePolicy, MergeManual, MergeAuto)
	// ralph-gold knows its three modes even where they have no table.
	modes := append(slices.Collect(maps.Keys(c.Loop.Modes)), "default", "exploration", "quality", "speed")
	slices.Sort(modes)
	oneOf("loop.mode", c.Loop.Mode, slices.Compact(modes)...)
}
