package codex

import (
	"bytes"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

var failedCommand = pattern.New(`(?s)\nProcess exited with code ([1-9]\d*)\n.*?Output:\n(.*)`)

// findStopped finds this turn's failed commands in the thread's record, and reports those that have not been.
// Codex sends no item for a command that its sandbox stops in its first moment.
func (k *talker) findStopped(t *report.Turn, thread string) {
	if thread != k.thread || k.turn == "" || t.Ended() {
		return
	}
	arguments := map[string]gjson.Result{}
	_, record, _ := bytes.Cut(endOfFile(k.records[thread]), []byte(k.turn))
	for line := range bytes.Lines(record) {
		item := gjson.GetBytes(line, "payload")
		id := item.Get("call_id").Str
		if item.Get("name").Str == "exec_command" && !t.HasCall(id) {
			arguments[id] = gjson.Parse(item.Get("arguments").Str)
		}
		if !arguments[id].Exists() {
			continue
		}
		if failed := failedCommand.Groups(item.Get("output").Str); failed != nil {
			code, _ := strconv.Atoi(failed[1])
			t.ToolStarted(commandCall(t, id, "commandExecution", arguments[id].Get(`{"command":cmd,"cwd":workdir}`)))
			t.ToolFinished(protocol.ToolFinished{ToolID: id, Output: failed[2], ExitCode: &code})
		}
	}
}
