package records

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/protocol"
)

// Pulls are the pull requests that this clone has opened, oldest first.
type Pulls struct {
	Version int     `json:"version"`
	All     []*Pull `json:"pulls"`

	path string
}

// A Pull is what is remembered of one task's pull request. It has no number until the forge is known to have it.
type Pull struct {
	protocol.PullRequest
	List      string         `json:"list"` // the key of the task's list
	Task      tasks.Identity `json:"task"`
	Key       string         `json:"key"`            // names the task in its body
	Body      string         `json:"body,omitempty"` // the task's criteria
	Verify    []string       `json:"verify,omitempty"`
	AttemptID string         `json:"attemptId"`           // that finished the task
	Rejected  bool           `json:"rejected,omitempty"`  // the user has since taken that work back
	Replaced  bool           `json:"replaced,omitempty"`  // we have closed it once, for a later one
	Elsewhere bool           `json:"elsewhere,omitempty"` // another clone opened it, and is the one to follow it
	Warned    bool           `json:"warned,omitempty"`    // that it can't reach the base
	MergedAt  time.Time      `json:"mergedAt,omitzero"`
	Tried     []string       `json:"tried,omitempty"` // the commits that were pushed to open it
	Pushed    string         `json:"pushed"`          // its branch's last commit, as we left or last saw it
	Files     []string       `json:"files,omitempty"`
	Needs     []int          `json:"needs,omitempty"` // the pull requests whose work its branch holds too

	Seen   []string `json:"seen,omitempty"`   // the keys of the comments, checks and conflicts that have been dealt with
	Round  *Round   `json:"round,omitempty"`  // what it needs now
	Fixes  int      `json:"fixes,omitempty"`  // rounds in a row that were for failed checks alone
	Stuck  string   `json:"stuck,omitempty"`  // why the last round was given up
	Unsaid string   `json:"unsaid,omitempty"` // a comment that is still to be posted

	Memory   Task   `json:"memory,omitzero"` // of the round's attempts
	Failures int    `json:"failures,omitempty"`
	Verified *Entry `json:"verified,omitempty"` // the round's attempt that passed, until its work is pushed
}

// A Round is all that a pull request needs at one time.
type Round struct {
	Number    int      `json:"number"`              // of the pull request
	Tip       string   `json:"tip"`                 // of its branch
	Start     string   `json:"start"`               // the commit that the work starts from: Tip, or a merge with its conflicts still in it
	Merges    string   `json:"merges,omitempty"`    // the base's commit in that merge
	Conflicts []string `json:"conflicts,omitempty"` // the files
	Keys      []string `json:"keys"`
	Done      string   `json:"done"` // what the pull request is for; this and the next two are for the prompt
	Asks      string   `json:"asks"`
	Logs      string   `json:"logs,omitempty"`
	ByPeople  bool     `json:"byPeople,omitempty"` // someone has asked for it
	ByChecks  bool     `json:"byChecks,omitempty"`
}

// Pulls reads the project's record of its pull requests.
func (p Private) Pulls() (*Pulls, error) {
	pulls := &Pulls{Version: Version, path: filepath.Join(p.Dir, "pulls.json")}
	if err := ReadJSON(pulls.path, pulls); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &Pulls{}, Refuse(ReasonRecords, err)
	}
	pulls.All = slices.DeleteFunc(pulls.All, func(pull *Pull) bool { return pull == nil })
	return pulls, nil
}

// Save is for the holder of the project's lock.
func (p *Pulls) Save() error { return Refuse(ReasonRecords, WriteJSON(p.path, p, PowerLoss)) }

// Open returns those that were open when they were last looked at.
func (p *Pulls) Open() []*Pull {
	return slices.DeleteFunc(slices.Clone(p.All), func(pull *Pull) bool { return pull.State != protocol.PullRequestOpen })
}

// Numbered returns the one with a number, or nil.
func (p *Pulls) Numbered(number int) *Pull {
	if i := slices.IndexFunc(p.All, func(pull *Pull) bool { return pull.Number == number }); i >= 0 {
		return p.All[i]
	}
	return nil
}

// For returns each task's latest, by its position in list.
func (p *Pulls) For(list *tasks.List) map[int]*Pull {
	latest := map[int]*Pull{}
	for _, pull := range p.All {
		if pull.List != list.Key() {
			continue
		}
		if position := list.Match([]tasks.Identity{pull.Task})[0]; position >= 0 {
			latest[position] = pull
		}
	}
	return latest
}

// Enter records a concluded iteration that was for a round. It may be repeated.
func (p *Pulls) Enter(it *Iteration) {
	pull, e := p.Numbered(it.Round.Number), it.Entry
	if pull == nil {
		return
	}
	pull.Round, pull.Memory, pull.Failures = it.Round, it.Memory, it.Failures
	switch {
	case e.Done:
		pull.Verified, pull.Memory = &e, Task{Branch: e.Branch, Base: it.Memory.Base}
	case it.Memory.Question != "":
		pull.GiveUp("the agent has a question: " + it.Memory.Question)
	case e.Blocked:
		pull.GiveUp(e.Reason)
	}
}

// EndRound makes sure that what the round was for is not taken up again.
func (p *Pull) EndRound() {
	p.Seen = append(p.Seen, p.Round.Keys...)
	p.Round, p.Memory, p.Failures, p.Verified, p.Stuck = nil, Task{}, 0, nil, ""
}

// GiveUp ends the round undone, and leaves a comment to be posted that says why.
func (p *Pull) GiveUp(why string) {
	p.EndRound()
	p.Stuck, p.Unsaid = why, givenUp(why)
}
