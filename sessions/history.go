package sessions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// handoffBudget is how many bytes of the conversation a new agent is given: about 12,000 tokens.
const handoffBudget = 48 << 10

// A turnRecord is a line of turns.jsonl, which holds the conversation whatever the
// tiers of events. A turn writes one line as it starts and another as it ends.
type turnRecord struct {
	Iteration int    `json:"iteration,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Prompt    string `json:"prompt,omitempty"`
	Steer     string `json:"steer,omitempty"`
	Text      string `json:"text,omitempty"`
	Typed     int    `json:"typed,omitempty"` // how many bytes of Prompt the user typed, if more was attached

	Unbegun bool `json:"unbegun,omitempty"` // it was stopped before the agent had the prompt

	// Where the agent's own conversation stood at the turn's end, if it can go back there.
	State string `json:"state,omitempty"`
	Mark  string `json:"mark,omitempty"`

	Returned int `json:"returned,omitempty"` // how many of the last steers never reached the model

	// A message joins the queue, or the oldest few leave it.
	Queued   *string `json:"queued,omitempty"`
	Dequeued int     `json:"dequeued,omitempty"`

	folderRecord
	More []folderRecord `json:"more,omitempty"` // the session's other folders

	// The task of an iteration of the loop, and the commits that hold its work.
	Task    string   `json:"task,omitempty"`
	Commits []string `json:"commits,omitempty"`

	Restored *restored `json:"restored,omitempty"`
	Rewound  *rewound  `json:"rewound,omitempty"`
}

// typed returns the prompt without what was attached to it.
func (r turnRecord) typed() string {
	if r.Typed > 0 && r.Typed < len(r.Prompt) {
		return r.Prompt[:r.Typed]
	}
	return r.Prompt
}

// restored says that some of an earlier turn's files were undone, or redone.
type restored struct {
	Iteration int      `json:"iteration"`
	Undone    bool     `json:"undone"`
	Paths     []string `json:"paths"`
	Root      string   `json:"root,omitempty"` // unless it is the turn's main folder
}

func (s *Session) remember(record turnRecord) {
	secrets := s.stream.secrets()
	record.Prompt, record.Steer = secrets.String(record.Prompt), secrets.String(record.Steer)
	line, err := json.Marshal(record)
	if err == nil {
		err = s.store.appendTurns(append(line, '\n'))
	}
	if err != nil {
		s.journalBroke(err)
	}
}

// eachTurn calls visit with every record, oldest first.
func (st *store) eachTurn(visit func(turnRecord)) error {
	number := 0
	for line, err := range journal.Lines(st.turnsPath(), 0) {
		if err != nil {
			return err
		}
		number++
		var record turnRecord
		if err := json.Unmarshal(line, &record); err != nil {
			return fmt.Errorf("%s:%d is damaged: %w; remove that line", st.turnsPath(), number, err)
		}
		visit(record)
	}
	return nil
}

// eachLiveTurn is [store.eachTurn] less the turns that were rewound.
func (st *store) eachLiveTurn(visit func(turnRecord)) error {
	var cuts []rewound
	if err := st.eachTurn(func(record turnRecord) {
		if record.Rewound != nil {
			cuts = append(cuts, *record.Rewound)
		}
	}); err != nil {
		return err
	}
	current := 0 // a steer's record does not say whose it is
	return st.eachTurn(func(record turnRecord) {
		current = cmp.Or(record.Iteration, current)
		if !slices.ContainsFunc(cuts, func(c rewound) bool { return c.From <= current && current <= c.Through }) {
			visit(record)
		}
	})
}

// withHistory puts the turns before iteration in front of prompt. Past
// the budget it keeps the opening request, which says what it is all for, and the latest.
func (s *Session) withHistory(prompt string, iteration int) (string, error) {
	const maxMessage = handoffBudget / 4
	var messages []string
	size, dropped := 0, 0
	err := s.store.eachLiveTurn(func(record turnRecord) {
		for range min(record.Returned, len(messages)) {
			size -= len(messages[len(messages)-1])
			messages = messages[:len(messages)-1]
		}
		speaker, text := "user", cmp.Or(record.Prompt, record.Steer)
		if text == "" {
			speaker, text = record.Agent, record.Text
		}
		if text == "/clear" { // the user has had the agent forget all before it
			messages, size, dropped = nil, 0, 0
			return
		}
		if text == "" || record.Unbegun || record.Iteration == iteration {
			return
		}
		messages = append(messages, fenced(speaker, quote.CutMiddle(text, maxMessage)))
		for size += len(messages[len(messages)-1]); size > handoffBudget && len(messages) > 2; dropped++ {
			size -= len(messages[1])
			messages = slices.Delete(messages, 1, 2)
		}
	})
	if err != nil || len(messages) == 0 {
		return prompt, err
	}
	if dropped > 0 {
		messages = slices.Insert(messages, 1, fmt.Sprintf("[%d messages are left out here.]", dropped))
		s.notice(protocol.LevelInfo, "The agent is told the conversation without %d of its older messages.", dropped)
	}
	return "You are taking over a conversation. The files are as it left them. So far:\n\n" +
		strings.Join(messages, "\n\n") + "\n\nNow the user says:\n\n" + prompt, nil
}
