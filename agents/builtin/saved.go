package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/agents/builtin/internal/grants"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// approved are the grants that would have covered the calls which the user has allowed, and which may be saved.
type approved struct {
	mu     sync.Mutex
	grants []grants.Grant
}

func (a *approved) add(grant grants.Grant) {
	const most = 20
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants = slices.Insert(slices.DeleteFunc(a.grants, func(old grants.Grant) bool { return old == grant }), 0, grant)
	a.grants = a.grants[:min(len(a.grants), most)]
}

func (a *approved) latestFirst() []grants.Grant {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.grants)
}

func (c *conversation) grantStore() grants.Store {
	return grants.Store{Home: c.home, Folder: fspath.Real(c.config.Dir)}
}

// isSaved reads the file each time, so that what is forgotten in one session is forgotten in all.
func (c *conversation) isSaved(grant grants.Grant) bool {
	saved, _ := c.grantStore().Load() // the conversation's start, and /permissions, say what is wrong with it
	return slices.Contains(saved, grant)
}

// permissionsCommand lists, saves or forgets grants. Only the user's choice among their exact words changes any.
func (c *conversation) permissionsCommand(ctx context.Context, verb string) (string, error) {
	store := c.grantStore()
	saved, err := store.Load()
	if err != nil {
		return "", err
	}
	var chosen []grants.Grant
	switch strings.ToLower(verb) {
	case "":
		return listGrants("Allowed for good in "+store.Folder, saved) + "\n\n/permissions save adds to these, and /permissions forget takes some back.", nil
	case "save":
		unsaved := slices.DeleteFunc(c.approved.latestFirst(), func(g grants.Grant) bool { return slices.Contains(saved, g) })
		if len(unsaved) == 0 {
			return "There is nothing to save: allow a call first. What a rule asks about, and a change to a file that is protected or outside the project, can't be saved.", nil
		}
		if chosen = c.chooseGrants(ctx, "Which of these are to be allowed, without asking, in every session in "+store.Folder+"?", unsaved); len(chosen) > 0 {
			err = store.Update(func(old []grants.Grant) []grants.Grant { return append(without(old, chosen), chosen...) })
		}
		return listGrants("Saved", chosen), err
	case "forget":
		if chosen = c.chooseGrants(ctx, "Which of these are to be asked about again in new sessions?", saved); len(chosen) > 0 {
			err = store.Update(func(old []grants.Grant) []grants.Grant { return without(old, chosen) })
		}
		return listGrants("Forgotten", chosen), err
	default:
		return "", protocol.NewFailure(protocol.CodeInvalidRequest, fmt.Sprintf("/permissions takes save or forget, not %q", verb))
	}
}

func (c *conversation) chooseGrants(ctx context.Context, text string, among []grants.Grant) []grants.Grant {
	if len(among) == 0 {
		return nil
	}
	question := protocol.Question{Text: text, Multiple: true}
	for _, grant := range among {
		question.Options = append(question.Options, grant.String())
	}
	picked := slices.Concat(c.main.host.AskQuestions(ctx, []protocol.Question{question})...)
	return slices.DeleteFunc(slices.Clone(among), func(g grants.Grant) bool { return !slices.Contains(picked, g.String()) })
}

func without(all, some []grants.Grant) []grants.Grant {
	return slices.DeleteFunc(all, func(g grants.Grant) bool { return slices.Contains(some, g) })
}

func listGrants(title string, list []grants.Grant) string {
	if len(list) == 0 {
		return title + ": nothing."
	}
	title += ":\n"
	for _, grant := range list {
		title += "\n    " + grant.String() // as code, so that no client reads it as Markdown
	}
	return title
}
