package loop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// checkFleetKeys refuses a misspelt key, whose default could send the work to another pool.
func checkFleetKeys(settings *config.Config) error {
	for _, key := range settings.Ignored {
		if strings.HasPrefix(key.Name, "fleet.") {
			return fmt.Errorf("%s, line %d: there is no setting %s; [fleet] has temporal, namespace, queue, remote and lost_after_seconds", key.File, key.Line, key.Name)
		}
	}
	return nil
}

// checkPortable refuses what would not reach the workers, or not come back from them.
func (r *Run) checkPortable(ctx context.Context, table config.Fleet) error {
	if r.repo.RemoteAddresses(table.Remote)[0] == "" {
		return fmt.Errorf("the repository has no remote %q; set fleet.remote in ralph.toml to one that every machine reaches", table.Remote)
	}
	attributes := protocol.OrZero(r.repo.Show(ctx, ".gitattributes"))
	if r.repo.Show(ctx, ".gitmodules") != nil || bytes.Contains(attributes, []byte("filter=lfs")) {
		return errors.New("a fleet can't carry work in submodules or LFS files, and this repository has some; run it on one machine")
	}
	if file := settings.ProjectFile(r.project.Dir); r.isUncommitted(ctx, file) {
		return fmt.Errorf("the workers would not get the rules in %s, since it is not committed as it is; commit it", file)
	}
	return nil
}

// checkRunners refuses an agent that the workers can't know. They read the runners from the commit, since their variables may hold keys.
func (r *Run) checkRunners(ctx context.Context, loop *config.Config) error {
	for _, file := range settings.LoopFiles(r.project.Scope(nil)) {
		here := protocol.OrZero(site.ContentOf(file))
		for _, agent := range r.pool.agents {
			if _, isRunner := loop.Runners[agent]; !isRunner || !bytes.Contains(here, []byte(agent)) {
				continue
			}
			committed := r.repo.Show(ctx, paths.Inside(r.repo.Root, file))
			if !bytes.Contains(protocol.OrZero(committed), []byte(agent)) && len(r.away) == 0 {
				return fmt.Errorf("the workers would not know the runner %s, since it is not committed; commit %s", agent, file)
			}
			if !bytes.Equal(protocol.OrZero(committed), here) {
				r.WarnOnce("%s has changes that are not committed, and the workers take the runner %s from the commit", file, agent)
			}
		}
	}
	return nil
}

func (r *Run) isUncommitted(ctx context.Context, file string) bool {
	here := site.ContentOf(file)
	return here != nil && !bytes.Equal(*here, protocol.OrZero(r.repo.Show(ctx, paths.Inside(r.repo.Root, file))))
}

// agentRules are the files of a project in which agents keep what they may not do.
var agentRules = []string{".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml", ".gemini/settings.json", "opencode.json"}

// warnOfWhatStaysHere names the files and the restrictions that would hold on this machine, and don't reach the workers.
func (r *Run) warnOfWhatStaysHere(ctx context.Context) {
	if len(r.opening.Settings.Parallel.Copy) > 0 {
		r.Warn("the files of parallel.copy don't leave this machine, so the workers lack them; have parallel.setup make them")
	}
	if files := paths.Where(agentRules, func(name string) bool { return r.isUncommitted(ctx, r.project.Path(name)) }); len(files) > 0 {
		r.Warn("the workers have only what is committed of %s, so other rules there don't hold on them", quote.List(files))
	}
	user, err := settings.Resolve(r.project.Scope(r.env)).User()
	if err != nil {
		return // the session has said so
	}
	var keys []string
	restrictions := []string{"sandbox.hidden", "sandbox.allow_hosts", "permissions.deny", "permissions.ask", "hooks"}
	file := settings.UserFile(r.project.Home)
	for _, value := range user.Values {
		if slices.Contains(restrictions, value.Key) && slices.Contains(value.Files, file) {
			keys = append(keys, value.Key)
		}
	}
	if len(keys) > 0 {
		r.Warn("the workers don't get your own rules in %s (%s); put them in the project's .harness/config.toml, or in each worker's", file, quote.List(keys))
	}
}
