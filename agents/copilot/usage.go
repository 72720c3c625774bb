package copilot

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// bill reports what the session's total has grown by in a one-shot run.
func (r *reader) bill(t *report.Turn) {
	if r.aborted && r.billFromLog(t) { // an answer that comes as it is stopped misses the total, and reaches the log
		return
	}
	data, _ := os.ReadFile(r.usageFile)
	if len(data) == 0 && r.usageFile != "" {
		r.billCrash(t)
		return
	}
	var total *protocol.Usage
	for _, model := range gjson.GetBytes(data, "modelMetrics").Map() {
		total = total.Plus(readUsage(model.Get("usage")))
	}
	if total == nil {
		return
	}
	if r.state.Usage != nil {
		t.Spent(report.Since(r.state.Usage, total), nil)
	} else if added, found := r.log.added(); found {
		t.Spent(added, nil)
	} else {
		t.Unbilled("Copilot gave only the total of the whole session")
	}
	r.state.Usage = total
	r.c.Save(r.state)
}

// billCrash is for a run that ended before it could write the total.
func (r *reader) billCrash(t *report.Turn) {
	if !r.billFromLog(t) {
		t.Unbilled("Copilot ended before it gave its usage")
		r.forgetTotal()
	}
}

// billFromLog is for a run whose total can't be trusted. It reports whether the log could be read.
func (r *reader) billFromLog(t *report.Turn) bool {
	added, found := r.log.added()
	if found {
		t.Spent(added, nil)
		r.forgetTotal()
	}
	return found
}

// forgetTotal keeps the next run from being billed for this one's calls, which its total will hold too.
func (r *reader) forgetTotal() { r.c.Save(cli.State{ID: r.c.State().ID}) }

// An eventLog is the CLI's own record of a session. It tells what a run spent
// when the total before it or after it is not known, as after a turn over ACP, a stop or a crash.
type eventLog struct {
	path   string
	before int64 // its size when the run began
}

func logOf(program cli.Program, sessionID string) eventLog {
	home := cmp.Or(program.Getenv("COPILOT_HOME"), filepath.Join(program.Home(), ".copilot"))
	path := filepath.Join(home, "session-state", sessionID, "events.jsonl")
	info, err := os.Stat(path)
	if err != nil {
		return eventLog{path: path}
	}
	return eventLog{path, info.Size()}
}

// added sums the model calls of the run, and reports whether the log could be read.
func (l eventLog) added() (sum *protocol.Usage, found bool) {
	data, err := os.ReadFile(l.path)
	if err != nil || int64(len(data)) < l.before {
		return nil, false
	}
	const kind = "session.usage_record"
	for line := range bytes.Lines(data[l.before:]) {
		if gjson.GetBytes(line, "type").Str == kind {
			sum = sum.Plus(readUsage(gjson.GetBytes(line, "data.usage")))
		}
	}
	return sum, sum != nil || bytes.Contains(data, []byte(kind)) // an older version writes none
}

func readUsage(usage gjson.Result) *protocol.Usage {
	return report.Counts{
		Input: "inputTokens", Output: "outputTokens", CacheRead: "cacheReadTokens", CacheWrite: "cacheWriteTokens", Thinking: "reasoningTokens", InputHasCache: true,
	}.Read(usage)
}
