package codex

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

// FuzzThreads takes a text for a list of threads, of turns and of models, and for a thread's record.
func FuzzThreads(f *testing.F) {
	f.Add(`[{"id":"a","preview":"One\ntwo","updatedAt":1767225600},{"originator":"` + clientName + `"},{"updatedAt":1e18},{"updatedAt":-1e13}]`)
	f.Add(`[{"items":[{"type":"userMessage","content":[{"type":"text","text":"Hi"}]},{"type":"reasoning"},{"type":"agentMessage","text":"Hello"}]}]`)
	f.Add(`[{"slug":"m","minimal_client_version":"9.0.0"},{"slug":"n","visibility":"list","supported_in_api":true}]`)
	f.Add(`{"payload":{"type":"task_started","turn_id":"turn"}}
{"payload":{"type":"function_call","name":"exec_command","call_id":"c","arguments":"{\"cmd\":\"touch /a\",\"workdir\":\"/p\"}"}}
{"payload":{"type":"function_call_output","call_id":"c","output":"x\nProcess exited with code 1\nOutput:\nRead-only file system"}}`)
	path := filepath.Join(f.TempDir(), "rollout.jsonl")
	f.Fuzz(func(t *testing.T, text string) {
		entries := gjson.Parse(text).Array()
		_, err := json.Marshal(conversationsIn(entries))
		require.NoError(t, err, "one entry spoils the whole list")
		require.LessOrEqual(t, len(messagesIn(entries)), strings.Count(text, "{"))
		found := judge("m", entries, installation{version: "1.0.0"})
		require.True(t, found.Reason != "" && (found.Status != protocol.Supported || found.FallbackModel == nil), "%+v", found)

		const leaves = `{"payload":{"type":"function_call","name":"shell","arguments":"{\"sandbox_permissions\":\"require_escalated\"}"}}`
		staysInSandbox([]byte(text))
		require.False(t, staysInSandbox([]byte(text+"\n"+leaves)))

		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		host := &contract.Host{}
		turn := report.NewTurn(t.Context(), host, "/p", map[string]bool{})
		k := &talker{thread: "thread", turn: "turn", records: map[string]string{"thread": path}}
		k.findStopped(turn, "thread")
		for _, event := range host.Take() {
			if finished, ok := event.(protocol.ToolFinished); ok {
				require.Positive(t, protocol.OrZero(finished.ExitCode), "only a command that failed is reported")
			}
		}
	})
}
