package gemini

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

const provider = "google"

// A meter reads one process's model calls from the session's [history]. The program's output has
// no count for a turn that fails or is stopped, and over ACP only a rough one for any other.
type meter struct {
	c       *cli.Conversation
	since   time.Time
	counted map[string]bool // a message is written again whenever it changes
}

func newMeter(c *cli.Conversation) *meter {
	return &meter{c: c, since: time.Now(), counted: map[string]bool{}}
}

// bill adds the calls that are on no bill yet, and reports whether there were any.
func (m *meter) bill(t *report.Turn) bool {
	h := history{configDir(m.c.Program), m.c.State().ID}
	var sum *protocol.Usage
	for _, path := range slices.Concat(h.subAgents(), h.records()) { // so that the last model is the main agent's
		for _, message := range m.newCalls(path) {
			sum = sum.Plus(report.Counts{
				Input: "input", Output: "output", CacheRead: "cached", Thinking: "thoughts", InputHasCache: true, ThinkingApart: true,
			}.Read(message.Get("tokens")))
			if t.Outcome.Provider = provider; message.Get("model").Str != "" {
				t.Outcome.Model = message.Get("model").Str
			}
		}
	}
	t.Spend(sum, nil)
	return sum != nil
}

func (m *meter) newCalls(path string) (messages []gjson.Result) {
	data, _ := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		if !gjson.GetBytes(line, "tokens").IsObject() {
			continue
		}
		message := gjson.ParseBytes(line)
		if id := message.Get("id").Str; !m.counted[id] && message.Get("timestamp").Time().After(m.since) {
			m.counted[strings.Clone(id)] = true
			messages = append(messages, message)
		}
	}
	return messages
}
