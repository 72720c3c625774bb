package records

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// An Entry is the record of one iteration. Its first keys are ralph-gold's.
type Entry struct {
	FinishedAt  time.Time `json:"ts"`
	Iteration   int       `json:"iteration"`
	Agent       string    `json:"agent"`
	TaskID      string    `json:"story_id"`
	ReturnCode  int       `json:"return_code"`
	GatesOK     *bool     `json:"gates_ok"`
	JudgeOK     *bool     `json:"judge_ok"`
	ReviewOK    *bool     `json:"review_ok"`
	Blocked     bool      `json:"blocked"`
	Progress    bool      `json:"progress_made"`
	AttemptID   string    `json:"attempt_id"`
	ReceiptsDir string    `json:"receipts_dir"` // relative to the project
	ContextDir  string    `json:"context_dir"`
	Seconds     float64   `json:"duration_seconds"`

	StartedAt time.Time       `json:"started_at"`
	RunID     string          `json:"run_id"`
	Title     string          `json:"title"`
	List      string          `json:"list,omitempty"` // the key of the task's list
	Nth       int             `json:"nth,omitempty"`  // among the tasks with that title
	Status    protocol.Status `json:"status"`
	Done      bool            `json:"done"`
	Uncharged bool            `json:"excused,omitempty"` // it ended for a cause that is not the task's, and cost no attempt
	Reason    string          `json:"reason,omitempty"`
	Summary   string          `json:"summary,omitempty"` // the agent's closing message; only a run's log keeps it
	Agents    []string        `json:"agents,omitempty"`
	Machine   string          `json:"machine,omitempty"` // of a fleet, that made the attempt
	Spend
	Gates    []protocol.GateReport `json:"gates,omitempty"`
	Commits  []string              `json:"commits,omitempty"`
	Branch   string                `json:"kept_branch,omitempty"`
	Tip      string                `json:"kept_tip,omitempty"` // of Branch, once the task is done
	LeftOut  []string              `json:"left_out,omitempty"`
	SetAside []string              `json:"set_aside,omitempty"` // the files whose changes were moved to [BlockedPatch]
	Denied   []protocol.Denial     `json:"denied,omitempty"`
	Vanished []string              `json:"vanished,omitempty"`

	RescuePatch  string                `json:"rescue_patch,omitempty"`
	Verification protocol.Verification `json:"verification,omitzero"`
}

// BlockedPatch is the receipt that holds the work of a task that is blocked or waits for an answer.
const BlockedPatch = "blocked.patch"

// Caveat says what the commit of a task that is done lacks, or is empty.
func (e Entry) Caveat() string {
	if !e.Done || len(e.LeftOut) == 0 {
		return ""
	}
	return "its commit lacks the changes to " + quote.List(e.LeftOut)
}

// Spend is what some turns of agents used.
type Spend struct {
	Usage      *protocol.Usage `json:"usage,omitempty"`
	CostUSD    *float64        `json:"cost_usd,omitempty"`
	AssumedUSD *float64        `json:"assumed_usd,omitempty"` // what a budget counts for the work whose price is unknown
	Unpriced   int             `json:"unpriced_turns,omitempty"`
}

// Plus adds up what is known in s and others.
func (s Spend) Plus(others ...Spend) Spend {
	for _, t := range others {
		s = Spend{s.Usage.Plus(t.Usage), protocol.Sum(s.CostUSD, t.CostUSD), protocol.Sum(s.AssumedUSD, t.AssumedUSD), s.Unpriced + t.Unpriced}
	}
	return s
}

// Tokens returns the number of tokens known to be used.
func (s Spend) Tokens() int64 { return protocol.OrZero(protocol.OrZero(s.Usage).TotalTokens) }

// Last describes the latest iteration, whichever tool made it, or is nil.
func (s *State) Last() *protocol.LastIteration {
	if len(s.history) == 0 {
		return nil
	}
	entry := gjson.ParseBytes(s.history[len(s.history)-1])
	last := &protocol.LastIteration{
		IterationID: entry.Get("iteration").String(), TaskID: entry.Get("story_id").String(),
		Status: protocol.Status(entry.Get("status").Str), ExitCode: int(entry.Get("return_code").Int()),
	}
	switch {
	case last.Status != "":
	case entry.Get("timed_out").Bool():
		last.Status = protocol.StatusTimedOut
	case last.ExitCode == 0:
		last.Status = protocol.StatusSucceeded
	default:
		last.Status = protocol.StatusFailed
	}
	// ralph-gold's ts is when the iteration began.
	started := parseTime(cmp.Or(entry.Get("started_at").Str, entry.Get("ts").Str))
	finished := started.Add(time.Duration(entry.Get("duration_seconds").Float() * float64(time.Second)))
	last.StartedAt, last.FinishedAt = started.Format(time.RFC3339), finished.Format(time.RFC3339)
	return last
}

func parseTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "20060102T150405Z", "2006-01-02T150405Z", "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC()
		}
	}
	return time.Unix(0, 0).UTC()
}

// DoneTitles returns the titles of the tasks that the iterations in the history have finished.
func (s *State) DoneTitles() map[string]bool {
	titles := map[string]bool{}
	for _, raw := range s.history {
		if title := gjson.GetBytes(raw, "title").Str; title != "" && gjson.GetBytes(raw, "done").Bool() {
			titles[title] = true
		}
	}
	return titles
}
