package records

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// ReadIteration reads an iteration's record of any version. Version 1 did not store its settings, so it gets those in force.
func ReadIteration(path string, inForce func() (*config.Config, error)) (Iteration, error) {
	var stored struct {
		Iteration
		version1
	}
	stored.Settings = config.Default() // for those that a later release has added
	if err := readVersioned(path, iterationVersion, &stored); err != nil {
		return Iteration{}, err
	}
	it := stored.Iteration
	if it.Parse() != nil || it.Settings == nil || it.Decider < 0 || it.Decider >= len(it.Sites) || it.Phase == Delivering && it.Delivery == nil {
		return it, fmt.Errorf("%s is damaged; check the ticks in the task list, and delete it", path)
	}
	if it.Version == iterationVersion {
		return it, nil
	}
	settings, err := inForce()
	if err == nil {
		stored.migrate(&it, *settings)
	}
	return it, err
}

// version1 is what only that version of an iteration's record has.
type version1 struct {
	Progress string         `json:"progress"`
	Tracker  config.Tracker `json:"tracker"`
	Protect  []string       `json:"protect"`
	Shelved  bool           `json:"shelved"`
	Blocking bool           `json:"blocking"`
}

func (old version1) migrate(it *Iteration, settings config.Config) {
	settings.Files.Progress, settings.Tracker, settings.Gates.Protect, settings.Runners = old.Progress, old.Tracker, old.Protect, nil
	e := it.Entry
	it.Settings, it.Number, it.AttemptID, it.Phase = &settings, e.Iteration, e.AttemptID, Working
	it.RunID, it.Commits = e.RunID, settings.Git.AutoCommit || it.Sites[0].Worktree != ""
	it.Result = Result{
		Seen: true, Agent: e.Agent, Agents: e.Agents, Outcome: protocol.Outcome{Status: e.Status}, ReturnCode: e.ReturnCode,
		Commits: e.Commits, Committed: len(e.Commits) > 0, Gates: e.Gates, GatesOK: e.GatesOK, JudgeOK: e.JudgeOK, ReviewOK: e.ReviewOK, Reason: e.Reason,
	}
	for i := range it.Sites { // where it had a snapshot, it did not note the commit too
		it.Sites[i].Start.Commit = cmp.Or(it.Sites[i].Start.Commit, it.Sites[i].Head.Commit)
	}
	switch {
	case it.Delivery != nil:
		it.Phase, it.Delivery.NoTrailer, it.Result.Changed = Delivering, true, it.Delivery.Paths
		winner := func(s Site) bool { return s.Branch == it.Delivery.Branch }
		it.Decider = max(slices.IndexFunc(it.Sites, winner), 0)
	case old.Blocking || old.Shelved:
		it.Phase = Withdrawing
		for _, s := range it.Sites {
			if len(it.Sites) > 1 || s.Branch == it.Memory.Branch { // it did not store which racers had any work
				it.Kept = append(it.Kept, s.Branch)
			}
		}
	}
}
