package opencode

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// subAgentsQuery sums the model calls, since a time, of some sessions and of all below another.
const subAgentsQuery = `WITH RECURSIVE below(id) AS (SELECT id FROM session WHERE id IN (%s) OR parent_id = %s ` +
	`UNION SELECT session.id FROM session JOIN below ON session.parent_id = below.id) ` +
	`SELECT total(data->>'$.cost') AS cost, json_object('input', total(data->>'$.tokens.input'), ` +
	`'output', total(data->>'$.tokens.output'), 'reasoning', total(data->>'$.tokens.reasoning'), ` +
	`'cache', json_object('read', total(data->>'$.tokens.cache.read'), 'write', total(data->>'$.tokens.cache.write'))) AS tokens, ` +
	`count(*) - count(data->>'$.tokens.input') AS uncounted ` +
	`FROM message WHERE session_id IN below AND time_created >= %d AND data->>'$.role' = 'assistant'`

// Audit implements [cli.Auditor]. A run prints nothing of its sub-agents' model calls, so they are read with `opencode db`.
func (r *reader) Audit(ctx context.Context, t *report.Turn) {
	if len(r.subAgents) == 0 {
		return
	}
	sums := r.askDatabase(ctx)
	usage := readTokens(gjson.Parse(sums.Get("tokens").Str))
	if t.Spend(usage, protocol.NonZero(sums.Get("cost").Num)); usage == nil || sums.Get("uncounted").Int() > 0 {
		t.Unbilled("OpenCode did not say what its sub-agents spent")
	}
}

func (r *reader) askDatabase(ctx context.Context) gjson.Result {
	if r.c.Verbatim() || ctx.Err() != nil { // a runner's program may be anything
		return gjson.Result{}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	query := fmt.Sprintf(subAgentsQuery, sqlStrings(r.subAgents...), sqlStrings(r.c.State().ID), r.began.UnixMilli())
	rows, err := r.c.Program.Output(ctx, "db", query, "--format", "json")
	if err != nil {
		return gjson.Result{}
	}
	return gjson.Get(rows, "0")
}

func sqlStrings(values ...string) string {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, "'"+strings.ReplaceAll(value, "'", "''")+"'")
	}
	return strings.Join(quoted, ", ")
}

// warnIfCutShort is for when the program has gone. It counts a model call only once that call's tools are done.
func warnIfCutShort(t *report.Turn) {
	if t.HasStarted() && (t.Interrupted || !t.Ended()) {
		t.Unbilled("OpenCode does not count the step that was under way when it ended")
	}
}

func readTokens(tokens gjson.Result) *protocol.Usage {
	return report.Counts{
		Input: "input", Output: "output", CacheRead: "cache.read", CacheWrite: "cache.write", Thinking: "reasoning", ThinkingApart: true,
	}.Read(tokens)
}
